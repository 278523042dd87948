"""Opens frames, records and arrays as one kind of table, and picks their columns by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2 import dependencies
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from pyml._core.arrays import Data, Matrix
from pyml._data.cells import LARGEST_EXACT
from pyml._data.features import as_float_matrix, column_names
from pyml._data.raw_columns import RawColumn, is_number_type, read_series, read_vector

PLAIN_POLARS_TYPES = {"Boolean", "Float32", "Float64"} | {
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class RawTable:
    """X before its columns have kinds: a 2D array, a CSR array, a frame or a list of vectors."""

    data: Any
    shape: tuple[int, int]
    names: list[str] | None
    is_frame: bool = False
    _read: dict[int, RawColumn] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if 0 in self.shape:
            raise ValueError(f"X needs rows and columns, but has shape {self.shape}.")

    def is_numeric(self) -> bool:
        """Whether the container's types say that every column holds plain numbers."""
        if self.is_frame:
            return self._numpy_type is not None or self._has_number_types()
        return not isinstance(self.data, list) and self.data.dtype.kind in "fiub"

    def matrix(self) -> Matrix | None:
        """The table as floats, if that takes no look at its cells. Floats are not copied."""
        values = self.data
        if self._numpy_type is not None:
            values = values.to_numpy(self._numpy_type)
        elif self.is_frame:
            if not self.is_numeric():
                return None
            frame = values if dependencies.is_polars_dataframe(values) else self._frame
            values = np.asarray(frame.to_numpy())
        if isinstance(values, list) or values.dtype.kind not in "fiub":
            return None
        return values if sparse.issparse(values) else as_float_matrix(values)

    def column(self, j: int) -> RawColumn:
        if sparse.issparse(self.data):
            raise ValueError(
                "Categorical columns and dates need a dense array or a data frame, not a sparse X."
            )
        if j not in self._read:
            table = self._frame if self.is_frame else self.data
            values = table[j] if isinstance(table, list) else table[:, j]
            try:
                is_array = isinstance(values, np.ndarray)
                self._read[j] = read_vector(values) if is_array else read_series(values)
            except TypeError as error:
                label = j if self.names is None else repr(self.names[j])
                raise TypeError(
                    f"Each cell of the X argument must be a string, a date or a number, but column "
                    f"{label} has another: {error}."
                ) from None
        return self._read[j]

    @cached_property
    def _frame(self) -> Any:
        """Made on demand, since narwhals takes longer to wrap a frame than a model to predict."""
        return nw.from_native(self.data)

    def _has_number_types(self) -> bool:
        """narwhals translates types slowly, so it is asked about one column of each."""
        if dependencies.is_polars_dataframe(self.data):
            distinct = {type(dtype): j for j, dtype in enumerate(self.data.dtypes)}
            if all(str(kind) in PLAIN_POLARS_TYPES for kind in distinct):
                return True
        else:
            is_arrow = dependencies.is_pyarrow_table(self.data)
            dtypes = self.data.schema.types if is_arrow else self.data.dtypes
            distinct = {dtype: j for j, dtype in enumerate(dtypes)}
        return all(is_number_type(self._frame[:, j].dtype) for j in distinct.values())

    @cached_property
    def _numpy_type(self) -> np.dtype[Any] | None:
        """The type that holds all of a pandas frame of plain numbers. pandas would box flags."""
        if not (self.is_frame and dependencies.is_pandas_dataframe(self.data)):
            return None
        types = set(self.data.dtypes.tolist())
        is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in types)
        return np.result_type(*types) if is_plain else None


def open_table(X: Data, wanted: list[str] | None = None) -> RawTable:
    """X with its shape checked. If it names its columns, only the `wanted` ones, in that order."""
    if isinstance(X, RawTable):
        if wanted is None or X.names == wanted or not (X.is_frame or X.names):
            return X
        X = X.data if X.is_frame else dict(zip(X.names or (), X.data, strict=True))
    if sparse.issparse(X):
        matrix = as_float_matrix(X)
        return RawTable(matrix, matrix.shape, None)
    if (opened := _as_frame(X)) is not None:
        frame, labels = opened
        picked = _pick(labels, wanted)
        if picked != labels:
            positions = {label: j for j, label in enumerate(labels)}
            frame = nw.from_native(frame)[:, [positions[label] for label in picked]].to_native()
        names = wanted if picked == wanted else column_names(picked)
        return RawTable(frame, (len(frame), len(picked)), names, is_frame=True)
    if (vectors := _named_vectors(X, wanted)) is not None:
        lengths = {len(vector) for vector in vectors.values()}
        if len(lengths) > 1:
            raise ValueError(f"The columns of X have different lengths: {sorted(lengths)}.")
        shape = max(lengths, default=0), len(vectors)
        return RawTable(list(vectors.values()), shape, column_names(list(vectors)))
    array = _as_array(X)
    if array.ndim != 2 or not array.size or array.dtype.kind == "c":
        check_array(array, dtype=None, ensure_all_finite=False)  # raises the usual error
    return RawTable(array, (array.shape[0], array.shape[1]), None)


def is_records(X: Data) -> bool:
    """Whether X is a dict or a list of dicts, in which the order of the keys means nothing."""
    return isinstance(X[0] if isinstance(X, list | tuple) and X else X, Mapping)


def _as_frame(X: Data) -> tuple[Any, list[Any]] | None:
    """X as a frame in memory, and the labels of its columns."""
    if isinstance(X, np.ndarray | list | dict):
        return None
    if dependencies.is_polars_dataframe(X):
        return X, X.columns
    if dependencies.is_pandas_dataframe(X) and X.columns.is_unique:
        return X, X.columns.tolist()
    if (arrow := dependencies.get_pyarrow()) and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    elif dependencies.is_dask_dataframe(X):
        X = X.compute()
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return (frame.to_native(), frame.columns) if isinstance(frame, nw.DataFrame) else None


def _pick(labels: list[Any], wanted: list[str] | None) -> list[Any]:
    """The labels of the wanted columns. Labels that are just positions match by position."""
    if wanted is None or labels == wanted or not labels:
        return labels
    by_name = {str(label): label for label in labels}
    missing = [name for name in wanted if name not in by_name]
    if not missing:
        return [by_name[name] for name in wanted]
    if column_names(labels) is None:
        return labels
    others = sorted(by_name.keys() - set(wanted))
    raise ValueError(
        "The columns of X differ from those in fit; "
        + (f"not seen in fit: {_some(others)}; " if others else "")
        + f"missing: {_some(missing)}."
    )


def _some(names: list[str], limit: int = 20) -> str:
    return ", ".join(map(repr, names[:limit])) + (", ..." if len(names) > limit else "")


def _named_vectors(X: Data, wanted: list[str] | None) -> dict[Any, Any] | None:
    """The columns of a structured array, a dict of columns, one record or a list of records."""
    if isinstance(X, np.ndarray | np.void):
        fields = _pick(list(X.dtype.names or ()), wanted)
        return {name: np.ravel(X[name]) for name in fields} or None
    if isinstance(X, Mapping):
        picked = {label: X[label] for label in _pick(list(X), wanted)}
        if all(np.iterable(v) and not isinstance(v, str | bytes) for v in picked.values()):
            return {label: _as_vector(values) for label, values in picked.items()}
        X = [picked]
    elif wanted and (_is_named_row(X) or hasattr(X, "_asdict")):
        X = [X]
    if not isinstance(X, Sequence) or not X or (first := _as_record(X[0])) is None:
        return None
    records = [_as_record(row) or {} for row in X]
    labels = _pick(list(first if wanted else {key: 0 for row in records for key in row}), wanted)
    try:
        return {label: _as_vector([record[label] for record in records]) for label in labels}
    except KeyError as error:
        row = next(i for i, record in enumerate(records) if error.args[0] not in record)
        raise ValueError(f"Row {row} of X lacks the column {error}; give None for a gap.") from None


def _is_named_row(X: Data) -> bool:
    return dependencies.is_pandas_series(X) and column_names(X.index) is not None


def _as_record(row: Any) -> Mapping[Any, Any] | None:
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    return dict(row.items()) if _is_named_row(row) else None


def _as_vector(values: Any) -> Any:
    """An array, or a narwhals series, which keeps its library's type."""
    if not isinstance(values, list):
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return series
    if isinstance(values, Mapping):  # as from DataFrame.to_dict
        values = list(values.values())
    vector = _as_array(values if isinstance(values, np.ndarray) else list(values))
    if vector.ndim != 1:
        raise ValueError(f"A column of X must have one dimension, not the shape {vector.shape}.")
    return vector


def _as_array(X: Data) -> NDArray[Any]:
    if np.ma.isMaskedArray(X):
        is_float = X.dtype.kind in "fiub"
        gap = np.nan if is_float else np.array(None)
        return np.where(np.ma.getmaskarray(X), gap, X.data)
    array = np.asarray(X)
    if isinstance(X, Sequence):
        # NumPy would spell numbers among text, and round long integers among floats.
        kind = array.dtype.kind
        if kind in "USm" or (kind == "f" and (np.abs(array) >= LARGEST_EXACT).any()):
            return np.asarray(X, object)
    return array
