"""Finds the table in a text: its separator, the rows above it, its header and its last row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from pyml._core.parallel import map_in_threads
from pyml._core.threads import thread_count
from pyml._optional import require
from pyml.io.csv.cells import GAPS, NUMBER_LIKE

SEPARATORS = "\t;,|"
SAMPLE_ROWS, FEWEST_SAMPLE_ROWS, SAMPLE_BYTES = 100, 12, 2**15
PIECE_BYTES, PIECE_BYTES_PER_COLUMN = 2**20, 2**14
SEPARATOR_LINE = re.compile(rb'"?sep=([^\n])"?[,;\t]*(?=\n)', re.IGNORECASE)


class Row(NamedTuple):
    """Stripped cells, the line that they start on, and the bytes that they take."""

    cells: list[str]
    line: int
    start: int
    stop: int

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


@dataclass(frozen=True)
class Sheet:
    """Rows of UTF-8 text. Each ends in a line feed, and the first is on line `first_line`."""

    data: bytes
    sep: str
    first_line: int = 1

    @classmethod
    def of(cls, data: bytes, sep: str | None, skip_lines: Iterable[int]) -> Self:
        if skipped := set(skip_lines):
            lines = enumerate(data.split(b"\n"), 1)
            data = b"\n".join(b"" if number in skipped else line for number, line in lines)
        data = data if data.endswith(b"\n") else data + b"\n"
        if declared := SEPARATOR_LINE.match(data):
            data, sep = data[declared.end() :], sep or declared[1].decode()
        return cls(data, sep or _find_separator(data))

    def rows(self) -> Iterator[Row]:
        """The rows that are not blank."""
        stream = io.BytesIO(self.data)
        reader = csv.reader(map(bytes.decode, stream), delimiter=self.sep, skipinitialspace=True)
        line, start = self.first_line, 0
        try:
            for cells in reader:
                if any(cells := list(map(str.strip, cells))):
                    yield Row(cells, line, start, stream.tell())
                line, start = self.first_line + reader.line_num, stream.tell()
        except csv.Error as error:
            raise ValueError(f"line {line} may open a quote that never closes: {error}.") from None

    def sample(self) -> list[Row]:
        rows: list[Row] = []
        for row in islice(self.rows(), SAMPLE_ROWS):
            if len(rows) >= FEWEST_SAMPLE_ROWS and row.start > SAMPLE_BYTES:
                break
            rows.append(row)
        return rows

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(), row, None)).line

    def starting_at(self, offset: int) -> Self:
        return replace(self, data=self.data[offset:], first_line=self._line_at(offset))

    def last_row(self) -> Row:
        """The last line that is not blank."""
        stop = len(self.data) - 1
        while stop > 0:
            start = self.data.rfind(b"\n", 0, stop) + 1
            if rows := replace(self, data=self.data[start:stop]).sample():
                return Row(rows[0].cells, self._line_at(start), start, stop + 1)
            stop = start - 1
        raise ValueError("there are no data rows.")

    def parse(self, **options: Any) -> Any:
        """Only the markers in `na_values` are gaps, and every number is the nearest float."""
        pandas = require("pandas", "read_csv")
        if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
            options["float_precision"] = "round_trip"  # the default from then on
        return pandas.read_csv(
            io.BytesIO(self.data),
            sep=self.sep,
            header=None,
            skipinitialspace=b" " in self.data,  # it slows the parser
            keep_default_na=False,
            low_memory=False,
            **options,
        )

    def parse_in_pieces(self, width: int, **options: Any) -> Any:
        """The same, on all threads. A cut inside a quoted cell makes pandas raise."""
        size, cuts = max(PIECE_BYTES, PIECE_BYTES_PER_COLUMN * width), [0]
        while cuts[-1] < len(self.data):
            cuts.append(self.data.find(b"\n", cuts[-1] + size) + 1 or len(self.data))
        frames = map_in_threads(
            lambda cut: replace(self, data=self.data[cut[0] : cut[1]]).parse(**options),
            list(pairwise(cuts)),
            thread_count(None),
        )
        return require("pandas", "read_csv").concat(frames, ignore_index=True)

    def count_separators(self) -> int:
        """Those outside quotes."""
        sep = self.sep.encode()
        if b'"' not in self.data:
            return self.data.count(sep)
        marks = self.data.translate(None, bytes(set(range(256)) - {*sep, *b'"'}))
        return b"".join(marks.replace(b'""', b"").split(b'"')[::2]).count(sep)

    def tidied(self, width: int) -> Self:
        """With its blank rows emptied. pandas would pad a short row, so that is refused here."""
        parts, done = [], 0
        for row in self.rows():
            if len(row.cells) != width:
                raise ValueError(
                    f"line {row.line} has {len(row.cells)} fields, but the table has {width}. "
                    f"Correct it, or pass skip_lines=[{row.line}], or sep= if that is not "
                    f"{self.sep!r}."
                )
            parts += [b"\n" * self.data.count(b"\n", done, row.start)]
            parts += [self.data[row.start : row.stop]]
            done = row.stop
        return replace(self, data=b"".join(parts))

    def _line_at(self, offset: int) -> int:
        codes = np.frombuffer(self.data, np.uint8, offset)  # several times faster than bytes.count
        return self.first_line + int(np.count_nonzero(codes == ord("\n")))


def find_table(sheet: Sheet, header: bool | None, target: Any) -> tuple[Row | None, Sheet]:
    """The header, if there is one, and the rows of data."""
    rows = sheet.sample()
    if not rows:
        raise ValueError("there are no data rows.")
    # A title is a lone cell, or a comment, above rows that have more.
    has_columns = 2 * sum(len(row.filled) > 1 for row in rows[-10:]) >= len(rows[-10:])
    first = rows[0]
    if has_columns and header is not False:
        width = common_width(rows)[0]
        first = next((row for row in rows if not _is_title(row, width)), first)
    if header is None:
        header = _is_header(first, target)
        if not header and first is not rows[0] and len(first.cells) == 2:
            raise ValueError(
                f"line {rows[0].line} is a title, or the header of one column with decimal commas. "
                f"Pass skip_lines=[{rows[0].line}] or sep=';'."
            )
    return first if header else None, sheet.starting_at(first.stop if header else first.start)


def common_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of fields above one, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _find_separator(data: bytes) -> str:
    """The one that splits the most rows evenly, and among equals the first."""
    scores = {}
    for sep in SEPARATORS:
        rows = Sheet(data, sep).sample() if data.find(sep.encode(), 0, SAMPLE_BYTES) >= 0 else []
        count = common_width(rows)[1]
        scores[sep] = count if count > 1 or (rows and len(rows[0].cells) > 1) else 0
    best = max(scores, key=scores.__getitem__)
    if best == "," and scores["|"] == scores[","]:
        raise ValueError("both ',' and '|' split the rows evenly. Pass one of them as sep=.")
    return best if scores[best] else ","


def _is_title(row: Row, width: int) -> bool:
    if len(row.filled) == 1:
        return not NUMBER_LIKE.fullmatch(row.filled[0]) and (width > 2 or bool(row.cells[0]))
    return row.cells[0].startswith("#") and len(row.filled) < width - 1


def _is_header(row: Row, target: Any) -> bool:
    cells = [cell for cell in row.cells if cell not in GAPS]
    n_numbers = sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in cells)
    if not n_numbers or (isinstance(target, str) and target.casefold() in map(str.casefold, cells)):
        return True
    # pandas writes 0, 1, 2, ... above columns that have no names.
    if n_numbers == len(cells) and (len(cells) < 3 or cells != list(map(str, range(len(cells))))):
        return False
    raise ValueError(
        f"line {row.line} could be column names or data: {row.cells[:8]}. Pass header=True or "
        f"header=False, or skip_lines=[{row.line}] if it is neither."
    )
