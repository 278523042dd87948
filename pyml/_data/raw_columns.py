"""One column of any container, in one of five forms that lose nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data.cells import LARGEST_EXACT, Cell, as_cell
from pyml._data.codes import sum_by_code
from pyml._data.dates import MICROSECOND, Instant, as_microseconds, zone_name
from pyml._data.factorize import factorize
from pyml._data.numerals import parse_numerals

FEW_ROWS = 2000  # up to here, a library takes longer to set up its own coding than Python to finish


class Dates(NamedTuple):
    """Microseconds since 1970, as in `Instant`, with NaN for a gap."""

    microseconds: Floats
    zone: str | None


class Durations(NamedTuple):
    """Microseconds, with NaN for a gap."""

    microseconds: Floats


class Coded(NamedTuple):
    """The distinct cells, and each row's place among them, where -1 is the last.

    A categorical type may give an order.
    """

    cells: list[Cell]
    codes: NDArray[Any]  # signed integers
    is_categorical: bool = False
    order: list[Cell] | None = None

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


@dataclass(frozen=True)
class Numerals:
    """Objects or text that all read as numbers. Only a category needs the cells themselves."""

    numbers: Floats
    code: Callable[[], Coded]

    @cached_property
    def coded(self) -> Coded:
        return self.code()


RawColumn: TypeAlias = NDArray[Any] | Dates | Durations | Coded | Numerals


def read_vector(values: NDArray[Any]) -> RawColumn:
    """A column of an array."""
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind == "M":
        return Dates(as_microseconds(values), None)
    if values.dtype.kind == "m":
        return Durations(as_microseconds(values))
    # Numbers are seldom equal, so there is no gain in judging only the distinct ones.
    is_likely = parse_numerals(values[:1].tolist()) is not None
    if is_likely and (numbers := parse_numerals(values.tolist())) is not None:
        return Numerals(numbers, partial(_code, values))
    return _code(values)


def is_number_type(dtype: Any) -> bool:
    """Whether NumPy can hold a narwhals type as plain numbers."""
    is_integer = dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
    return bool(is_integer or dtype.is_float() or dtype == nw.Boolean)


def read_series(series: Any) -> RawColumn:
    """A column of a narwhals frame."""
    is_long_text = len(series) > FEW_ROWS and series.dtype in (nw.Categorical, nw.Enum, nw.String)
    if is_long_text and (keys := _native_keys(series)) is not None:
        codes, first_rows = factorize(keys)
        distinct = as_coded(_read_series(series[first_rows]))
        return distinct._replace(codes=_narrow(distinct.codes, len(distinct.cells))[codes])
    return _read_series(series)


def _native_keys(series: Any) -> NDArray[Any] | None:
    """Integers that are equal only where the cells are. Text itself would make an object a row."""
    native = series.to_native()
    if series.implementation.is_polars():
        levels = series.cast(nw.Categorical).to_native() if series.dtype == nw.String else native
        return np.asarray(levels.to_physical().cast(int).fill_null(-1))
    if not series.implementation.is_pyarrow():
        return None
    keys, start = [], 0
    for chunk in native.dictionary_encode().chunks:  # each may have a dictionary of its own
        keys.append(chunk.indices.cast("int64").fill_null(-1).to_numpy() + start + 1)
        start += len(chunk.dictionary) + 1
    return np.concatenate(keys)


def _narrow(codes: NDArray[Any], n_cells: int) -> NDArray[Any]:
    return codes.astype(np.int16 if n_cells < 2**15 else np.int32)


def _read_series(series: Any) -> RawColumn:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return _read_categorical(series)
    if dtype == nw.Datetime and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Dates(as_microseconds(utc.to_numpy()), zone_name(dtype.time_zone))
    if dtype in (nw.Date, nw.Datetime, nw.Duration, nw.Object):
        return read_vector(series.to_numpy())
    if dtype.is_nested() or dtype in (nw.Int128, nw.UInt128):
        return _code_list(series)
    if not is_number_type(dtype):
        return _code_series(series)
    values = np.asarray(series.to_numpy())
    if values.dtype.kind == "O":
        values = np.asarray(series.cast(nw.Float64).to_numpy())
    # A gap turns integers into floats, which must not round them.
    if dtype.is_integer() and values.dtype.kind == "f" and (np.abs(values) >= LARGEST_EXACT).any():
        return _code_list(series)
    return values


def as_coded(column: RawColumn) -> Coded:
    """Any column by its distinct cells."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, Numerals):
        return column.coded
    if isinstance(column, np.ndarray):
        return _code(column)
    numbers = _code(column.microseconds)
    times = [int(cell) if isinstance(cell, float) else None for cell in numbers.cells]
    if isinstance(column, Dates):
        zone = column.zone
        return Coded([None if t is None else Instant(t, zone) for t in times], numbers.codes)
    return Coded([None if t is None else t * MICROSECOND for t in times], numbers.codes)


def _read_categorical(series: Any) -> Coded:
    native = series.to_native()
    if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):
        native = native.array.__arrow_array__()
        series = nw.from_native(native, series_only=True)
    order = None
    if nw.is_ordered_categorical(series):
        order = [as_cell(level) for level in series.cat.get_categories().to_list()]
    if series.implementation.is_pyarrow():
        # NumPy would get the dictionary's last level for a null, and times without their zone.
        values = nw.from_native(native.cast(native.type.value_type), series_only=True)
        coded = as_coded(_read_series(values))
    elif series.implementation.is_pandas() and len(native.dtype.categories) <= len(native):
        codes, levels = native.array.codes, native.dtype.categories.tolist()
        counts = sum_by_code(codes, len(levels) + 1, None).tolist()
        cells = [as_cell(level) if n else None for level, n in zip(levels, counts, strict=False)]
        coded = Coded([*cells, None], codes)
    else:
        coded = as_coded(_code_series(series))
    return coded._replace(is_categorical=True, order=order)


def _code_series(series: Any) -> Coded | Numerals:
    if not series.implementation.is_pandas():
        return _code(series.to_numpy())
    codes, distinct = series.to_native().factorize()  # it makes no object for each row
    values = [*np.asarray(distinct, object).tolist(), None]
    codes = _narrow(codes, len(values))

    def code() -> Coded:
        return Coded([as_cell(value) for value in values], codes)

    numbers = parse_numerals(values)
    return code() if numbers is None else Numerals(numbers[codes], code)


def _code_list(series: Any) -> Coded:
    return _code(np.fromiter(series.to_list(), object, len(series)))


def _code(values: NDArray[Any]) -> Coded:
    codes, first_rows = factorize(values)
    distinct = values[first_rows].tolist()
    if values.dtype.kind == "O" and any(type(v) is datetime and v.tzinfo for v in distinct):
        # Python calls two times equal that a change of the clocks sets an hour apart.
        return Coded([as_cell(value) for value in values], np.arange(len(values), dtype=np.int32))
    return Coded([as_cell(value) for value in distinct], codes)
