"""Matches a series with the rows of a Dask frame, which Dask may have sorted."""

import numpy as np
from narwhals.stable.v2.dependencies import is_dask_dataframe, is_pandas_dataframe, is_pandas_series

from pyml._core.arrays import Data
from pyml._data.vectors import check_length


def computed(X: Data, **vectors: Data) -> tuple[Data, ...]:
    """X and the vectors. A Dask frame comes into memory, and each series in its order."""
    if not is_dask_dataframe(X):
        return X, *vectors.values()
    X = X.compute()
    for name, vector in vectors.items():
        if has_index(vector):
            series = vector.compute() if hasattr(vector, "compute") else vector
            vectors[name] = in_order_of(X.index, series, name)
    return X, *vectors.values()


def has_index(data: Data) -> bool:
    """Whether it is a frame or a series of pandas or Dask."""
    return is_pandas_series(data) or is_pandas_dataframe(data) or hasattr(type(data), "divisions")


def in_order_of(index: Data, series: Data, name: str) -> Data:
    """The series matched by label, or as an array if the index has positions for labels."""
    check_length(len(series), len(index), name)
    if (found := matched(index, series)) is not None:
        return found
    if _counts_rows(index):
        return np.asarray(series)
    raise ValueError(
        f"The rows of X and {name} cannot be matched by index, since their labels differ or "
        f"repeat. Make {name} a column of the same Dask frame, or pass an array in the order of X."
    )


def matched(index: Data, series: Data) -> Data:
    """The series in the order of the index, or None if that is not determined."""
    if series.index.equals(index):
        return series
    if not (series.index.is_unique and index.is_unique):
        return None
    positions = series.index.get_indexer(index)
    return series.iloc[positions] if (positions >= 0).all() else None


def _counts_rows(index: Data) -> bool:
    """Whether the labels count from 0, over all rows or anew in each block."""
    labels = np.asarray(index)
    was_sorted = index.is_monotonic_increasing and not index.is_unique
    if labels.dtype.kind not in "iu" or was_sorted:
        return False
    return bool(((labels == 0) | (np.diff(labels, prepend=0) == 1)).all() and not labels[:1].any())
