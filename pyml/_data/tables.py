"""Reads tables with text, categories, dates and gaps, for the models that take them raw."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Codes, Data, Floats, Matrix
from pyml._data.columns import check_features
from pyml._data.factorize import factorize
from pyml._data.features import FLOAT_TYPES, column_names, column_types
from pyml._errors import ColumnError

MAX_LEVELS = 4000
SHORT_FRAME = 20_000

# The levels of each categorical column, by position, the commonest first.
Categories = dict[int, list[Any]]


class Levelled(NamedTuple):
    """A column as its distinct values, with None for a gap, and each row's place among them."""

    levels: list[Any]
    codes: Codes
    is_declared: bool


@dataclass(frozen=True)
class RawTable:
    """X as one numeric matrix, or else column by column."""

    data: Matrix | list[NDArray[Any] | Levelled]
    shape: tuple[int, int]
    names: list[str] | None

    def learn_categories(self, declared: Any, weights: Floats | None) -> Categories:
        """The levels of the columns that are `declared` categorical, or that hold text."""
        positions = self._positions(declared)
        categories = {}
        for j in range(self.shape[1]) if isinstance(self.data, list) else sorted(positions):
            column = self._column(j)
            if j in positions or (isinstance(column, Levelled) and self._is_text(column)):
                categories[j] = _commonest_levels(_levelled(column), weights)
        return categories

    def encode(self, categories: Categories) -> Matrix:
        """A matrix or a list of float columns. Categories become codes, or NaN if unseen."""
        if not categories and not isinstance(self.data, list):
            return self.data
        columns = []
        for j in range(self.shape[1]):
            column = self._column(j)
            if j in categories:
                levels, codes, _ = _levelled(column)
                known = {level: code for code, level in enumerate(categories[j])}
                column = np.array([known.get(level, np.nan) for level in levels], np.float32).take(
                    codes
                )
            elif isinstance(column, Levelled):
                column = self._numbers(j, column)
            columns.append(np.require(column, None if column.dtype in FLOAT_TYPES else float, "A"))
        return columns

    def _column(self, j: int) -> NDArray[Any] | Levelled:
        if sparse.issparse(self.data):
            raise ValueError(
                "Categorical columns need a dense array or a data frame, not a sparse X."
            )
        return self.data[j] if isinstance(self.data, list) else self.data[:, j]

    def _positions(self, declared: Any) -> set[int]:
        if declared is None:
            return set()
        items = [declared] if np.ndim(declared) == 0 else np.asarray(declared, object).tolist()
        if len(items) == self.shape[1] and all(isinstance(item, bool | np.bool_) for item in items):
            return set(np.flatnonzero(items).tolist())
        known: dict[Any, int] = {j: j for j in range(self.shape[1])}
        known |= {name: j for j, name in enumerate(self.names or [])}
        if unknown := [item for item in items if item not in known]:
            raise ValueError(f"categorical_features names {unknown}, which X does not have.")
        return {known[item] for item in items}

    def _is_text(self, column: Levelled) -> bool:
        """A column of mostly numbers is numeric, and `encode` will refuse any stray text in it."""
        counts = np.bincount(column.codes, minlength=len(column.levels))
        is_text = np.array([_as_number(level) is None for level in column.levels])
        is_present = np.array([level is not None for level in column.levels])
        return column.is_declared or bool(2 * counts[is_text].sum() > counts[is_present].sum())

    def _numbers(self, j: int, column: Levelled) -> Floats:
        numbers = [_as_number(level) for level in column.levels]
        if None in numbers:
            code = numbers.index(None)
            row = np.argmax(column.codes == code)
            raise ColumnError(
                j,
                f"is numeric, but row {row} holds {column.levels[code]!r}; "
                "correct the cell, or list the column in categorical_features",
                self.names,
            )
        return np.array(numbers, np.float64).take(column.codes)


def read_table(X: Data) -> RawTable:
    """Check X without deciding yet which columns are categories. Float data are not copied."""
    if type(X) is not np.ndarray and is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        if 0 in frame.shape:
            raise ValueError(f"X needs rows and columns, but has shape {frame.shape}.")
        # A column costs as much to fetch as some thousands of cells cost to copy.
        if frame.shape[0] <= SHORT_FRAME and _is_plainly_numeric(frame):
            matrix, names = check_features(X)
            return RawTable(matrix, frame.shape, names)
        return RawTable(
            [_frame_column(series) for series in frame.iter_columns()],
            frame.shape,
            column_names(frame.columns),
        )
    if isinstance(X, Sequence) and np.asarray(X).dtype.kind == "U":
        X = np.asarray(X, object)
    elif isinstance(X, Sequence):
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "OUT" and X.ndim == 2 and X.size:
        return RawTable([_levelled(column) for column in X.T], (X.shape[0], X.shape[1]), None)
    matrix, names = check_features(X)
    return RawTable(matrix, matrix.shape, names)


def table_columns(X: Any) -> tuple[int, list[str] | None]:
    """The number and the names of the columns of a frame or an array, without reading its cells."""
    if is_into_dataframe(X):
        columns = nw.from_native(X, eager_only=True).columns
        return len(columns), column_names(columns)
    if X.ndim != 2 or 0 in X.shape:
        check_features(X)  # raises the usual error
    return X.shape[1], None


def _is_plainly_numeric(frame: Any) -> bool:
    return all(dtype.is_float() or dtype.is_integer() for dtype in column_types(frame).values())


def _frame_column(series: Any) -> NDArray[Any] | Levelled:
    dtype = series.dtype
    if dtype == nw.Date or dtype == nw.Datetime:
        series = series.dt.timestamp("us")
    elif dtype == nw.Duration:
        series = series.dt.total_microseconds()
    elif not (dtype.is_numeric() or dtype == nw.Boolean):
        values = series.to_numpy()
        if series.null_count():
            values = np.where(series.is_null().to_numpy(), None, values)
        return _levelled(values)._replace(is_declared=dtype == nw.Categorical or dtype == nw.Enum)
    values = np.asarray(series.to_numpy())
    return values if values.dtype.kind in "fiub" else np.asarray(series.cast(nw.Float64).to_numpy())


def _levelled(column: NDArray[Any] | Levelled) -> Levelled:
    if isinstance(column, Levelled):
        return column
    try:
        codes, first_rows = factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Each cell of the X argument must be a string or a number: {error}."
        ) from None
    levels = [None if _is_gap(level) else level for level in column[first_rows].tolist()]
    return Levelled(levels, codes, False)


def _is_gap(level: Any) -> bool:
    if isinstance(level, str):
        return not level.strip()
    # NaN differs from itself, and comparing pandas.NA gives NA.
    same = level == level
    return level is None or not isinstance(same, bool | np.bool_) or not same


def _as_number(level: Any) -> float | None:
    if level is None:
        return np.nan
    try:
        return float(level) if isinstance(level, str | Real | Decimal | np.bool_) else None
    except ValueError:
        return None


def _commonest_levels(column: Levelled, weights: Floats | None) -> list[Any]:
    totals = np.bincount(column.codes, weights, len(column.levels)).tolist()
    ranked = sorted(
        (-total, str(level), code)
        for code, (level, total) in enumerate(zip(column.levels, totals, strict=True))
        if level is not None and total > 0
    )
    return [column.levels[code] for _, _, code in ranked[:MAX_LEVELS]]
