"""Reads a table as people save it. pandas parses; the rules around it are in docs/reading.md."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias, overload
from unicodedata import normalize

import numpy as np

from pyml._core.arrays import Data
from pyml._data import check_flag
from pyml._optional import require
from pyml.io.csv.margins import check_footer, cut_footer, cut_header
from pyml.io.csv.notation import Notation
from pyml.io.csv.sheet import Sheet
from pyml.io.csv.table import Column, Table

FilePath: TypeAlias = str | os.PathLike[str]


@overload
def read_csv(path: FilePath, target: None = None, **options: Any) -> Data: ...
@overload
def read_csv(path: FilePath, target: Column, **options: Any) -> tuple[Data, Data]: ...
def read_csv(  # type: ignore[misc]
    path: FilePath,
    target: Column | None = None,
    *,
    drop: Column | Iterable[Column] = (),
    text: Column | Iterable[Column] = (),
    missing: str | Iterable[str] = (),
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    day_first: bool | None = None,
    header: bool | None = None,
    totals: bool = True,
    skip_lines: Iterable[int] = (),
    encoding: str = "utf-8",
) -> Data:
    """Read a spreadsheet export into pandas: ``(X, y)``, or without a `target` the whole frame.

    Titles, blank rows, row numbers, totals and notes are left out. Whatever is ambiguous raises
    a `ValueError` that names the line and the option to pass.

    Parameters
    ----------
    path : str or path
        A name that ends in .gz, .bz2, .xz or .zip is decompressed.
    target : str or int, optional
        A column's name, in any letter case, or its position in the file; -1 is the last.
    drop : names or positions, optional
        Columns to leave out, such as identifiers.
    text : names or positions, optional
        Columns to keep as text, whatever they hold.
    missing : str or list of str, optional
        Further cells that mean a gap, in any column, such as "-999".
    sep : str, optional
        By default tab, semicolon, comma, bar or spaces, whichever splits the rows evenly.
    decimal, thousands : str, optional
        By default as the numbers show them.
    day_first : bool, optional
        Whether 03/04/2024 is in April. By default as the other dates in its column show.
    header : bool, optional
        By default the first row holds names, unless it is like the rows below.
    totals : bool, default True
        Look for totals and notes in the last rows. False takes those rows as data.
    skip_lines : list of int, optional
        Lines to leave out, counted from 1 as in an editor.
    encoding : str, default "utf-8"
    """
    pandas = require("pandas", "read_csv")
    for name, mark in ("sep", sep), ("decimal", decimal), ("thousands", thousands):
        if mark is not None and not (isinstance(mark, str) and len(mark) == 1):
            raise ValueError(f"{name} must be one character, not {mark!r}.")
    if decimal is not None and decimal == thousands:
        raise ValueError(f"decimal and thousands cannot both be {decimal!r}.")
    if not isinstance(skip_lines, Iterable):
        raise ValueError(f"skip_lines must list line numbers, such as [1, 2], not {skip_lines!r}.")
    for name, flag in ("day_first", day_first), ("header", header), ("totals", totals):
        check_flag(name, flag is None or flag)
    try:
        sheet = Sheet.of(_read_text(path, encoding).encode(), sep, skip_lines)
        heading, whole = cut_header(sheet, header, target)
        summaries, sheet = cut_footer(whole) if totals else ([], whole)
        gaps = frozenset(map(str, _listed(missing)))
        table = Table(sheet, heading, Notation(sheet.sep, decimal, thousands, gaps, day_first))
        chosen = None if target is None else table.position(target)
        dropped = set(map(table.position, _listed(drop))) - {chosen}
        kept = [j for j in table.positions if j not in dropped]
        if kept in ([], [chosen]):
            raise ValueError(f"no column is left for X. Is the separator {sheet.sep!r}?")
        columns = table.read(kept, set(map(table.position, _listed(text))))
        if totals:
            check_footer(whole, summaries, table.notation, columns)
    except ValueError as error:
        raise ValueError(f"In {os.fspath(path)}, {error}") from None
    y, index = None if chosen is None else columns.pop(chosen), None
    if heading and not header and not table.names[0] and 0 in columns and len(columns) > 1:
        index = columns.pop(0)  # the row labels of R or pandas
        is_count = index.dtype.kind == "i" and index[0] in (0, 1) and (np.diff(index) == 1).all()
        index = None if is_count else index
    labels = _unique(table.names[j] or f"x{j}" for j in columns) if heading else range(len(columns))
    X = pandas.DataFrame(columns, index).set_axis(labels, axis=1)
    return X if chosen is None else (X, pandas.Series(y, index, name=table.names[chosen] or None))


def _read_text(path: FilePath, encoding: str) -> str:
    open_file = require("pandas", "read_csv").io.common.get_handle
    try:
        with open_file(Path(path), "r", encoding=encoding, compression="infer") as file:
            file.handle.reconfigure(newline=None)  # any line end becomes a line feed
            text = file.handle.read().removeprefix("\ufeff")
    except UnicodeError as error:
        raise ValueError(
            f"the bytes are not {encoding} text ({error}). Save the table as 'CSV UTF-8', or pass "
            "its encoding=, such as 'cp1252', 'gb18030' or 'utf-16'."
        ) from None
    if "\0" in text:  # pandas would cut the cell short there
        raise ValueError(f"there are NUL bytes. If the text is not {encoding}, pass encoding=.")
    return normalize("NFC", text)  # macOS may store an accent apart from its letter


def _unique(names: Iterable[str]) -> list[str]:
    """With a.1 for a second a, as pandas writes it."""
    counters: dict[str, Iterator[int]] = defaultdict(count)
    return [f"{name}.{n}" if (n := next(counters[name])) else name for name in names]


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
