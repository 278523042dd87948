"""Rows times axes, in the precision of the rows."""

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._distances.projection import project_singles
from pyml._errors import require_finite
from pyml._linalg import DenseDesign, StoreScores
from pyml.decomposition._sparse_product import sparse_product

LARGEST_SINGLE = float(np.finfo(np.float32).max)


def project(X: Matrix, origin: Floats, axes: Floats, threads: int) -> Matrix:
    """(X - origin) @ axes.T, which must be finite."""
    if not isinstance(X, np.ndarray):
        scores = np.subtract(sparse_product(X, axes, threads).T, axes @ origin, order="C")
        is_finite = bool(np.isfinite(scores).all())
    elif X.dtype == np.float32 and np.abs(axes).max() < LARGEST_SINGLE:
        scores, is_finite = project_singles(X, origin, axes, threads)
    else:
        scores, bias = np.empty((len(X), len(axes))), np.zeros(len(axes))
        design, store = DenseDesign(X, threads, origin), StoreScores(scores)
        is_finite = not design.sweep(axes, bias, store, backward=False, skip_zeros=False)[0]
    if not is_finite or (scores.dtype != X.dtype and np.abs(scores).max() > LARGEST_SINGLE):
        require_finite(X)
        raise ValueError(f"The scores of X overflow {X.dtype}.")
    return scores.astype(X.dtype, copy=False)
