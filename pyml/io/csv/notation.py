"""Reads the columns that pandas left as text, by the rules that the models use for any table."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pyml._data.cells import FLAGS, GAP_MARKS, NUMBER_LIKE, PADDED, is_word
from pyml._data.dates import ISO_DATE, time_zone
from pyml._data.kinds import Date, Number
from pyml._data.raw_columns import Coded
from pyml._data.survey import Tally
from pyml._optional import require

# If under a quarter of so many spread cells are numbers or dates, half the column cannot be.
JUDGED_CELLS = 200
FRACTION = re.compile(r"\D*(?:\d*|\d{1,3}(?:[.,'\s]\d{3})+)([.,])\d+(?:[eE][-+]?\d+)?\D*")
MAYBE_THOUSANDS = re.compile(r"\D*[1-9]\d{0,2}(,\d\d)*([.,])\d{3}(\2\d{3})*\D*")


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and dates. `decimal` is None until some cell has shown it."""

    sep: str
    decimal: str | None
    thousands: str | None
    missing: frozenset[str]
    day_first: bool | None

    def shown_by(self, cells: Iterable[str]) -> "Notation":
        """With the decimal mark, if it is known or these cells show it."""
        if self.decimal or self.thousands in (".", ","):
            return replace(self, decimal=self.decimal or ("," if self.thousands == "." else "."))
        fractions = list(islice(filter(None, map(FRACTION.fullmatch, cells)), 10 * JUDGED_CELLS))
        marks = [match[1] for match in fractions if not MAYBE_THOUSANDS.fullmatch(match[0])]
        if marks or self.sep == ",":
            return replace(self, decimal=max(".,", key=marks.count))
        for match in fractions:
            if match[1] == "," or self.sep == ";":
                raise ValueError(
                    f"the {match[1]!r} in {match[0]!r} could mark decimals or thousands. "
                    f"Pass decimal={match[1]!r} or thousands={match[1]!r}."
                )
        return replace(self, decimal="." if fractions else None)

    def present(self, cells: Iterable[str]) -> list[str]:
        return [cell for cell in cells if cell not in GAP_MARKS and cell not in self.missing]

    def seems_numeric(self, cells: Sequence[str]) -> bool:
        present = self.present(cells)
        numbers = list(filter(NUMBER_LIKE.fullmatch, present))
        return 0 < len(present) <= 2 * len(numbers) and not any(map(PADDED.fullmatch, numbers))

    def plain(self, cell: str, symbol: str = "") -> str:
        """A number as Python writes it, without the column's `symbol`; or else the cell."""
        bare = cell.replace(symbol, "").replace("\u2212", "-").strip()
        if not (parts := self._number.fullmatch(re.sub(r"^\((.*)\)$", r"-\1", bare))):
            return cell
        whole = re.sub(r"\D", "", parts["whole"])
        return parts["sign"] + whole + parts["rest"].replace(self.decimal or ".", ".")

    def read(self, column: Any, as_text: bool) -> Any:
        """Numbers, booleans, dates or stripped text, from an array of strings that has no NaN."""
        pandas = require("pandas", "read_csv")
        codes, distinct = column.factorize()
        levels = pandas.Series(distinct).str.strip()
        text = levels.mask(levels.isin(self.missing | {""}))
        values = text.mask(text.isin(GAP_MARKS))
        rows = codes[values.notna().to_numpy()[codes]]
        if not as_text and not len(rows):
            return np.full(len(codes), np.nan)
        judged = levels.iloc[rows[:: len(rows) // JUDGED_CELLS + 1]].tolist()
        if not as_text and sum(map(is_word, judged)) <= 0.75 * len(judged):
            if all(ISO_DATE.match(cell) and len(cell) < 20 for cell in judged):
                with suppress(ValueError):  # far faster, but it does not name a bad cell
                    dates = pandas.to_datetime(values, format="ISO8601")
                    return dates.dt.as_unit("us").array.take(codes)
            if (found := self._values(values.to_numpy(object, na_value=None), codes)) is not None:
                return found
        elif not as_text and judged[0].lower() in FLAGS:
            flags = values.str.lower().map(FLAGS)
            if flags.count() == values.count():
                return flags.astype("boolean" if values.hasnans else bool).values.take(codes)
        return text.array.take(codes)

    def _values(self, cells: Any, codes: Any) -> Any:
        """Numbers or dates, or None if the column is text."""
        numbers = [cell for cell in cells if cell and NUMBER_LIKE.fullmatch(cell)]
        # One currency may be left off some cells, but 12% beside 0.5 has no one reading.
        symbols = re.findall("[%$€£¥]", "".join(numbers))
        symbol = symbols[0] if symbols and symbols.count("%") in (0, len(numbers)) else ""
        notation = self.shown_by(numbers)
        column = Coded([cell and notation.plain(cell, symbol) for cell in cells], codes)
        kind = Tally.of(column, False, None).kind()
        if isinstance(kind, Date):
            kind = kind if self.day_first is None else replace(kind, day_first=self.day_first)
            times = require("pandas", "read_csv").array(kind.encode(column).astype("M8[us]"))
            return times.tz_localize("UTC").tz_convert(time_zone(kind.zone)) if kind.zone else times
        if kind is not None:
            return None
        values = Number().encode(column)
        is_whole = all(str(cell).lstrip("+-").isdecimal() for cell in column.cells)
        return values.astype(np.int64) if is_whole else values

    @cached_property
    def _number(self) -> re.Pattern[str]:
        decimal = self.decimal or "."
        marks = re.escape(self.thousands or ",.' \u2019\xa0\u202f".replace(decimal, ""))
        return re.compile(
            rf"(?P<sign>[-+]?) ?(?=\D?\d)(?P<whole>\d*|[1-9]\d{{0,2}}(,\d\d)*([{marks}]\d{{3}})+)"
            rf"(?P<rest>({re.escape(decimal)}\d*)?([eE][-+]?\d+)?)"
        )
