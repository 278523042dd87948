"""One column of any container, in one of four forms that lose nothing."""

from datetime import datetime
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats
from pyml._data.cells import LARGEST_EXACT, Cell, as_cell
from pyml._data.dates import MICROSECOND, Instant, zone_name
from pyml._data.factorize import factorize


class Dates(NamedTuple):
    """Microseconds since 1970, as in `Instant`, with NaN for a gap."""

    microseconds: Floats
    zone: str | None


class Durations(NamedTuple):
    """Microseconds, with NaN for a gap."""

    microseconds: Floats


class Coded(NamedTuple):
    """The distinct cells, and each row's place among them. A categorical type may give an order."""

    cells: list[Cell]
    codes: Codes
    is_categorical: bool = False
    order: list[Cell] | None = None

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


RawColumn: TypeAlias = NDArray[Any] | Dates | Durations | Coded


def read_vector(values: NDArray[Any]) -> RawColumn:
    """A column of an array."""
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind == "M":
        return Dates(_microseconds(values), None)
    if values.dtype.kind == "m":
        return Durations(_microseconds(values))
    # Floats are seldom equal, so there is no gain in judging only the distinct ones.
    if type(values[0]) is float and set(map(type, values.tolist())) <= {float, NoneType}:
        return values.astype(np.float64)
    return _code(values)


def read_series(series: Any) -> RawColumn:
    """A column of a narwhals frame."""
    dtype = series.dtype
    if dtype == nw.Object:
        return read_vector(series.to_numpy())
    if dtype == nw.Datetime and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Dates(_microseconds(utc.to_numpy()), zone_name(dtype.time_zone))
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return read_vector(series.to_numpy())
    if dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean:
        values = np.asarray(series.to_numpy())
        if values.dtype.kind == "O":
            values = np.asarray(series.cast(nw.Float64).to_numpy())
        # A gap turns integers into floats, which must not round them.
        may_be_rounded = values.dtype.kind == "f" and dtype.is_integer()
        if not (may_be_rounded and (np.abs(values) >= LARGEST_EXACT).any()):
            return values
    is_categorical = dtype in (nw.Categorical, nw.Enum)
    order = None
    if is_categorical and nw.is_ordered_categorical(series):
        order = [as_cell(level) for level in series.cat.get_categories().to_list()]
    return _code_series(series)._replace(is_categorical=is_categorical, order=order)


def as_coded(column: RawColumn) -> Coded:
    """Any column by its distinct cells."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, np.ndarray):
        return _code(column)
    numbers = _code(column.microseconds)
    times = [int(cell) if isinstance(cell, float) else None for cell in numbers.cells]
    if isinstance(column, Dates):
        zone = column.zone
        return Coded([None if t is None else Instant(t, zone) for t in times], numbers.codes)
    return Coded([None if t is None else t * MICROSECOND for t in times], numbers.codes)


def _microseconds(times: NDArray[Any]) -> Floats:
    whole = times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64)
    return np.where(np.isnat(times), np.nan, whole)


def _code_series(series: Any) -> Coded:
    native = series.to_native()
    if nw.dependencies.is_pandas_series(native):
        if native.dtype == object:
            return _code(native.to_numpy())
        codes, distinct = native.factorize()  # text and categories, without an object for each row
        cells = [as_cell(value) for value in distinct.tolist()]
        return Coded([*cells, None], np.where(codes < 0, len(cells), codes).astype(np.int32))
    # With nulls, NumPy would get floats for integers, and Arrow's last level for a null.
    is_present = ~series.is_null().to_numpy()
    if is_present.all():
        return _code(series.to_numpy())
    if not is_present.any():
        return Coded([None], np.zeros(len(series), np.int32))
    present = _code(series.drop_nulls().to_numpy())
    codes = np.full(len(series), len(present.cells), np.int32)
    codes[is_present] = present.codes
    return Coded([*present.cells, None], codes)


def _code(values: NDArray[Any]) -> Coded:
    try:
        codes, first_rows = factorize(
            values.view(np.int64) if values.dtype.kind in "mM" else values
        )
    except TypeError as error:
        raise TypeError(
            f"Each cell of the X argument must be a string or a number: {error}."
        ) from None
    distinct = (
        list(values[first_rows]) if values.dtype.kind in "mM" else values[first_rows].tolist()
    )
    if values.dtype.kind == "O" and any(type(v) is datetime and v.tzinfo for v in distinct):
        # Python calls two times equal that a change of the clocks sets an hour apart.
        return Coded([as_cell(value) for value in values], np.arange(len(values), dtype=np.int32))
    return Coded([as_cell(value) for value in distinct], codes)
