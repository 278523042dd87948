"""The rows of data as named, typed columns."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

from pyml._optional import require
from pyml.io.csv.cells import GAPS, NUMBER_LIKE, CellError, Notation, is_faithful
from pyml.io.csv.sheet import Row, Sheet, common_width

Column: TypeAlias = str | int


class Table:
    """The rows of data as pandas first reads them, with the columns that seem numeric converted."""

    def __init__(self, sheet: Sheet, heading: Row | None, notation: Notation) -> None:
        rows = sheet.sample()
        if not rows:
            raise ValueError("there are no data rows.")
        width = common_width([heading, *rows] if heading else rows)[0]
        width = 1 if len((heading or rows[0]).cells) == 1 else width
        even = [row.cells for row in rows if len(row.cells) == width] or [[""] * width]
        self.samples = list(zip(*even, strict=True))
        self.numeric = {j for j in range(width) if notation.holds_numbers(self.samples[j])}
        decimal = notation.decimal_for(cell for j in self.numeric for cell in self.samples[j])
        self.sheet, self.notation = sheet, replace(notation, decimal=decimal)
        self.columns = self._parse_evenly(width)
        self.names = [" ".join(name.split()) for name in heading.cells] if heading else []
        n_named = len(self.names)
        self.names += [""] * (width - n_named)
        # A separator at the end of each row makes a column with neither name nor cells.
        self.positions = [j for j in range(width) if self.names[j] or not self._is_empty(j)]
        if heading and (any(self.names[width:]) or self.positions[-1] >= n_named):
            raise ValueError(
                f"line {heading.line} has {n_named} fields, but line {rows[0].line} has {width}. "
                f"Correct it, or pass skip_lines=[{heading.line}] if it is not the header."
            )
        if not heading:
            self.positions = list(range(self.positions[-1] + 1))

    def position(self, column: Column) -> int:
        """Of a column given by position, by name, or else by name in another letter case."""
        if isinstance(column, int | np.integer):
            if -len(self.positions) <= column < len(self.positions):
                return self.positions[column]
            raise ValueError(f"there is no column {column}, but only {len(self.positions)}.")
        for fold in (str, str.casefold):
            wanted = fold(" ".join(normalize("NFC", str(column)).split()))
            if len(found := [j for j in self.positions if fold(self.names[j]) == wanted]) == 1:
                return found[0]
        known = [self.names[j] for j in self.positions[:30]] if any(self.names) else "positions"
        raise ValueError(
            f"{column!r} does not name one column. They go by {known}. If the header is further "
            "down, pass skip_lines= for the lines above it."
        )

    def require_names(self, heading: Row, kept: list[int]) -> None:
        if unnamed := [self.positions.index(j) for j in kept if not self.names[j]]:
            raise ValueError(
                f"line {heading.line} gives no name to the columns at {unnamed[:10]}. Pass "
                f"drop={unnamed[:10]} if they are row numbers, header=True to keep them, or "
                f"skip_lines=[{heading.line}] if that line is not the header."
            )

    def read(self, kept: list[int], text: set[int], target: int | None) -> dict[int, Any]:
        """The finished columns, by position."""
        if not set(kept) - {target}:
            raise ValueError(f"no column is left for X. Is the separator {self.sheet.sep!r}?")
        counts = Counter(self.names[j] for j in kept if self.names[j])
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(
                f"several columns are named {repeated[0]!r}. Rename them, drop some by position, "
                "or pass header=False if the first row is data."
            )
        columns = {j: self.columns[j] for j in kept}
        again = [j for j in kept if not self._is_as_expected(j) or j in text & self.numeric]
        if again:
            frame = self.sheet.parse(usecols=again, dtype=str, na_filter=False)
            columns |= {j: frame[j].array for j in again}
        for j in (j for j in kept if j not in self.numeric or j in again):
            try:
                columns[j] = self.notation.read(columns[j], j in text)
            except CellError as error:
                raise ValueError(self._explain(j, error)) from None
        return columns

    def _parse_evenly(self, width: int) -> list[Any]:
        """Rows are only walked in Python if some are blank or uneven."""
        gaps = GAPS | self.notation.missing
        options = {
            # While the mark is unknown, pandas must leave any fraction to `Notation.read`.
            "decimal": self.notation.decimal or "\b",
            # pandas prepares the markers once for each key, which shows on wide tables.
            "na_values": gaps if len(self.numeric) == width else dict.fromkeys(self.numeric, gaps),
        }
        with suppress(ValueError):  # the walk names the line
            columns = self._split(self.sheet.parse_in_pieces(width, **options))
            if len(columns) == width and not self._may_be_uneven(columns):
                return columns
        self.sheet = self.sheet.tidied(width)
        return self._split(self.sheet.parse(**options))

    def _split(self, frame: Any) -> list[Any]:
        return [
            column.to_numpy() if j in self.numeric else column.array for j, column in frame.items()
        ]

    def _may_be_uneven(self, columns: list[Any]) -> bool:
        """A short row ends in a gap, and a blank one has nothing else."""
        rows = np.flatnonzero(_are_gaps(columns[-1]))
        if not len(rows):
            return False
        for column in columns:
            if not len(rows := rows[_are_gaps(column[rows])]):
                return self.sheet.count_separators() != len(column) * (len(columns) - 1)
        return True

    def _is_as_expected(self, j: int) -> bool:
        if j in self.numeric:
            return is_faithful(self.columns[j], self.samples[j])
        return bool(require("pandas", "read_csv").api.types.is_string_dtype(self.columns[j]))

    def _is_empty(self, j: int) -> bool:
        return not any(self.samples[j]) and bool(_are_gaps(self.columns[j]).all())

    def _explain(self, j: int, error: CellError) -> str:
        column, line = self.names[j] or self.positions.index(j), self.sheet.line_of(error.row)
        advice = f"missing=[{error.cell!r}] for a gap, skip_lines=[{line}] if the row is not data"
        if NUMBER_LIKE.fullmatch(error.cell):
            advice = "thousands= or decimal= if it has such a mark"
        return (
            f"column {column!r} holds numbers, but line {line} has {error.cell!r}. Write it as a "
            f"plain number, or pass {advice}, or text=[{column!r}] to keep the column as text."
        )


def _are_gaps(values: Any) -> Any:
    is_nan = np.asarray(values != values)
    return is_nan if values.dtype.kind in "iufb" else is_nan | np.asarray(values == "")
