"""Picks the rows that stand in for all of them when only an estimate is needed."""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._moments import ColumnMoments

RARE_SHARE = 1 / 400


def sample_rows(importance: Floats, size: int) -> tuple[Indices, Floats]:
    """About `size` rows, drawn in proportion to importance, and the inverse of each one's chance.

    Row i is drawn if its chance exceeds i times the golden ratio, modulo 1. That spreads the draws
    evenly, and no period in the data can keep step with it.
    """
    chances = importance * (size / importance.sum())
    for _ in range(3):
        certain = chances >= 1
        rest = np.sum(chances, where=~certain)
        if not certain.any() or rest < 1e-6:
            break
        chances *= max(size - np.count_nonzero(certain), rest) / rest
    thresholds = np.arange(len(chances), dtype=np.uint32) * np.uint32(0x9E3779B9)
    drawn = np.flatnonzero(thresholds < chances * 2.0**32)
    return drawn, 1 / np.minimum(chances[drawn], 1)


def rarity(moments: ColumnMoments) -> Floats | float:
    """A rough leverage of each row: 1 for most, and far more where it holds a rare value.

    Without it, a sample would miss the few rows that alone inform the weight of a rare level.
    """
    design = moments.design
    if isinstance(design.matrix, np.ndarray):
        is_rare = moments.variance < RARE_SHARE * moments.extent**2
        if not is_rare.any():
            return 1.0
        # For a 0/1 column this is 1 / its share of ones.
        coef = np.where(is_rare, moments.extent, 0) / np.maximum(moments.variance, 1e-300)
        leverage = np.abs(design.product(coef[None], np.zeros(1))[:, 0])
    else:
        matrix = design.matrix
        inverse_shares = design.n_rows / np.maximum(np.bincount(matrix.indices), 1)
        running = np.append(0, np.cumsum(inverse_shares[matrix.indices]))
        leverage = np.diff(running[matrix.indptr])
    return 1 + np.minimum(leverage / design.n_columns, design.n_rows)
