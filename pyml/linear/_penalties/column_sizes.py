"""The typical size of each column's values, which neither a wild value nor many zeros can move."""

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Matrix
from pyml._linalg import CodedMatrix

PAST_HALF = 0.5 + 1e-7  # so that rounding does not decide between two middle values


def typical_sizes(X: Matrix, weights: Floats) -> Floats:
    """The median distance of a column's other distinct values from its median, or 0 if none.

    A flag has size 1 however rare it is, and a normal column 0.67 of its standard deviation.
    """
    if isinstance(X, CodedMatrix):
        sizes = np.ones(X.n_columns)
        sizes[X.positions] = typical_sizes(X.numbers, weights) if len(X.positions) else []
        return sizes
    counted, every = np.flatnonzero(weights), np.arange(X.shape[1])
    stored = sparse.coo_array(X[counted])
    shares = (weights[counted] / weights.sum())[stored.row]
    # One more entry stands for all the zeros of a column.
    gaps = every[np.bincount(stored.col, minlength=len(every)) < len(counted)]
    columns, values = np.append(stored.col, gaps), np.append(stored.data, np.zeros(len(gaps)))
    shares = np.append(shares, 1 - np.bincount(stored.col, shares, len(every))[gaps])

    # Each column's shares sum to 1, so the running sum passes j + 1/2 at the median of column j.
    order = np.lexsort((values, columns))
    medians = values[order[np.cumsum(shares[order]).searchsorted(every + PAST_HALF)]]

    columns, values = columns[order], values[order]
    is_first = np.append(True, (np.diff(values) != 0) | (np.diff(columns) != 0))
    kept = is_first & (values != medians[columns])
    columns, distances = columns[kept], np.abs(values - medians[columns])[kept]
    counts = np.bincount(columns, minlength=len(every))
    middles = np.cumsum(counts) - counts + (counts - 1) // 2
    sizes = np.zeros(len(every))
    sizes[counts > 0] = distances[np.lexsort((distances, columns))][middles[counts > 0]]
    return sizes
