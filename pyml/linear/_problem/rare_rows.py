"""Finds the rows that a sample must not miss."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._moments import ColumnMoments

RARE_SHARE = 1 / 400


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
