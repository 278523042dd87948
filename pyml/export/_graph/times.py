"""Dates and durations as numbers, and the calendar parts of dates."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from pyml._data import Columns
from pyml._data.dates import CALENDAR_PARTS, DAY, HOUR, ZONED_RANGE, time_zone, utc_offsets
from pyml._data.kinds import Date, Duration
from pyml.export._graph.table import Feed, Table
from pyml.export._graph.values import Value, concatenate, node, take, where

NOT_A_TIME = int(np.iinfo(np.int64).min)  # NumPy's NaT
SECOND = 1_000_000
CYCLE_DAYS = 146_097  # 400 years, after which dates and weekdays repeat
MARCH_OF_YEAR_0 = -719_468  # in days since 1970
# No zone's clocks changed before 1800, and after 2100 all follow a rule that repeats.
FIRST_CHANGE, ONLY_RULES = (int(np.datetime64(y, "us").astype(np.int64)) for y in ("1800", "2100"))


def with_times(table: Table, columns: Columns) -> Table:
    """The encoded columns, but for categories, which stay as they are."""
    parts: dict[tuple[int, str], Value] = {}
    for j, kind in columns.kinds.items():
        if isinstance(kind, Date | Duration):
            times = table.vector(j, _feed(kind))
            is_gap = node("Equal", times, NOT_A_TIME)
            numbers = times.astype(np.float64)
            table = table.replaced([j], where(is_gap, np.nan, numbers).unsqueeze())
            if isinstance(kind, Date):
                clock = where(is_gap, 0.0, numbers).astype(np.int64)
                for name, part in zip(CALENDAR_PARTS, _calendar(clock, kind.zone), strict=True):
                    parts[j, name] = where(is_gap, np.nan, part).unsqueeze()
    if not (derived := columns.derived):
        return table
    calendar = Table.of(concatenate([parts[key] for key in derived]), len(derived))
    return Table.joined([table, calendar])


def _feed(kind: Date | Duration) -> Feed:
    if isinstance(kind, Duration):
        return Feed("durations as microseconds", np.int64, NOT_A_TIME)
    clock = "on the wall clock" if kind.zone is None else "in UTC"
    return Feed(f"dates as microseconds since 1970 {clock}", np.int64, NOT_A_TIME)


def _calendar(clock: Value, zone: str | None) -> list[Value]:
    """The weekday, month, day of the year and hour."""
    if zone not in (None, "UTC"):
        clock = node("Add", clock, _utc_offsets(clock, zone))
    # Counted from the start of a cycle, the hours are exact in doubles, and never negative.
    in_cycle = node("Mod", node("Sub", clock, MARCH_OF_YEAR_0 * DAY), CYCLE_DAYS * DAY)
    hours = node("Div", in_cycle, HOUR).astype(np.float64)
    days = _floor(hours / 24)
    # Years begin in March here, so a leap day is a year's last. Those of the cycle so far are
    # taken out: one in 4 years, but not in 100, but again in 400.
    leap_days = _floor(days / 1460) - _floor(days / 36_524) + _floor(days / (CYCLE_DAYS - 1))
    year = _floor((days - leap_days) / 365)
    since_march = days - (365 * year + _floor(year / 4) - _floor(year / 100))
    months_since_march = _floor((5 * since_march + 2) / 153)  # five months have 153 days
    years = np.arange(400)
    first_of_march = 60.0 + ((years % 4 == 0) & ((years % 100 != 0) | (years == 0)))
    day_of_year = where(
        months_since_march < 10,
        since_march + take(first_of_march, year.astype(np.int64)),
        since_march - 305,  # January begins 306 days after March
    )
    weekday = _remainder(days + 2, 7)  # a cycle begins on a Wednesday
    return [weekday, _remainder(months_since_march + 2, 12) + 1, day_of_year, hours - 24 * days]


def _floor(value: Value) -> Value:
    return node("Floor", value)


def _remainder(value: Value, divisor: float) -> Value:
    return node("Mod", value, float(divisor), fmod=1)


def _utc_offsets(instants: Value, zone: str) -> Value:
    changes, offsets = _clock_changes(zone)
    instants = node("Clip", instants, *ZONED_RANGE)
    in_cycle = node("Mod", node("Sub", instants, ONLY_RULES), CYCLE_DAYS * DAY)
    instants = node("Min", instants, node("Add", in_cycle, ONLY_RULES))
    # A binary search for the number of changes so far.
    n_steps = max(len(changes).bit_length(), 1)
    padded = np.full(2**n_steps, np.iinfo(np.int64).max, np.int64)
    padded[1 : len(changes) + 1] = changes
    table, count = node("Identity", padded), node("Identity", 0)
    for step in reversed(range(n_steps)):
        further = node("Add", count, 2**step)
        count = where(node("Less", instants, take(table, further)), count, further)
    return take(offsets, count)


@cache
def _clock_changes(name: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """When a zone's offset from UTC changes, and the offsets: before the first and after each."""
    zone = time_zone(name)
    days = np.arange(FIRST_CHANGE, ONLY_RULES + (CYCLE_DAYS + 1) * DAY, DAY, dtype=np.int64)
    daily = utc_offsets(days, zone)
    changing = np.flatnonzero(np.diff(daily))
    before, after = days[changing] // SECOND, days[changing + 1] // SECOND
    while (after - before > 1).any():  # clocks change on a whole second
        middle = (before + after) // 2
        has_changed = utc_offsets(middle * SECOND, zone) != daily[changing]
        before, after = np.where(has_changed, before, middle), np.where(has_changed, middle, after)
    return after * SECOND, daily[np.append(0, changing + 1)]
