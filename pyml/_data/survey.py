"""What some rows say about the kind of each column, as a statistic that merges across blocks."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np

from pyml._core.arrays import Data, Floats
from pyml._data.cells import Cell, Level, as_level, column_type, spelled
from pyml._data.codes import sum_by_code
from pyml._data.containers import open_table
from pyml._data.dates import Instant, find_day_first, parse_iso_dates
from pyml._data.kinds import Category, Date, Duration, Kind, spellings
from pyml._data.raw_columns import Coded, Dates, Durations, Numerals, RawColumn, as_coded


@dataclass(frozen=True)
class Tally:
    """The rows of positive weight that hold each cell of one column, and their weight."""

    counts: Counter[Cell]
    weights: Counter[Cell]
    is_categorical: bool = False
    order: list[Cell] | None = None

    @classmethod
    def of(cls, column: RawColumn, is_declared: bool, weights: Floats | None) -> Self:
        if isinstance(column, Dates | Durations) and not is_declared:
            # The type says it all, so one cell stands for every row.
            cell: Cell = Instant(0, column.zone) if isinstance(column, Dates) else timedelta()
            counts = Counter({cell: len(column.microseconds)})
            return cls(counts, counts)
        coded = as_coded(column)
        counts = _sum_by_cell(coded, None if weights is None else np.sign(weights))
        totals = counts if weights is None else _sum_by_cell(coded, weights)
        return cls(counts, totals, is_declared or coded.is_categorical, coded.order)

    def merge(self, other: Self) -> Self:
        orders = [order for order in (self.order, other.order) if order is not None]
        return type(self)(
            self.counts + other.counts,
            self.weights + other.weights,
            self.is_categorical or other.is_categorical,
            list(dict.fromkeys(cell for order in orders for cell in order)) if orders else None,
        )

    def kind(self) -> Kind | None:
        """None for plain numbers."""
        if self.counts and not self.is_categorical and parse_iso_dates([*self.counts]) is not None:
            return Date()
        name = "text" if self.is_categorical else column_type(self.counts)
        if name == "text":
            if self.order:
                cells: list[Cell] = [cell for cell in self.order if cell is not None]
                return Category.of(dict.fromkeys(map(as_level, cells)), cells, is_ordered=True)
            return Category.of(self.commonest_levels(), list(self.counts))
        if name == "date":
            day_first = find_day_first(cell for cell in self.counts if isinstance(cell, str))
            meanings = (spelled(cell, day_first) for cell in self.counts)
            zones = {meaning.zone for meaning in meanings if isinstance(meaning, Instant)}
            return Date("UTC" if len(zones) > 1 else next(iter(zones), None), day_first)
        return Duration() if name == "duration" else None

    def commonest_levels(self) -> list[Level]:
        """The levels by falling weight, and by their text where weights tie."""
        cells = list(self.weights)
        # pandas reads the chunks of a file apart, and so can give 7 in one row and "7" in another.
        is_mixed = len({isinstance(cell, str) for cell in cells}) > 1
        texts = spellings(cells) if is_mixed else {}
        totals: dict[Level, float] = {}
        for cell, weight in self.weights.items():
            level = as_level(cell)
            if not isinstance(cell, str) and level in texts:
                level = as_level(cells[texts[level][0]])
            totals[level] = totals.get(level, 0) + weight
        # Rounded shares keep their ties at any scale of the weights.
        shares = np.array(list(totals.values())) / max(totals.values(), default=1)
        keys = zip((-shares.astype(np.float32)).tolist(), map(str, totals), strict=True)
        return [level for _, level in sorted(zip(keys, totals, strict=True), key=lambda p: p[0])]


@dataclass(frozen=True)
class Survey:
    """A tally of each column whose type does not show that it holds plain numbers."""

    n_features: int
    names: list[str] | None
    tallies: dict[int, Tally]

    @classmethod
    def of(
        cls, X: Data, declared: Any = None, weights: Floats | None = None, is_whole: bool = False
    ) -> Self:
        """`declared` is an estimator's `categorical_features`, and `weights` are checked.

        Unless X `is_whole`, other rows may yet show that its numerals are levels.
        """
        table = open_table(X)
        positions, tallies = declared_positions(declared, table.shape[1], table.names), {}
        for j in sorted(positions) if table.is_numeric() else range(table.shape[1]):
            column = table.column(j)
            is_number = isinstance(column, np.ndarray) or (
                is_whole and isinstance(column, Numerals)
            )
            if j in positions or not is_number:
                tallies[j] = Tally.of(column, j in positions, weights)
        return cls(table.shape[1], table.names, tallies)

    def merge(self, other: Self) -> Self:
        both = self.tallies.keys() & other.tallies.keys()
        merged = {j: self.tallies[j].merge(other.tallies[j]) for j in both}
        return type(self)(self.n_features, self.names, self.tallies | other.tallies | merged)

    def kinds(self) -> dict[int, Kind]:
        """The kind of each column that does not hold plain numbers."""
        kinds = {j: self.tallies[j].kind() for j in sorted(self.tallies)}
        return {j: kind for j, kind in kinds.items() if kind is not None}


def _sum_by_cell(column: Coded, amounts: Floats | None) -> Counter[Cell]:
    sums: Counter[Cell] = Counter()
    by_code = sum_by_code(column.codes, len(column.cells), amounts).tolist()
    for cell, amount in zip(column.cells, by_code, strict=True):
        if cell is not None and amount:
            sums[cell] = sums.get(cell, 0) + amount
    return sums


def declared_positions(declared: Any, n_columns: int, names: list[str] | None) -> set[int]:
    """The columns that an estimator's `categorical_features` lists."""
    if declared is None:
        return set()
    items = (
        list(declared) if np.iterable(declared) and not isinstance(declared, str) else [declared]
    )
    if any(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns or not all(isinstance(i, bool | np.bool_) for i in items):
            raise ValueError(
                f"A mask in categorical_features needs True or False for each of the {n_columns} "
                f"columns of X, not {items}."
            )
        return set(np.flatnonzero(items).tolist())
    known: dict[Any, int] = {j: j for j in range(n_columns)}
    known |= {name: j for j, name in enumerate(names or [])}
    if unknown := [item for item in items if item not in known]:
        raise ValueError(f"categorical_features names {unknown}, which X does not have.")
    return {known[item] for item in items}
