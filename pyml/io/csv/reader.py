"""Reads a table as people save it. pandas parses; the rules around it are in docs/reading.md."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack, overload
from unicodedata import normalize

from pyml._core.arrays import Data
from pyml._data import check_flag
from pyml._optional import require
from pyml.io.csv.cells import Notation
from pyml.io.csv.sheet import Sheet, find_table
from pyml.io.csv.table import Column, Table
from pyml.io.csv.totals import check_last_rows, is_labelled_total

Columns: TypeAlias = Column | Iterable[Column]


class _Options(TypedDict, total=False):
    drop: Columns
    text: Columns
    missing: str | Iterable[str]
    sep: str | None
    decimal: str | None
    thousands: str | None
    header: bool | None
    totals: bool
    skip_lines: Iterable[int]
    encoding: str


@overload
def read_csv(
    path: str | os.PathLike[str], target: None = None, **options: Unpack[_Options]
) -> Data: ...
@overload
def read_csv(
    path: str | os.PathLike[str], target: Column, **options: Unpack[_Options]
) -> tuple[Data, Data]: ...
def read_csv(
    path: str | os.PathLike[str],
    target: Column | None = None,
    *,
    drop: Columns = (),
    text: Columns = (),
    missing: str | Iterable[str] = (),
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    header: bool | None = None,
    totals: bool = True,
    skip_lines: Iterable[int] = (),
    encoding: str = "utf-8",
) -> Data:
    """Read a spreadsheet export into pandas: ``(X, y)``, or without a `target` the whole frame.

    Title rows, blank rows and a row of totals are left out. Whatever is ambiguous raises a
    `ValueError` that names the line and the option to pass.

    Parameters
    ----------
    path : str or path
    target : str or int, optional
        A column's name, in any letter case, or its position in the file; -1 is the last.
    drop : names or positions, optional
        Columns to leave out, such as identifiers.
    text : names or positions, optional
        Columns to keep as text, whatever they hold.
    missing : str or list of str, optional
        Further cells that mean a gap, in any column, such as "?" or "-999".
    sep : str, optional
        By default tab, semicolon, comma or bar, whichever splits the rows evenly.
    decimal, thousands : str, optional
        A decimal comma is found where the separator is not a comma. Thousands are never guessed.
    header : bool, optional
        By default the first row holds names, unless it is all numbers.
    totals : bool, default True
        Look for totals and notes in the last row. False takes that row as data.
    skip_lines : list of int, optional
        Lines to leave out, counted from 1 as in an editor.
    encoding : str, default "utf-8"
    """
    pandas = require("pandas", "read_csv")
    _check_options(sep, decimal, thousands, header, totals, skip_lines)
    try:
        sheet = Sheet.of(_read_text(path, encoding).encode(), sep, skip_lines)
        heading, sheet = find_table(sheet, header, target)
        notation = Notation(sheet.sep, decimal, thousands, frozenset(map(str, _listed(missing))))
        last = sheet.last_row()
        sums = last if totals and is_labelled_total(last.cells) else None
        sheet = replace(sheet, data=sheet.data[: last.start]) if sums else sheet
        table = Table(sheet, heading, notation)
        dropped = set(map(table.position, _listed(drop)))
        chosen = None if target is None else table.position(target)
        kept = [j for j in table.positions if j not in dropped or j == chosen]
        if heading and header is None:
            table.require_names(heading, kept)
        columns = table.read(kept, set(map(table.position, _listed(text))), chosen)
        if totals:
            check_last_rows(sheet.last_row() if sums else last, sums, columns)
    except ValueError as error:
        raise ValueError(f"In {os.fspath(path)}, {error}") from None
    y = None if chosen is None else columns.pop(chosen)
    labels = [table.names[j] or f"x{j}" for j in columns] if heading else range(len(columns))
    X = pandas.DataFrame(columns).set_axis(labels, axis=1)
    return X if chosen is None else (X, pandas.Series(y, name=table.names[chosen] or None))


def _read_text(path: str | os.PathLike[str], encoding: str) -> str:
    try:
        text = Path(path).expanduser().read_text(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise ValueError(
            f"the bytes are not {encoding} text ({error}). Save the table as 'CSV UTF-8', or pass "
            "its encoding=, such as 'cp1252', 'gb18030' or 'utf-16'."
        ) from None
    if "\0" in text:  # pandas would cut the cell short there
        raise ValueError(f"there are NUL bytes. If the text is not {encoding}, pass encoding=.")
    return normalize("NFC", text)  # macOS may store an accent apart from its letter


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _check_options(
    sep: Any, decimal: Any, thousands: Any, header: Any, totals: Any, skip_lines: Any
) -> None:
    for name, mark in ("sep", sep), ("decimal", decimal), ("thousands", thousands):
        if mark is not None and not (isinstance(mark, str) and len(mark) == 1):
            raise ValueError(f"{name} must be one character, not {mark!r}.")
    if decimal is not None and decimal == thousands:
        raise ValueError(f"decimal and thousands cannot both be {decimal!r}.")
    check_flag("header", header is None or header)
    check_flag("totals", totals)
    if not isinstance(skip_lines, Iterable):
        raise ValueError(f"skip_lines must list line numbers, such as [1, 2], not {skip_lines!r}.")
