"""Tells a row of totals, or a note, from the last row of data."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from pyml.io.csv.cells import GAPS, NUMBER_LIKE
from pyml.io.csv.sheet import Row

TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|totale|合计|总计|合計|總計):?", re.IGNORECASE
)
STATISTIC = re.compile(r"(average|mean|median|subtotal|平均值?|total .*):?", re.IGNORECASE)
FEWEST_SUMMED_ROWS = 5


def is_labelled_total(cells: list[str]) -> bool:
    """Whether the only text in a row is a word such as "Total"."""
    words = _words(cells)
    return len(words) == 1 and TOTAL.fullmatch(words[0]) is not None


def check_last_rows(last: Row, sums: Row | None, columns: Mapping[int, Any]) -> None:
    """Refuse to guess about the `last` row of these columns, or about the `sums` left out below."""
    doubtful = sums if sums and not _holds_sums(sums.cells, columns) else None
    if is_labelled_total(last.cells) or _looks_like_footer(last.cells, columns):
        doubtful = last
    if doubtful:
        raise ValueError(
            f"line {doubtful.line} may be totals or a note: {doubtful.cells[:8]}. Pass "
            f"skip_lines=[{doubtful.line}] to leave it out, or totals=False to keep it."
        )


def _holds_sums(cells: list[str], columns: Mapping[int, Any]) -> bool:
    """Whether some number in the row is the sum of its column, and no fewer are than are not."""
    agreements = list(_agreements(cells, columns, slice(None)))
    return 0 < len(agreements) <= 2 * sum(agreements)


def _looks_like_footer(cells: list[str], columns: Mapping[int, Any]) -> bool:
    """Whether the last row of these columns seems to be a note, a statistic or unlabelled sums."""
    words, n_rows = _words(cells), len(next(iter(columns.values())))
    is_lone = len(cells) > 2 and words == cells[:1] and not any(cells[1:])
    if len(words) == 1 and (is_lone or STATISTIC.fullmatch(words[0])):
        own = columns.get(cells.index(words[0]))
        return own is None or list(own).count(words[0]) == 1
    first = list(islice(_agreements(cells, columns, slice(-1)), 3))
    return n_rows > FEWEST_SUMMED_ROWS and len(first) > 1 and all(first)


def _words(cells: list[str]) -> list[str]:
    return [cell for cell in cells if not NUMBER_LIKE.fullmatch(cell) and cell not in GAPS | {"-"}]


def _agreements(cells: list[str], columns: Mapping[int, Any], rows: slice) -> Iterator[bool]:
    """For each number in the row, whether it is the sum of several in its column, as rounded."""
    for position, column in columns.items():
        digits = re.sub(r"\D", "", cells[position]) if position < len(cells) else ""
        if digits.strip("0") and column.dtype.kind in "if":
            values = column[rows]
            total = abs(np.nansum(values, dtype=np.float64))
            # Comparing digits spares knowing the notation; the last mark may start a fraction.
            places = len(re.sub(r"^.*[.,]|^[^.,]*$", "", cells[position]))
            readings = float(digits), float(digits) / 10.0 ** min(places, 300)
            is_sum = np.isclose(readings, total, rtol=1e-4, atol=0).any()
            yield bool(is_sum and (rows.stop is None or np.count_nonzero(values) > 2))
