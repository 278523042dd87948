"""The kinds that a fitted column can have. Each turns a raw column into floats, or refuses it.

A cell is judged alone, never by its neighbours, so that a row means the same in every batch.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data.cells import ROUNDED, Cell, Level, as_level, spelled, type_name
from pyml._data.codes import sum_by_code
from pyml._data.dates import MICROSECOND, Instant, find_day_first, is_date, parse_iso_dates
from pyml._data.features import FLOAT_TYPES
from pyml._data.levels import GAP, UNSEEN, Levels
from pyml._data.raw_columns import Coded, Dates, Durations, Numerals, RawColumn, as_coded

EXACT_SINGLES = 2**24
OR_DECLARE = "correct the cell, or list the column in categorical_features"


class CellError(ValueError):
    """A cell that does not fit its column: what the column is, and what to do."""

    def __init__(self, column_is: str, advice: str) -> None:
        super().__init__(column_is, advice)
        self.column_is, self.advice = column_is, advice
        self.row = 0
        self.cell: Cell = None

    def __str__(self) -> str:
        shown = repr(self.cell) if isinstance(self.cell, str) else self.cell
        return f"{self.column_is}, but row {self.row} holds {shown}; {self.advice}"


def _by_cell(column: RawColumn, value_of: Callable[[Cell], float], dtype: type) -> NDArray[Any]:
    coded = as_coded(column)
    return np.array(_cell_values(coded, value_of), dtype).take(coded.codes)


def _cell_values(coded: Coded, value_of: Callable[[Cell], float]) -> list[float]:
    values = []
    for code, cell in enumerate(coded.cells):
        try:
            values.append(np.nan if cell is None else value_of(cell))
        except CellError as error:
            error.row, error.cell = coded.first_row(code), cell
            raise
    return values


@dataclass(frozen=True)
class Number:
    """Numbers and flags. With `takes_times`, dates and durations too, as microseconds."""

    takes_times: bool = False

    def encode(self, column: RawColumn) -> NDArray[Any]:
        if isinstance(column, np.ndarray):
            return np.require(column, None if column.dtype in FLOAT_TYPES else np.float64, "A")
        if isinstance(column, Numerals):
            return column.numbers
        if self.takes_times and isinstance(column, Dates | Durations):
            return column.microseconds
        return _by_cell(column, self.value_of, np.float64)

    def value_of(self, cell: Cell) -> float:
        meaning = spelled(cell)
        if meaning is None or isinstance(meaning, int | float):
            return np.nan if meaning is None else float(meaning)
        if self.takes_times and isinstance(meaning, Instant | timedelta):
            return _microseconds(meaning)
        raise CellError("is numeric", OR_DECLARE)


@dataclass(frozen=True)
class Duration:
    """Lengths of time and times of day, as microseconds."""

    def encode(self, column: RawColumn) -> NDArray[Any]:
        if isinstance(column, Durations):
            return column.microseconds
        return _by_cell(column, self.value_of, np.float64)

    def value_of(self, cell: Cell) -> float:
        if isinstance(cell, timedelta):
            return _microseconds(cell)
        if spelled(cell) is None:
            return np.nan
        raise CellError("holds durations", "convert it to a duration, which has a unit")


@dataclass(frozen=True)
class Date:
    """Points in time, as microseconds since 1970. Calendar parts follow the clocks of `zone`."""

    zone: str | None = None
    day_first: bool | None = None
    has_calendar: bool = True

    def encode(self, column: RawColumn) -> NDArray[Any]:
        if isinstance(column, Dates) and self._takes_zone(column.zone):
            return column.microseconds
        coded = as_coded(column)
        if self._takes_zone(None) and (times := parse_iso_dates(coded.cells)) is not None:
            return times.take(coded.codes)
        return _by_cell(coded, self.value_of, np.float64)

    def value_of(self, cell: Cell) -> float:
        meaning = spelled(cell, self.day_first)
        if meaning is None:
            return np.nan
        if isinstance(meaning, Instant):
            if self._takes_zone(meaning.zone):
                return meaning.microseconds
            if self.zone is None:
                raise CellError("holds dates without a time zone", "remove its zone")
            raise CellError(f"holds dates in the zone {self.zone}", "give it a time zone")
        if isinstance(meaning, str) and is_date(meaning):
            advice = "its day cannot be told from its month, so write it as year-month-day"
            raise CellError("holds dates", advice)
        is_text = isinstance(meaning, str)
        raise CellError("holds dates", OR_DECLARE if is_text else "convert it to a date")

    def _takes_zone(self, zone: str | None) -> bool:
        """A time without a zone can be set beside UTC alone, where both readings of it agree."""
        return (zone is None) == (self.zone is None) or "UTC" in (zone, self.zone)


@dataclass(frozen=True)
class Category:
    """Levels, as their positions: the commonest first, or in their own order if `is_ordered`.

    `types` names the types of cell that the levels are or spell. A new cell of such a type is an
    unseen level, and any other is an error. None stands in the place of a forgotten level. With
    `takes_times`, dates and durations match levels that are their microseconds or nanoseconds.
    """

    levels: list[Level | None]
    types: list[str]
    is_ordered: bool = False
    day_first: bool | None = None
    takes_times: bool = False

    @classmethod
    def of(cls, levels: Iterable[Level], cells: list[Cell], is_ordered: bool = False) -> Self:
        """For levels that were made from these cells."""
        day_first = find_day_first(cell for cell in cells if isinstance(cell, str))
        meanings = (meaning for cell in cells for meaning in (cell, spelled(cell, day_first)))
        types = {type_name(meaning) for meaning in meanings if meaning is not None}
        types |= {"number"} if ROUNDED in types else set()
        # Without any level, no cell can be taken for another.
        types = types or {"date", "number", "text"}
        return cls(list(levels), sorted(types), is_ordered, day_first)

    def encode(self, column: RawColumn) -> NDArray[Any]:
        dtype = np.float32 if len(self.levels) <= EXACT_SINGLES else np.float64
        return _by_cell(column, self.value_of, dtype)

    def look_up(self, column: RawColumn) -> Levels:
        """As `encode`, with no work for each row, and with gaps apart from unseen levels."""
        coded = as_coded(column)
        values = np.array(_cell_values(coded, self.value_of), np.float64)
        for code in np.flatnonzero(np.isnan(values)).tolist():
            values[code] = GAP if spelled(coded.cells[code]) is None else UNSEEN
        return Levels(values.astype(np.intp), coded.codes)

    def value_of(self, cell: Cell) -> float:
        """A cell matches the level that it is, or else the one level with the same meaning."""
        is_text = isinstance(cell, str)
        if is_text and cell in self._codes:
            return self._codes[cell]
        meaning = spelled(cell, self.day_first)
        if self.takes_times and isinstance(cell, Instant | timedelta):
            meaning = _microseconds(cell)
            meaning = meaning if meaning in self._codes else 1000 * meaning
        if isinstance(meaning, int) and ROUNDED in self.types and meaning not in self._codes:
            meaning = float(meaning)
        if meaning is None:
            return np.nan
        if type_name(meaning) not in self.types and not (is_text and "text" in self.types):
            advice = "give them as they were in fit"
            if type_name(meaning) == ROUNDED:
                advice = "a float has lost its last digits"
            raise CellError(f"holds categories of type {' or '.join(self.types)}", advice)
        if (level := as_level(meaning)) in self._codes:
            return self._codes[level]
        codes = self._spellings.get(level, [])
        if len(codes) > 1 and not is_text:
            rivals = " or ".join(repr(self.levels[code]) for code in codes[:2])
            raise CellError("holds categories", f"that could be {rivals}, so give it as text")
        return codes[0] if len(codes) == 1 else np.nan

    def extended(self, column: RawColumn, weights: Floats | None) -> Self:
        """With the unseen levels of the rows of positive weight, after the known ones."""
        coded = as_coded(column)
        is_new = self.look_up(coded).values == UNSEEN
        is_new &= sum_by_code(coded.codes, len(coded.cells), weights) > 0
        cells = [coded.cells[code] for code in np.flatnonzero(is_new)]
        if not cells:
            return self
        added = self.of(sorted(set(map(as_level, cells)), key=str), cells)
        types = sorted({*self.types, *added.types})
        return replace(self, levels=self.levels + added.levels, types=types)

    def keeping(self, is_kept: NDArray[np.bool_]) -> Self:
        """Without the other levels, save those that would then be taken for a kept one."""
        is_kept = np.array(is_kept, bool)
        if is_kept.any():
            for level, codes in self._spellings.items():
                alike = [*codes, self._codes.get(level, codes[0])]
                is_kept[alike] = is_kept[alike].any()
        pairs = zip(self.levels, is_kept.tolist(), strict=True)
        return replace(self, levels=[level if kept else None for level, kept in pairs])

    @cached_property
    def _codes(self) -> dict[Cell, int]:
        return {level: code for code, level in enumerate(self.levels) if level is not None}

    @cached_property
    def _spellings(self) -> dict[Level, list[int]]:
        return spellings(self.levels, self.day_first)


Kind: TypeAlias = Number | Duration | Date | Category


def spellings(cells: Iterable[Cell], day_first: bool | None = None) -> dict[Level, list[int]]:
    """The positions of the texts that spell something else, by the level that they spell."""
    found: dict[Level, list[int]] = {}
    for position, cell in enumerate(cells):
        if isinstance(cell, str) and (meaning := spelled(cell, day_first)) not in (None, cell):
            found.setdefault(as_level(meaning), []).append(position)
    return found


def _microseconds(time: Instant | timedelta) -> int:
    return time.microseconds if isinstance(time, Instant) else time // MICROSECOND
