"""Array types shared by all layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml._core.copying import copy_rows

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
Codes: TypeAlias = NDArray[np.int32]  # positions in a list of labels

# A checked matrix: a float32 or float64 ndarray of any layout, or a canonical CSR array.
Matrix: TypeAlias = Any

# What users pass: an array, nested lists, a sparse matrix, a data frame or a series.
Data: TypeAlias = Any

LONG_ROW, MAX_COPIED_BYTES = 512, 2**30


def for_many_passes(X: Matrix, threads: int = 1) -> Matrix:
    """X, or a copy in C order where long rows would otherwise cost a cache miss for each value."""
    if isinstance(X, np.ndarray) and X.shape[1] >= LONG_ROW and X.nbytes <= MAX_COPIED_BYTES:
        return X if X.strides[1] == X.itemsize else copy_rows(X, None, threads)
    return X
