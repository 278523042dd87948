"""Turns X into a matrix that kernels can read. NaN and infinity are left to the first real pass."""

from collections.abc import Sequence
from itertools import count
from operator import eq
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from pyml._core.arrays import Data, Matrix
from pyml._data.csr import is_canonical

FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
MAX_COLUMNS = 2**31 - 1


def is_float_array(X: Data) -> bool:
    """Whether kernels can read X as it is."""
    is_array = type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOAT_TYPES
    return is_array and X.size > 0 and bool(X.flags.aligned)


def as_float_matrix(X: Data) -> Matrix:
    """An array of numbers or a sparse matrix as float32 or float64. Floats are not copied."""
    if sparse.issparse(X):
        return _canonical_csr(X)
    if X.ndim != 2 or X.dtype not in FLOAT_TYPES or not X.size:
        X = check_array(X, dtype=FLOAT_TYPES, ensure_all_finite=False)
    return X if X.flags.aligned else X.copy()


def column_names(columns: Sequence[Any]) -> list[str] | None:
    """The labels of a frame as text, unless they are just the positions."""
    labels = list(columns)
    if all(map(eq, labels, count())):
        return None
    return list(map(str, labels))


def _canonical_csr(X: Data) -> Matrix:
    if X.ndim != 2 or 0 in X.shape or X.shape[1] > MAX_COLUMNS:
        raise ValueError(f"X must have 2 dimensions, rows, and under 2**31 columns, not {X.shape}.")
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    # A new object on the same buffers, because SciPy's checks rebind its attributes.
    X = sparse.csr_array(X)
    if not is_canonical(X):
        X.check_format(full_check=True)
        X = X.astype(X.dtype if X.dtype in FLOAT_TYPES else np.float64)  # a copy, before any sums
        X.sum_duplicates()
    return X if X.dtype in FLOAT_TYPES else X.astype(np.float64)
