"""Picks the held-out rows that a calibration learns from."""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._sampling import sample_rows

MAX_ROWS = 10_000  # they fix a coverage of 90% to within 0.3 points
MAX_PROBABILITIES, ROWS_PER_CLASS = 2**17, 8  # many classes get fewer rows, but not too few


def calibration_sample(
    n_rows: int, weights: Floats | None, codes: Indices | None = None
) -> tuple[Indices, Floats]:
    """Rows of positive weight, and weights with which they stand for all.

    Given the `codes` of classes, each class gets the same share, so that a rare one is not missed.
    """
    weights = np.ones(n_rows) if weights is None else weights / weights.max()
    rows, size = np.flatnonzero(weights), MAX_ROWS
    importance = weights[rows]
    if codes is not None:
        totals = np.bincount(codes[rows], importance)
        importance = importance / totals[codes[rows]]
        size = min(size, max(MAX_PROBABILITIES // len(totals), ROWS_PER_CLASS * len(totals)))
    if len(rows) <= size:
        return rows, weights[rows]
    drawn, inverse_chances = sample_rows(importance, size)
    return rows[drawn], weights[rows[drawn]] * inverse_chances
