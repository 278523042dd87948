"""Decides whether a column holds numbers or text, and reads those that pandas could not."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml._optional import require

# Gaps among numbers. Among text they stay text: NA is also Namibia.
GAPS = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"}
)
BOOLEANS = {"true": True, "false": False}
JUDGED_CELLS = 200
LARGEST_EXACT = 2**53

# What a person would call a number, in any locale, with a currency or a percent sign.
NUMBER_LIKE = re.compile(
    r"[-+\u2212(]?[$€£¥]? ?-?"
    r"((\d+|\d{1,3}(,\d\d)*([,.'\u2019\s]\d{3})+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?"
    r"\s?[%$€£¥]?[-)]?|[-+]?inf(inity)?",
    re.IGNORECASE,
)
CODE = re.compile(r"0\d+")
FRACTION = re.compile(r"[-+]?(?:\d*|\d{1,3}(?:[.,]\d{3})+)([.,])\d+(?:[eE][-+]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")


class CellError(ValueError):
    """A cell that is no number, in a column of numbers."""

    def __init__(self, row: int, cell: str) -> None:
        super().__init__(row, cell)
        self.row, self.cell = row, cell


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers. `decimal` is None until some cell has shown it."""

    sep: str
    decimal: str | None
    thousands: str | None
    missing: frozenset[str]

    def decimal_for(self, cells: Iterable[str]) -> str | None:
        """The decimal mark, if it is known or these cells show it."""
        if self.decimal:
            return self.decimal
        if self.thousands in (".", ","):
            return "," if self.thousands == "." else "."
        if self.sep == ",":
            return "."
        fractions = [match for match in map(FRACTION.fullmatch, cells) if match]
        marks = [match[1] for match in fractions if not MAYBE_THOUSANDS.fullmatch(match[0])]
        if marks:
            return max(",.", key=marks.count)
        for match in fractions:
            if match[1] == "," or self.sep == ";":
                raise ValueError(
                    f"the {match[1]!r} in {match[0]!r} could mark decimals or thousands. "
                    f"Pass decimal={match[1]!r} or thousands={match[1]!r}."
                )
        return "." if fractions else None

    def holds_numbers(self, cells: Sequence[str]) -> bool:
        """Whether half the cells or more are numbers, and none is a code such as 007."""
        present = [cell for cell in cells if cell not in GAPS and cell not in self.missing]
        numbers = list(filter(NUMBER_LIKE.fullmatch, present))
        return 0 < len(present) <= 2 * len(numbers) and not any(map(CODE.fullmatch, numbers))

    def read(self, column: Any, as_text: bool) -> Any:
        """Numbers, booleans or stripped text, from an array of strings that has no NaN."""
        pandas = require("pandas", "read_csv")
        codes, distinct = column.factorize()
        levels = pandas.Series(distinct).str.strip()
        is_missing = levels.isin(self.missing | {""}).to_numpy()
        if is_missing.all():
            return np.full(len(codes), np.nan)
        is_present, cells = ~is_missing & ~levels.isin(GAPS).to_numpy(), levels.to_numpy(object)
        if not as_text and is_present.any():
            present = codes[is_present[codes]]
            if self.holds_numbers(cells[present[:: len(present) // JUDGED_CELLS + 1]]):
                numbers = self._numbers(cells, is_present, codes)
                if numbers is not None:
                    return numbers[codes]
            elif all(cell.lower() in BOOLEANS for cell in cells[is_present]):
                flags = [BOOLEANS.get(cell.lower()) for cell in cells]
                return (np.array(flags) if is_present.all() else pandas.array(flags))[codes]
        return levels.mask(is_missing).array.take(codes)

    def _numbers(self, levels: Any, is_present: Any, codes: Any) -> Any:
        """The value of each level, or None if numbers would lose leading zeros or digits."""
        cells = levels[is_present].tolist()
        if any(map(CODE.fullmatch, cells)):
            return None
        decimal, thousands = self.decimal_for(cells) or ".", self.thousands or ""
        grouped = rf"|[1-9]\d{{0,2}}({re.escape(thousands)}\d{{2,3}})*{re.escape(thousands)}\d{{3}}"
        number = re.compile(
            rf"[-+]?(inf(inity)?|(?=\D?\d)(\d*{grouped if thousands else ''})"
            rf"({re.escape(decimal)}\d*)?(e[-+]?\d+)?)",
            re.IGNORECASE,
        )
        for code, cell in zip(np.flatnonzero(is_present), cells, strict=True):
            if not number.fullmatch(cell):
                raise CellError(int(np.argmax(codes == code)), cell)
        plain = [cell.replace(thousands, "").replace(decimal, ".") for cell in cells]
        values = np.full(len(levels), np.nan)
        values[is_present] = list(map(float, plain))
        if not all(cell.lstrip("+-").isdecimal() for cell in plain):
            return values
        largest = np.nanmax(np.abs(values))
        if is_present.all() and largest < 2**63:
            return np.array(list(map(int, plain)), np.int64)
        return values if largest < LARGEST_EXACT else None


def is_faithful(values: Any, sample: Sequence[str]) -> bool:
    """Whether pandas read a column as numbers, with no sign that it lost zeros or digits."""
    if values.dtype.kind not in "if":
        return False
    present = [cell for cell in sample if cell not in GAPS]
    if not all(map(str.isdecimal, present)):
        return True
    # Codes have one length, so a shorter value further down may have begun with a zero.
    lengths = set(map(len, present))
    if len(lengths) == 1 and min(lengths) > 1 and np.nanmin(values) < 10 ** (min(lengths) - 1):
        return False
    return bool(values.dtype.kind == "i" or np.nanmax(values) < LARGEST_EXACT)
