"""Core distances: how far each row must reach to find `min_samples` other rows."""

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix, Singles
from pyml._neighbors import Neighbours

FEWEST_STEPS = 5  # a column with fewer values is taken for a flag or a code
TAPER = 4  # a measurement's commonest value is at least this many times as common as its rarest
SAME_STEP = 1.001  # steps of 0.1 differ in binary, and must not set rows apart
ROUNDED_UP = 1 + 1e-6  # so that no distance of one step, in float32, is longer


def kth_distances(neighbours: Neighbours, counts: Indices, k: Indices | int) -> Singles:
    """The distance that takes in k rows, or all those listed. Row i has counts[i] copies."""
    rows, distances = neighbours
    if not rows.shape[1]:
        return np.ones(len(rows), np.float32)  # all rows are equal, so any distance will do
    ranks = np.reshape(k, (-1, 1)) - 1
    if counts.max() > 1:
        ranks = (np.cumsum(counts[rows], axis=1) <= ranks).sum(axis=1, keepdims=True)
    return np.take_along_axis(distances, np.minimum(ranks, rows.shape[1] - 1), axis=1)[:, 0]


def core_distances(
    neighbours: Neighbours, owners: slice, counts: Indices, min_samples: int, step: float
) -> Singles:
    """For the rows `owners`, whose neighbours these are. `step` is that of any rounding.

    A row with `min_samples` copies would be infinitely dense, and outweigh all else. It gets half
    the distance that it would need without them, which still lets it be a cluster by itself. If
    the copies come from rounding they fill a whole step, and halving stops at that.
    """
    n_copies = counts[owners] - 1
    is_piled = n_copies >= min_samples
    n_wanted = np.where(is_piled, min_samples, min_samples - n_copies)
    cores = kth_distances(neighbours, counts, n_wanted)
    cores = np.where(is_piled, np.maximum(cores / 2, np.minimum(cores, np.float32(step))), cores)
    cores[(step / SAME_STEP < cores) & (cores < step)] = step
    return np.maximum(cores, np.finfo(np.float32).tiny)


def rounding_step(rows: Matrix, counts: Indices) -> float:
    """The largest step of the columns that look like rounded measurements, or 0."""
    return max(_step_of(column.astype(np.float64), counts) for column in rows.T)


def _step_of(column: Floats, counts: Indices) -> float:
    values, codes = np.unique(column, return_inverse=True)
    gaps, frequencies = np.diff(values), np.bincount(codes, counts)
    if len(values) < FEWEST_STEPS or frequencies.max() < TAPER * frequencies.min():
        return 0.0
    steps = gaps[gaps <= SAME_STEP * gaps.min()]
    return ROUNDED_UP * float(steps.max()) if 2 * len(steps) > len(gaps) else 0.0
