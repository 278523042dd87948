"""What one cell means, whichever library made it, and what a column of such cells holds."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyml._data.dates import DAY_OR_MONTH, MONTHS, Instant, is_date, parse_date

# Gaps among numbers and dates. Among text they stay text: NA is also Namibia.
GAP_MARKS = frozenset(
    {"", "?", ".", "..", ":", "-", "--", "\\N", "NA", "na", "N/A", "n/a", "#N/A", "<NA>"}
    | {"NaN", "nan", "NaT", "NULL", "null", "None"}
    | {"NAN", "-nan", "Null", "N.A.", "n.a.", "\u2013", "\u2014"}
)
FLAGS = {"true": True, "false": False}
LARGEST_EXACT = 2**53
# A column with more distinct numbers than this is a measurement, not a short list of choices.
FEW_CHOICES = 20
# Among so few, text in a larger share of the rows than this is one more choice.
RARE_CHOICE = 0.02
# More spellings than this are no placeholders for a missing number.
FEW_PLACEHOLDERS = 5

NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
INTEGER = re.compile(r"[-+]?\d{1,300}")
# What a person would call a number, in any locale, with a currency or a percent sign.
NUMBER_LIKE = re.compile(
    r"[-+\u2212(]?[$€£¥]? ?-?"
    r"((\d+|\d{1,3}(,\d\d)*([,.'\u2019\s]\d{3})+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?"
    r"\s?[%$€£¥]?[-)]?|[-+]?inf(inity)?",
    re.IGNORECASE,
)
# How a date or an interval starts
MAY_SPELL = re.compile(rf"[\d(\[]|({'|'.join(MONTHS)})[-/. ]+\d", re.IGNORECASE)
PADDED = re.compile(r"0\d+")
LETTERS_AND_DIGITS = re.compile(r"(?=.*\d).*[^\W\d]")
ERROR_CELL = re.compile(r"#.*[!?]|#{2,}")  # as spreadsheets write
INTERVAL = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")


class Interval(NamedTuple):
    """A range such as `pandas.cut` makes, in one spelling for all types of its ends."""

    text: str

    @classmethod
    def of(cls, opening: str, left: "Cell", right: "Cell", closing: str) -> "Interval":
        return cls(f"{opening}{as_level(left)}, {as_level(right)}{closing}")

    def __str__(self) -> str:
        return self.text


Level: TypeAlias = str | int | float | bool
Cell: TypeAlias = Level | Instant | timedelta | Interval | None

ROUNDED = "rounded number"  # a float too large to tell neighbouring integers apart
TYPE_NAMES: dict[type, str] = {str: "text", timedelta: "duration", Interval: "interval"}


def as_cell(value: Any) -> Cell:
    """The plain form of a value, which is None for a gap."""
    if type(value) is str:
        return value if value.strip() else None
    if type(value) in (int, float, bool):
        return value if value == value else None
    if isinstance(value, str | bytes):
        text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
        return as_cell(str.__str__(text))
    # NaN and NaT differ from themselves, and comparing pandas.NA gives NA.
    same = value == value
    if value is None or not isinstance(same, bool | np.bool_) or not same:
        return None
    if isinstance(value, np.datetime64):
        return Instant(int(value.astype("M8[us]").astype(np.int64)), None)
    if isinstance(value, np.timedelta64 | timedelta):
        return timedelta(microseconds=int(value // np.timedelta64(1, "us")))
    if isinstance(value, Real | Decimal | np.bool_):
        return _as_number(value)
    return _as_other(value)


def _as_number(value: Any) -> int | float | bool:
    if isinstance(value, np.bool_):
        return bool(value)
    is_whole = isinstance(value, Decimal) and value.is_finite() and value == int(value)
    return int(value) if is_whole or isinstance(value, Integral) else float(value)


def _as_other(value: Any) -> Cell:
    value = getattr(value, "start_time", value)  # a pandas Period
    if isinstance(value, date):
        return Instant.of(value if isinstance(value, datetime) else datetime.combine(value, time()))
    if isinstance(value, time):
        return datetime.combine(date.min, value, None) - datetime.min
    if hasattr(value, "closed_left"):
        opening, closing = "(["[value.closed_left], ")]"[value.closed_right]
        return Interval.of(opening, as_cell(value.left), as_cell(value.right), closing)
    if isinstance(value, complex | np.complexfloating):
        raise ValueError("Complex data not supported.")
    return str(value)


def as_level(cell: Cell) -> Level:
    """The text or number that stands for a cell among categories, and in a model file."""
    if not isinstance(cell, float):
        return cell if isinstance(cell, str | int) else str(cell)
    if cell.is_integer():
        return int(cell)
    # 0.1 is one level in float32 and in float64.
    is_single = abs(cell) < LARGEST_EXACT and float(np.float32(cell)) == cell
    return float(str(np.float32(cell))) if is_single else cell


def type_name(cell: Cell) -> str:
    """Cells of different types can match only through what a text spells."""
    if isinstance(cell, Instant):
        return "date" if cell.zone is None else "zoned date"
    if isinstance(cell, float) and LARGEST_EXACT <= abs(cell) < math.inf:
        return ROUNDED
    return TYPE_NAMES.get(type(cell), "number")


def spelled(cell: Cell, day_first: bool | None = None) -> Cell:
    """The number, flag, date, interval or gap that a text spells. Other text is stripped."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if NUMBER.fullmatch(text):
        return int(text) if INTEGER.fullmatch(text) else float(text)
    if text in GAP_MARKS:
        return None
    if not MAY_SPELL.match(text):
        return FLAGS.get(text.lower(), text)
    if parts := INTERVAL.fullmatch(text):
        return Interval.of(parts[1], spelled(parts[2]), spelled(parts[3]), parts[4])
    return parse_date(text, day_first) or text


def is_word(text: str) -> bool:
    """Whether a text is no gap, no date, and no number in any locale."""
    is_value = NUMBER_LIKE.fullmatch(text) or (MAY_SPELL.match(text) and is_date(text))
    return not (is_value or text in GAP_MARKS)


def column_type(counts: Mapping[Cell, int]) -> str:
    """What a column with these counts of cells holds: "number", "date", "duration" or "text".

    A column of one type keeps it in spite of a few stray cells, so that they can be reported.
    """
    by_type: dict[str, Counter[Cell]] = {
        name: Counter() for name in ("number", "date", "duration", "flag", "gap", "text")
    }
    for cell, count in counts.items():
        by_type[_apparent_type(cell)][cell] = count
    strays, flags, gaps = by_type.pop("text"), by_type.pop("flag"), by_type.pop("gap")
    if gaps and len(gaps) == len(counts):
        return "text"  # among nothing else, "None" is an answer
    name = max(by_type, key=lambda name: by_type[name].total())
    if not strays:
        return "text" if name == "number" and any(map(_is_code, by_type[name])) else name
    values, n_strays = by_type[name], strays.total() + flags.total()
    n_cells = values.total() + n_strays
    if not values or any(map(_is_code, values)):
        return "text"
    if all(ERROR_CELL.fullmatch(str(cell).strip()) for cell in strays):
        return name
    if 2 * n_strays > n_cells:
        return "text"
    if len(values) <= FEW_CHOICES and n_strays > max(2, RARE_CHOICE * n_cells):
        return "text"  # such as 0, 1, 2 and "3+"
    # Mistakes grow more slowly than the table, whereas codes of another form keep their share.
    if n_strays <= max(1, min(math.sqrt(n_cells), n_cells / 5)):
        return name
    words = [word for cell in strays if is_word(word := str(cell).strip())]
    are_codes = len(words) > FEW_PLACEHOLDERS or any(map(LETTERS_AND_DIGITS.match, words))
    return "text" if are_codes or len(values) <= FEW_CHOICES else name


def _apparent_type(cell: Cell) -> str:
    meaning = spelled(cell, True)
    if meaning is None:
        return "gap"
    if isinstance(meaning, bool):
        return "flag"
    if isinstance(meaning, int | float):
        return "number"
    if isinstance(meaning, str) and DAY_OR_MONTH.match(meaning):
        meaning = spelled(meaning, False)
    return {Instant: "date", timedelta: "duration"}.get(type(meaning), "text")


def _is_code(cell: Cell) -> bool:
    """Whether a text would lose leading zeros or last digits as a number."""
    if not isinstance(cell, str) or not (text := cell.strip()).isdecimal():
        return False
    return bool(PADDED.fullmatch(text)) or float(text) >= LARGEST_EXACT
