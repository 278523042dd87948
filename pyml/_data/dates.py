"""Dates as microseconds since 1970: their spellings, their zones and their calendar parts."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data.factorize import factorize

CALENDAR_PARTS = ("weekday", "month", "day of year", "hour")
MOST_CALENDAR_VALUES = 367  # no part is larger than the day of the year
MICROSECOND, HOUR, DAY = timedelta(microseconds=1), 3_600_000_000, 86_400_000_000
EPOCH, UTC_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
ZONED_RANGE = -719_000 * DAY, 2_932_000 * DAY  # within the years 1 to 9999, which Python has

MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name[:length]: number
    for number, name in enumerate(MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)")
NAIVE_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
DAY_OR_MONTH = re.compile(r"\d\d?[-/.]\d\d?[-/.]")
LAYOUTS = (
    r"(?P<year>[12]\d{3})([-/.])(?P<month>\d\d?|[a-z]{3,9})\2(?P<day>\d\d?)",
    r"(?P<year>(19|20)\d\d)-(?P<month>\d\d)",
    r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>[12]\d{3})",
    r"(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d\d)",  # with dots, it could be a version
    r"(?P<day>\d\d?)[-/. ]*(?P<month>[a-z]{3,9})[-/., ]*(?P<year>[12]\d{3}|\d\d)",
    r"(?P<month>[a-z]{3,9})[-/. ]+((?P<day>\d\d?)[-/, ]+)?(?P<year>[12]\d{3})",
)
CLOCK = (
    r"([T, ]+(?P<hour>\d\d?):(?P<rest>\d\d(:\d\d(\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d:?\d\d)?)?"
)
SPELLINGS = [re.compile(layout + CLOCK, re.IGNORECASE) for layout in LAYOUTS]


class Instant(NamedTuple):
    """Microseconds since 1970: in UTC if there is a zone, else on the wall clock."""

    microseconds: int
    zone: str | None

    @classmethod
    def of(cls, value: datetime) -> "Instant":
        if value.tzinfo is None:
            return cls((value - EPOCH) // MICROSECOND, None)
        return cls((value - UTC_EPOCH) // MICROSECOND, zone_name(str(value.tzinfo)))

    def __str__(self) -> str:
        text = str(np.datetime64(self.microseconds, "us")).removesuffix(".000000")
        return text.removesuffix("T00:00:00") if self.zone is None else f"{text}Z"


def parse_date(text: str, day_first: bool | None = None) -> Instant | None:
    """The date that a text spells. Without `day_first`, one such as 03/04/2020 spells none."""
    try:
        if ISO_DATE.match(text) and (text[-1].isdigit() or text[-1] == "Z"):
            return Instant.of(datetime.fromisoformat(text))
        match = next(filter(None, (spelling.fullmatch(text) for spelling in SPELLINGS)), None)
        return match and Instant.of(_assemble(match.groupdict(), day_first))
    except (ValueError, KeyError):
        return None


def parse_iso_dates(cells: list[Any]) -> Floats | None:
    """All at once, which is several times faster, if each is a gap or ISO text without a zone."""
    if not all(cell is None or (type(cell) is str and NAIVE_ISO.fullmatch(cell)) for cell in cells):
        return None
    try:
        return as_microseconds(np.array(cells, "M8[us]"))
    except ValueError:
        return None


def as_microseconds(times: NDArray[Any]) -> Floats:
    """NumPy's dates or durations of any unit, with NaN for a gap."""
    whole = times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64)
    return np.where(np.isnat(times), np.nan, whole)


def is_date(text: str) -> bool:
    """Whether a text spells a date with either the day or the month first."""
    return bool(parse_date(text, True) or parse_date(text, False))


def find_day_first(texts: Iterable[str]) -> bool | None:
    """Whether the day comes before the month, or None if these dates do not say."""
    votes = 0
    for text in texts:
        if DAY_OR_MONTH.match(text := text.strip()):
            votes += bool(parse_date(text, True)) - bool(parse_date(text, False))
    return votes > 0 if votes else None


def _assemble(fields: dict[str, str], day_first: bool | None) -> datetime:
    day, month, year = fields.get("day") or "1", fields.get("month", ""), int(fields["year"])
    if "first" in fields:
        day, month = fields["first"], fields["second"]
        if day_first is None and int(day) != int(month) and max(int(day), int(month)) <= 12:
            raise ValueError("the day cannot be told from the month")
        if not (int(day) > 12 if day_first is None else day_first):
            day, month = month, day
    if year < 100:
        year += 2000 if year < 69 else 1900  # the POSIX rule
    number = int(month) if month.isdigit() else MONTHS[month.lower()]
    hour, zone = int(fields["hour"] or 0), fields["zone"] or ""
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"].lower() == "pm")
    clock = f"{hour:02}:{fields['rest'] or '00'}{'Z' if zone.isalpha() else zone}"
    return datetime.fromisoformat(f"{year}-{number:02}-{int(day):02}T{clock}")


@cache
def zone_name(description: str) -> str:
    """A key of the zone database or an offset such as +05:30, from any library's name for it."""
    if offset := re.fullmatch(r"(?:UTC)?([-+]\d\d:\d\d)", description):
        return "UTC" if offset[1][1:] == "00:00" else offset[1]
    key = re.sub(r".*zoneinfo/|'\)$|^Etc/(?=UTC)", "", description)
    try:
        return ZoneInfo(key).key
    except (KeyError, ValueError, OSError):
        return "UTC"  # the instants stay right, and only the calendar parts are shifted


def time_zone(name: str) -> tzinfo:
    """The zone that `zone_name` named."""
    if name[0] in "+-":
        return timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())
    return UTC if name == "UTC" else ZoneInfo(name)


def readable_date(microseconds: int, zone: str | None) -> str:
    """Such as "2024-03-01" or "2024-03-01 09:30 Europe/Paris", on the zone's wall clock."""
    if zone is not None:
        microseconds += utc_offsets(np.array([microseconds], np.int64), time_zone(zone)).item()
    text = str(np.datetime64(microseconds, "us")).replace("T", " ")
    text = text.rstrip("0").removesuffix(".").removesuffix(":00")
    return text.removesuffix(" 00:00") if zone is None else f"{text} {zone}"


def calendar_parts(microseconds: Floats, zone: str | None) -> list[Floats]:
    """The weekday (Monday is 0), month, day of the year and hour, on the zone's wall clock."""
    is_gap = np.isnan(microseconds)
    clock = np.where(is_gap, 0, microseconds).astype(np.int64)
    if zone not in (None, "UTC"):
        clock += utc_offsets(clock, time_zone(zone))
    days = clock // DAY
    codes, first_rows = factorize(days)  # NumPy's calendar is slow, and days repeat
    dates = days[first_rows].astype("M8[D]")
    by_day = (
        (days[first_rows] + 3) % 7,  # 1970 began on a Thursday
        dates.astype("M8[M]").astype(np.int64) % 12 + 1,
        (dates - dates.astype("M8[Y]")).astype(np.int64) + 1,
    )
    parts = [*(part.take(codes) for part in by_day), (clock - days * DAY) // HOUR]
    return [np.where(is_gap, np.nan, part) for part in parts]


def utc_offsets(instants: NDArray[np.int64], zone: tzinfo) -> NDArray[np.int64]:
    """Asks the zone once a day, and row by row only on the days when its clocks change."""

    def ask(times: NDArray[np.int64]) -> NDArray[np.int64]:
        within_range = times.clip(*ZONED_RANGE)
        local = (
            (UTC_EPOCH + time * MICROSECOND).astimezone(zone) for time in within_range.tolist()
        )
        return np.array([time.utcoffset() for time in local], "m8[us]").astype(np.int64)

    midnights = instants // DAY * DAY
    codes, first_rows = factorize(midnights)
    offsets = ask(midnights[first_rows]).take(codes)
    changing = offsets != ask(midnights[first_rows] + DAY).take(codes)
    offsets[changing] = ask(instants[changing])
    return offsets
