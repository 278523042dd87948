"""Checks of the values that come one per row: targets and weights."""

import warnings
from typing import Any

import numpy as np
from narwhals.stable.v2 import dependencies
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from pyml._core.arrays import Data, Floats

WEIGHT_LIMIT = 1e100


def check_targets(y: Data, n_rows: int | None, name: str = "y") -> Floats:
    """Finite float64 targets of shape (n_rows,) or (n_rows, n_targets)."""
    values = _finite_numbers(y, name)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(
            f"{name} must be a non-empty vector or matrix, not of shape {values.shape}."
        )
    check_length(len(values), n_rows, name)
    return values


def check_one_target(y: Data, n_rows: int) -> Floats:
    """Finite float64 targets of shape (n_rows,)."""
    return as_vector(check_targets(y, n_rows), "y")


def as_vector(values: NDArray[Any], name: str) -> NDArray[Any]:
    """A single column is accepted, with the warning that scikit-learn gives."""
    if values.ndim == 2 and values.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        values = values[:, 0]
    if values.ndim != 1 or not len(values):
        raise ValueError(f"{name} should be a 1d array with rows, not of shape {values.shape}.")
    return values


def check_weights(sample_weight: Data, n_rows: int) -> Floats | None:
    """One non-negative float64 weight per row, or None.

    They stay unscaled, so that batches and blocks keep their ratios to each other.
    """
    if sample_weight is None:
        return None
    weights = _finite_numbers(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be a vector, not of shape {weights.shape}.")
    check_length(len(weights), n_rows, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}.")
    largest = weights.max()
    if largest == 0:
        raise ValueError("sample_weight is zero in every row.")
    if not 1 / WEIGHT_LIMIT <= largest <= WEIGHT_LIMIT:
        raise ValueError(f"The largest sample_weight, {largest:g}, is outside 1e-100 to 1e100.")
    return np.ascontiguousarray(weights)


def relative_weights(weights: Floats | None) -> Floats | None:
    """Checked weights, scaled to a mean of 1 over the rows that have any. Equal ones become 1."""
    if weights is None:
        return None
    shares = weights / weights.max()
    return np.asarray(shares * (np.count_nonzero(shares) / shares.sum()))


def check_present(data: Data, name: str) -> None:
    """Refuse None, and masked entries, which NumPy would silently unmask."""
    if data is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    if np.ma.is_masked(data):
        raise ValueError(f"{name} has masked entries; drop those rows.")


def as_array(data: Data) -> NDArray[Any]:
    """As `np.asarray`, which would give an Arrow dictionary's last level for a null."""
    if type(data) is not np.ndarray and (arrow := dependencies.get_pyarrow()) is not None:
        data = data.column(0) if isinstance(data, arrow.Table) and data.num_columns == 1 else data
        if isinstance(data, arrow.Array | arrow.ChunkedArray) and data.null_count:
            data = data.to_pylist()
    return np.asarray(data)


def check_length(length: int, n_rows: int | None, name: str) -> None:
    """Refuse a vector that does not have one entry per row."""
    if n_rows is not None and length != n_rows:
        raise ValueError(f"{name} has {length} rows, but the rest of the data has {n_rows}.")


def _finite_numbers(data: Data, name: str) -> Floats:
    if sparse.issparse(data):
        data = data.toarray()
    check_present(data, name)
    values = as_array(data)
    if values.dtype.kind in "cmM":
        raise ValueError(f"Complex data not supported, nor dates: {name} has type {values.dtype}.")
    try:
        numbers = values.astype(np.float64, copy=not values.flags.aligned)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, and none may be missing: {error}") from None
    finite = np.isfinite(numbers)
    if not finite.all():
        position = tuple(np.argwhere(~np.atleast_1d(finite))[0])
        kind = "NaN" if np.isnan(np.atleast_1d(numbers)[position]) else "infinity"
        raise ValueError(f"{name} contains {kind}, first in row {position[0]}.")
    return numbers
