"""Tells the data from what is above and below it: titles, names, totals and notes."""

import re
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from pyml._data.cells import ERROR_CELL, GAP_MARKS, NUMBER, is_word
from pyml._data.dates import is_date
from pyml.io.csv.notation import Notation
from pyml.io.csv.sheet import Row, Sheet, commonest

SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|total .*|sum|summe|gesamt|totale|average|mean|median"
    r"|合计|总计|合計|總計|平均值?):?"
)
NOTE, YEAR = re.compile(r"^[#(]|: | .* "), re.compile(r"(19|20)\d\d")


def cut_header(sheet: Sheet, header: bool | None, target: Any) -> tuple[Row | None, Sheet]:
    """The row of names, if there is one, and the rows below it."""
    rows = sheet.sample
    if not rows or header is False:
        return None, sheet
    reach = commonest(row.reach for row in rows[len(rows) // 2 :])
    first = next((a for a, b in pairwise(rows) if _starts_table(a, b, reach)), rows[-1])
    body = [row.cells for row in rows if row.start > first.start]
    has_target = isinstance(target, str) and target.casefold() in map(str.casefold, first.cells)
    if header or has_target or _is_header(first.cells, body):
        return first, sheet.starting_at(first.stop)
    if len(first.cells) == 2 and len(rows[0].cells) == 1:
        raise ValueError(f"line {rows[0].line} is a title or a name. Pass skip_lines= or sep=';'.")
    start = next(row for row in rows if row is first or not _is_title(row))
    return None, sheet.starting_at(start.start)


def cut_footer(sheet: Sheet) -> tuple[list[Row], Sheet]:
    """The last rows that are labelled as totals or the like, and the rows above them and notes."""
    summaries, stop = [], len(sheet.data)
    for row in sheet.last_rows():
        words = list(filter(is_word, row.cells))
        above = (other.cells for other in sheet.sample if other.stop <= row.start)
        if len(words) != 1 or sheet.sample[0].reach == 1 or any(words[0] in c for c in above):
            break
        if row.reach > 1 and SUMMARY.fullmatch(words[0]):
            summaries.append(row)
        elif row.reach > 1:
            break
        if row.reach > 1 or NOTE.search(words[0]) or sheet.data.endswith(b"\n\n", 0, row.start):
            stop = row.start
    return summaries, sheet if stop == len(sheet.data) else replace(sheet, data=sheet.data[:stop])


def check_footer(sheet: Sheet, summaries: list[Row], notation: Notation, columns: Any) -> None:
    """Refuse to guess about a label without sums, or sums without a label."""
    numeric = {j: column for j, column in columns.items() if column.dtype.kind in "if"}
    filled = [column for column in numeric.values() if 0 < abs(column[-1]) < np.inf]
    # With fewer rows or columns, the last number can be the sum of the others by chance.
    are_sums = (np.count_nonzero(c) > 5 and abs(np.nansum(c) / c[-1] - 2) < 1e-4 for c in filled)
    doubtful = next(sheet.last_rows(), None) if len(filled) > 1 and all(are_sums) else None
    for row in summaries:
        cells = enumerate(notation.plain(cell.strip("%$€£¥")) for cell in row.cells)
        pairs = ((float(c), numeric[j]) for j, c in cells if j in numeric and NUMBER.fullmatch(c))
        agree = [_summarises(number, column[np.isfinite(column)]) for number, column in pairs]
        doubtful = doubtful if 0 < len(agree) <= 2 * sum(agree) else row
    if doubtful:
        line = sheet.line_at(doubtful.start)
        raise ValueError(
            f"line {line} may be totals: {doubtful.cells[:8]}. Pass skip_lines=[{line}] to leave "
            "it out, or totals=False to keep it."
        )


def _summarises(number: float, values: Any) -> bool:
    statistics = (values.sum(dtype=float), values.mean(), np.median(values)) if len(values) else 0
    return bool(np.isclose(number, statistics, rtol=5e-3, atol=5e-3).any())  # as rounded


def _is_title(row: Row) -> bool:
    return row.cells[0].startswith("#") or (row.reach == 1 and is_word(row.cells[0]))


def _starts_table(row: Row, following: Row, reach: int) -> bool:
    """Titles and export details reach less far than the data. R's names are one field short."""
    if row.cells[0].startswith("#"):  # a comment, unless it has a name for each field
        return reach <= row.reach <= len(following.cells) + (row.cells[0] == "#")
    if row.reach == reach - 1 > 1:
        return not all(map(is_word, following.cells[:reach]))
    return row.reach >= reach and 2 * sum(map(bool, row.cells)) >= reach


def _is_header(row: list[str], body: list[list[str]]) -> bool:
    body = [other for other in body if other != row] or body  # names may return on each page
    numbers, n_recurring = [], 0  # each number or date that is above others, and the first of those
    for cell, column in zip(row, zip_longest(*body, fillvalue=""), strict=False):
        below = [other for other in column if other not in GAP_MARKS]
        n_recurring += cell in below
        if cell not in GAP_MARKS and 2 * sum(map(is_word, below[:20])) < len(below[:20]):
            if not is_word(cell) and is_date(cell) == is_date(below[0]):
                numbers.append((cell, below[0]))
            elif not (ERROR_CELL.fullmatch(cell) or any(map(is_word, below[1:]))):
                return True
    if not numbers:
        return any(map(is_word, row)) and 2 * n_recurring < len(row)
    if all(YEAR.fullmatch(cell) and not YEAR.fullmatch(below) for cell, below in numbers):
        return len(numbers) > 1 or any(map(is_word, row))
    # Equal steps, as of wavelengths, are names too, unless a few whole numbers could be chance.
    top, under = ([int(c) for c in cells if c.isdecimal()] for cells in zip(*numbers, strict=True))
    is_even = len(top) == len(numbers) > 2 and len(set(np.diff(top))) == 1 and top[0] < top[1]
    return is_even and (top[:2] == [0, 1] or len(top) > 5 or len(under) < len(top))
