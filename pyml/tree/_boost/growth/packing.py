"""Puts features with few bins in one byte, so that one addition per row serves them all."""

from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Indices, Matrix

# Unpacking costs each node about two additions per value of the byte, so a small table uses fewer.
BYTE_VALUES, ROWS_PER_VALUE = 256, 64


class Packs(NamedTuple):
    """Pack p holds the features members[starts[p]:starts[p + 1]], as the digits of a number.

    byte = the sum over members of (bin - lowest bin) * place value

    The last three arrays go with `members`. A feature that is alone has its bins as they are.
    """

    starts: Indices
    members: Indices
    lowest_bins: Indices
    radices: Indices
    place_values: Indices


def pack_features(by_feature: Matrix, counts: Indices) -> Packs:
    """The features with the fewest bins go first. Only one with gaps needs a digit for them."""
    limit = min(BYTE_VALUES, by_feature.shape[1] // ROWS_PER_VALUE)
    lowest_bins, is_small = np.zeros(len(counts), np.intp), 2 * (counts - 1) <= limit
    lowest_bins[is_small] = by_feature[is_small].all(axis=1)
    members = np.argsort(np.where(is_small, counts - lowest_bins, BYTE_VALUES), kind="stable")
    radices, place_values, product = (counts - lowest_bins)[members], [], BYTE_VALUES
    for radix in np.maximum(radices, 2).tolist():
        product = product if product * radix <= limit else 1
        place_values.append(product)
        product *= radix
    starts = np.flatnonzero(np.equal([*place_values, 1], 1))
    lowest_bins = lowest_bins[members]
    lowest_bins[starts[:-1][np.diff(starts) == 1]] = 0
    return Packs(starts, members, lowest_bins, radices, np.array(place_values, np.intp))
