"""The rows of a text: its separator, and their fields as the `csv` module and pandas split them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise, takewhile
from statistics import mode
from typing import Any, NamedTuple, Self

from pyml._core.parallel import map_in_threads
from pyml._core.threads import thread_count
from pyml._data.cells import is_word
from pyml._optional import require

FEWEST_SAMPLE_ROWS, MOST_SAMPLE_ROWS, SAMPLE_BYTES = 12, 100, 2**15
# A piece must repay pandas' start-up, which grows with the number of columns.
PIECE_BYTES, PIECE_BYTES_PER_COLUMN = 2**20, 2**14
SEPARATOR_LINE = re.compile(rb'"?sep=([^\n])"?[,;\t]*(?=\n)', re.IGNORECASE)
LINE, OPEN_QUOTE = re.compile(rb".+"), re.compile(rb'"(?<![^\t\n]")(?:[^"\t\n]|"")*+(?=[\t\n])')
COMMENTS = re.compile(rb"(#([ #].*)?\n+(?=#))+")  # but the last, which may hold the names


class Row(NamedTuple):
    """Stripped cells, the line that they start on, and the bytes that they take."""

    cells: list[str]
    line: int
    start: int
    stop: int

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return next(j for j in range(len(self.cells), 0, -1) if self.cells[j - 1])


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
        if comments := COMMENTS.match(data):
            data = b"\n" * comments[0].count(b"\n") + data[comments.end() :]
        sep = sep or _find_separator(data)
        if sep == "\t" and b'"' in data and len({x.count(b"\t") for x in LINE.findall(data)}) == 1:
            # Every line is a whole row, so a quote that stays open is text.
            data = OPEN_QUOTE.sub(lambda cell: b'"' + cell[0].replace(b'"', b'""') + b'"', data)
        return cls(_with_spaces(data) if sep == " " else data, sep)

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

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows: fewer of them if they are long."""
        rows = islice(self.rows(), MOST_SAMPLE_ROWS)
        first = list(islice(rows, FEWEST_SAMPLE_ROWS))
        return first + list(takewhile(lambda row: row.start < SAMPLE_BYTES, rows))

    def line_at(self, offset: int) -> int:
        return self.first_line + self.data.count(b"\n", 0, offset)

    def starting_at(self, offset: int) -> Self:
        return replace(self, data=self.data[offset:], first_line=self.line_at(offset))

    def last_rows(self) -> Iterator[Row]:
        """The lines that are not blank, from the end. They have no line numbers."""
        stop = len(self.data) - 1
        while stop > 0:
            start = self.data.rfind(b"\n", 0, stop) + 1
            if self.data.count(b'"', start, stop) % 2:  # it ends a cell of several lines
                return
            for row in replace(self, data=self.data[start:stop]).rows():
                yield Row(row.cells, 0, start, stop + 1)
            stop = start - 1

    def parse(self, **options: Any) -> Any:
        """Only the markers in `na_values` are gaps, and every number is the nearest float."""
        pandas = require("pandas", "read_csv")
        if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
            options["float_precision"] = "round_trip"  # the default from then on
        options["skipinitialspace"] = b" " in self.data  # it slows the parser
        options |= {"sep": self.sep, "header": None, "keep_default_na": False, "low_memory": False}
        return pandas.read_csv(io.BytesIO(self.data), **options)

    def parse_in_pieces(self, width: int, **options: Any) -> Any:
        """The same, on all threads. A cut inside a quoted cell makes pandas raise."""
        n_pieces = len(self.data) // max(PIECE_BYTES, PIECE_BYTES_PER_COLUMN * width) + 1
        size, cuts = len(self.data) // n_pieces, [0]
        while cuts[-1] < len(self.data):
            cuts.append(self.data.find(b"\n", cuts[-1] + size) + 1 or len(self.data))

        def parse(piece: tuple[int, int]) -> Any:
            return replace(self, data=self.data[slice(*piece)]).parse(**options)

        frames = map_in_threads(parse, list(pairwise(cuts)), thread_count(None))
        return require("pandas", "read_csv").concat(frames, ignore_index=True)

    def count_separators(self) -> int:
        """Those outside quotes."""
        sep = self.sep.encode()
        marks = self.data.translate(None, bytes(set(range(256)) - {*sep, *b'"'}))
        return b"".join(marks.replace(b'""', b"").split(b'"')[::2]).count(sep)

    def evened(self, width: int) -> tuple[Self, list[Row]]:
        """With `width` fields in each row and none in a blank one; and the rows that had others."""
        parts, uneven, done, sep = [], [], 0, self.sep.encode()
        for row in self.rows():
            text, extra = self.data[row.start : row.stop - 1], len(row.cells) - width
            parts += [b"\n" * self.data.count(b"\n", done, row.start)]
            parts += [text.rsplit(sep, max(extra, 0))[0] + sep * -extra + b"\n"]
            uneven += [row] if extra else []
            done = row.stop
        return replace(self, data=b"".join(parts)), uneven


def commonest(sizes: Iterable[int]) -> int:
    """The commonest size above one, if there is any."""
    return mode([size for size in sizes if size > 1] or [1])


def _count_even(rows: list[Row]) -> int:
    """The rows of the commonest width. One alone counts only if it is the first."""
    widths = [len(row.cells) for row in rows]
    count = widths.count(width := commonest(widths))
    return count if width > 1 and (count > 1 or widths[0] > 1) else 0


def _with_spaces(data: bytes) -> bytes:
    return re.sub(rb" +\n", b"\n", data.replace(b"\t", b" "))


def _find_separator(data: bytes) -> str:
    """The one that splits the most rows evenly. Spaces must also set more numbers apart."""
    head = b"".join((stream := io.BytesIO(data)).readlines(SAMPLE_BYTES) + list(islice(stream, 2)))
    texts = dict.fromkeys("\t;,|", head) | {" ": _with_spaces(head)}
    rows = {s: Sheet(text, s).sample if s.encode() in text else [] for s, text in texts.items()}
    even = {sep: _count_even(found) for sep, found in rows.items()}
    best = max("\t;,|", key=even.__getitem__)
    # Aligned columns may have one tab, before a last column of text.
    if even[" "] > even[best] or (even[" "] == even[best] > 0 and b"  " in head):
        last = ([cell for row in rows[sep][-3:] for cell in row.cells] for sep in (" ", best))
        spaced, other = (sum(not is_word(cell) for cell in cells if cell) for cells in last)
        if spaced >= max(other, 1) + (even[" "] == even[best]):
            return " "
    if best == "," and even["|"] == even[","]:
        raise ValueError("both ',' and '|' split the rows evenly. Pass one of them as sep=.")
    return best if even[best] else ","
