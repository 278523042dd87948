"""Where the bulk of a column's values lies, whatever its units and its wildest values."""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats

TAIL = 0.005  # the share of the values at each end that is pulled in
MARGIN = 0.25  # in deviations
NUDGE = 1 + 2**-20  # settles ties between equally near values, which rounding would decide


class Spread(NamedTuple):
    """For each column, some landmarks and the deviation, once its tails are pulled in.

    The landmarks lie on the grid of the column's own values. Distances from them are therefore the
    same to the bit when a column is shifted.
    """

    floors: Floats  # at least MARGIN below `lows`
    lows: Floats
    centres: Floats  # the values nearest the means
    scales: Floats  # 0 if the column has fewer than two finite values

    @classmethod
    def of(cls, cells: Floats) -> Self:
        """From cells[column, row]."""
        is_finite, each = np.isfinite(cells), np.arange(len(cells))
        ordered = np.nan_to_num(np.sort(np.where(is_finite, cells, np.nan), axis=1), copy=False)
        counts = np.maximum(is_finite.sum(axis=1), 1)
        cut = (TAIL * counts).astype(np.intp)
        cut[ordered[each, cut] == ordered[each, counts - 1 - cut]] = 0  # a rare flag is all tail
        lows, highs = ordered[each, cut], ordered[each, counts - 1 - cut]
        ordered = np.clip(ordered, lows[:, None], highs[:, None], out=ordered)
        # Positions from 0 to 1, by way of halves, which cannot overflow.
        halves = highs / 2 - lows / 2
        shares = (ordered / 2 - lows[:, None] / 2) / np.where(halves > 0, halves, 1)[:, None]
        is_counted = np.arange(cells.shape[1]) < counts[:, None]
        means, deviations = shares.mean(1, where=is_counted), shares.std(1, where=is_counted)
        distances = np.where(is_counted, np.abs(shares - NUDGE * means[:, None]), np.inf)
        above = ordered[each, np.argmax(shares >= NUDGE * MARGIN * deviations[:, None], axis=1)]
        with np.errstate(over="ignore"):
            floors = np.nan_to_num(lows - (above - lows))
        return cls(floors, lows, ordered[each, distances.argmin(axis=1)], halves * (2 * deviations))
