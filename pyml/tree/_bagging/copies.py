"""Finds rows that were copied, as by oversampling. A tree that drew one copy knows them all."""

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices

# Rows also repeat by chance, and new rows then do likewise. But such repeats are either few, or
# often differ in their targets.
LEAST_REPEATS, MOST_DISAGREEMENT = 0.25, 0.02


def find_copies(hashes: NDArray[np.uint64], targets: Floats) -> Indices | None:
    """For each row the first one that equals it, or None unless the rows seem to be copied."""
    n_repeats = np.count_nonzero(np.diff(np.sort(hashes)) == 0)
    if n_repeats < LEAST_REPEATS * len(hashes):
        return None
    _, first_rows, groups = np.unique(hashes, return_index=True, return_inverse=True)
    originals: Indices = first_rows[groups]
    differs = (targets != targets[originals]).reshape(len(targets), -1).any(axis=1)
    return originals if differs.sum() <= MOST_DISAGREEMENT * n_repeats else None


def drawn_with_copies(
    in_bag: NDArray[np.uint8], rows: Indices, originals: Indices
) -> NDArray[np.uint8]:
    """`in_bag`, where each of these rows is drawn if any row with the same original is."""
    widened = np.empty_like(in_bag)
    for tree, packed in enumerate(in_bag):
        drawn, is_known = np.unpackbits(packed, bitorder="little"), np.zeros(len(rows), bool)
        is_known[originals[drawn[rows] > 0]] = True
        drawn[rows] = is_known[originals]
        widened[tree] = np.packbits(drawn, bitorder="little")
    return widened
