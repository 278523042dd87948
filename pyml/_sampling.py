"""Picks the rows that stand in for all of them when only an estimate is needed."""

import numpy as np

from pyml._core.arrays import Floats, Indices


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
