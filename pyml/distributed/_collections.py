"""What can be known of a Dask array or DataFrame without computing it."""

from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import is_dask_collection
from scipy import sparse

from pyml._core.arrays import Data


def check_collection(X: Data) -> Data:
    """X as a Dask DataFrame, or as a Dask array with whole rows in each block."""
    if not isinstance(X, da.Array) and not (is_dask_collection(X) and hasattr(X, "ndim")):
        raise TypeError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. "
            "For data in memory, call the model's own methods."
        )
    if X.ndim != 2 or not (X.shape[1] if isinstance(X, da.Array) else len(X.columns)) > 0:
        raise ValueError("X must have 2 dimensions and a known, positive number of columns.")
    return whole_rows(X)


def whole_rows(data: Data) -> Data:
    """A collection with all its columns in each block."""
    if isinstance(data, da.Array) and data.ndim == 2 and data.numblocks[1] > 1:
        return data.rechunk({1: -1})
    return data


def example_row(X: Data, value: float) -> Data:
    """A row of this value in the container of X's blocks, with their labels and float types."""

    def filled(shape: Any, dtype: Any) -> Data:
        holds_it = isinstance(dtype, np.dtype) and dtype.kind in (
            "f" if np.isnan(value) else "fiub"
        )
        return np.full(shape, value, dtype if holds_it else np.float64)

    if isinstance(X, da.Array):
        row = filled((1, X.shape[1]), X.dtype)
        return sparse.csr_array(row) if sparse.issparse(meta_from_array(X)) else row
    import pandas as pd

    columns = {j: filled(1, dtype) for j, dtype in enumerate(X.dtypes)}
    return pd.DataFrame(columns).set_axis(X.columns, axis=1)
