"""The rows of data as named, typed columns."""

from contextlib import suppress
from functools import reduce
from itertools import islice, zip_longest
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

from pyml._data.cells import GAP_MARKS, LARGEST_EXACT, NUMBER_LIKE, is_word
from pyml._data.dates import is_date
from pyml._data.kinds import CellError
from pyml._optional import require
from pyml.io.csv.notation import Notation
from pyml.io.csv.sheet import Row, Sheet, commonest

Column: TypeAlias = str | int

# Uneven rows that are rarer than this have lost or gained a field, perhaps in the middle.
UNEVEN_SHARE = 0.02


class Table:
    """The rows of data as pandas first reads them, with the columns that seem numeric converted."""

    def __init__(self, sheet: Sheet, heading: Row | None, notation: Notation) -> None:
        rows = sheet.sample
        if not rows:
            raise ValueError("there are no data rows.")
        width = commonest(len(row.cells) for row in rows)
        names = _names(heading, rows, sheet) if heading else [""] * width
        # A header may end in a separator that the rows lack.
        width = max(width, len(names) - (not names[-1]))
        self.names = (names + [""] * width)[:width]
        self.samples = list(zip_longest(*(row.cells for row in rows), [""] * width, fillvalue=""))
        self.numeric = {j for j in range(width) if notation.seems_numeric(self.samples[j])}
        cells = (cell for j in self.numeric for cell in self.samples[j])
        self.sheet, self.notation = sheet, notation.shown_by(filter(NUMBER_LIKE.fullmatch, cells))
        self.columns = self._parse_evenly(width)
        # A separator at the end of each row makes a column with neither name nor cells.
        used = [j for j in range(width) if self.names[j] or not _are_gaps(self.columns[j]).all()]
        self.positions = used if heading else list(range(max(used, default=0) + 1))
        if heading and (last := used[-1]) >= len(names):
            row = next(row for row in sheet.rows() if row.reach > last)
            raise ValueError(
                f"line {heading.line} has {len(names)} fields, but line {row.line} has {last + 1}. "
                f"Correct it, or pass skip_lines=[{heading.line}] if it is not the header."
            )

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

    def read(self, kept: list[int], text: set[int]) -> dict[int, Any]:
        """The finished columns, by position."""
        columns = {j: self.columns[j] for j in kept}
        again = [j for j in kept if j in text & self.numeric or not self._is_faithful(j)]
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
        gaps = GAP_MARKS | self.notation.missing
        options = {
            # While the mark is unknown, pandas must leave any fraction to `Notation.read`.
            "decimal": (self.notation.decimal or "\b").replace(self.sheet.sep, "\b"),
            # pandas prepares the markers once for each key, which shows on wide tables.
            "na_values": gaps if len(self.numeric) == width else dict.fromkeys(self.numeric, gaps),
        }
        with suppress(ValueError):  # the walk names the line
            columns = self._split(self.sheet.parse_in_pieces(width, **options))
            if len(columns) == width and not self._may_be_uneven(columns):
                return columns
        self.sheet, uneven = self.sheet.evened(width)
        is_habit = len(uneven) > max(1, UNEVEN_SHARE * self.sheet.data.count(b"\n"))
        # Where text follows numbers, a field lost from the middle would show as a stray cell.
        would_show = width - 2 in self.numeric and any(map(is_word, self.samples[width - 1]))
        for row in uneven:
            if row.reach > width or not (is_habit or (would_show and len(row.cells) == width - 1)):
                raise ValueError(
                    f"line {row.line} has {len(row.cells)} fields, but the table has {width}. "
                    f"Correct it, or pass skip_lines=[{row.line}], or sep= if that is not "
                    f"{self.sheet.sep!r}."
                )
        return self._split(self.sheet.parse(**options))

    def _split(self, frame: Any) -> list[Any]:
        return [data.to_numpy() if j in self.numeric else data.array for j, data in frame.items()]

    def _may_be_uneven(self, columns: list[Any]) -> bool:
        """A short row ends in a gap, and a blank one has nothing else."""
        rows = np.flatnonzero(_are_gaps(columns[-1]))
        if not len(rows) or reduce(np.logical_and, (_are_gaps(c[rows]) for c in columns)).any():
            return len(rows) > 0
        return self.sheet.count_separators() != len(columns[0]) * (len(columns) - 1)

    def _is_faithful(self, j: int) -> bool:
        """Whether pandas read a column as expected, with no sign that it lost zeros or digits."""
        values, sample = self.columns[j], self.notation.present(self.samples[j])
        if j not in self.numeric:
            return bool(require("pandas", "read_csv").api.types.is_string_dtype(values))
        if values.dtype.kind not in "if" or not all(map(str.isdecimal, sample)):
            return values.dtype.kind in "if"
        # Codes have one length, so a shorter value further down may have begun with a zero.
        length, *others = set(map(len, sample))
        is_padded = not others and length > 1 and np.nanmin(values) < 10 ** (length - 1)
        return not is_padded and (values.dtype.kind == "i" or np.nanmax(values) < LARGEST_EXACT)

    def _explain(self, j: int, error: CellError) -> str:
        column = self.names[j] or self.positions.index(j)
        line = next(islice(self.sheet.rows(), error.row, None)).line
        cell, holds = str(error.cell), "dates" if "dates" in error.column_is else "numbers"
        advice = f"missing=[{cell!r}] for a gap, skip_lines=[{line}] if the row is not data"
        if holds == "dates" and is_date(cell):
            advice = "day_first=True or day_first=False if the day cannot be told from the month"
        elif NUMBER_LIKE.fullmatch(cell):
            advice = "thousands= or decimal= if it has such a mark"
        return (
            f"column {column!r} holds {holds}, but line {line} has {cell!r}. Correct it, or pass "
            f"{advice}, or text=[{column!r}] to keep the column as text."
        )


def _names(heading: Row, rows: list[Row], sheet: Sheet) -> list[str]:
    has_mark = heading.cells[0] == "#" and heading.reach > max(len(row.cells) for row in rows)
    names = [" ".join(name.split()) for name in heading.cells[has_mark:]]
    names[0] = names[0].removeprefix("# ")
    # R leaves its row names out of the header. An unquoted comma could also be a decimal one.
    is_plain = sheet.sep != "," or sheet.data.startswith(b'"', rows[0].start)
    is_short = commonest(row.reach for row in rows) == len(names) + 1
    has_labels = is_short and is_plain and len({row.cells[0] for row in rows}) == len(rows)
    return [""] * has_labels + names


def _are_gaps(values: Any) -> Any:
    is_nan = np.asarray(values != values)
    return is_nan if values.dtype.kind in "iufb" else is_nan | np.asarray(values == "")
