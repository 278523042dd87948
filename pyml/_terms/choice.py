"""The terms that a linear model takes from a table."""

from typing import NamedTuple

import numpy as np

from pyml._data import GAP, Columns, declared_positions
from pyml._data.dates import DAY
from pyml._data.kinds import Date, Duration
from pyml._terms.coding import Coding
from pyml._terms.profile import Profile
from pyml._terms.terms import Terms

UNITS = {Date: DAY, Duration: 1_000_000}  # in microseconds: a weight is per day, or per second
# A part could pass for the trend unless the dates span about a whole cycle, here in days.
LEAST_SPANS = {"weekday": 6, "month": 334, "hour": 23 / 24}
ROWS_PER_CALENDAR_VALUE = 5  # with fewer, the terms would fit mostly noise
# A column identifies its rows if it has many levels, and most rows have theirs to themselves.
MANY_LEVELS, LONE_SHARE = 20, 0.5
MANY_BATCH_LEVELS = 500  # in a small batch, the levels of a true category are mostly lone too
COMMON_COUNT = 10  # in such a column, a level with so many rows is no ID but a word like "unknown"
# Fewer gaps often fall in one class by chance, where their flag would have no finite weight. Left
# unflagged, so small a share of the rows hardly moves the others.
FEWEST_GAPS, RARE_GAP_SHARE = 10, 0.005


class Request(NamedTuple):
    """What an estimator asks of its terms. `declared` is its `categorical_features`.

    A fit without a penalty needs references, or the terms of a category would add up to 1. It
    `may_separate` if the loss of some rows can fall for ever, as that of a class or a zero count.
    """

    declared: object = None
    needs_references: bool = False
    has_intercept: bool = True
    may_separate: bool = False
    is_first_batch: bool = False


def choose_terms(columns: Columns, profile: Profile, request: Request) -> Terms:
    """A column that the user has declared is never taken for an identifier."""
    declared = declared_positions(request.declared, columns.n_features, columns.names)
    most_levels = MANY_BATCH_LEVELS if request.is_first_batch else MANY_LEVELS
    indicated, pooled = {}, []
    for j in columns.n_levels:
        counts = profile.value_counts[j]
        indicated[j] = profile.seen(j)
        is_lone = np.count_nonzero(counts == 1) > LONE_SHARE * counts.sum()
        if is_lone and len(indicated[j]) > most_levels and j not in declared:
            indicated[j] = np.flatnonzero(counts >= COMMON_COUNT).tolist()
            pooled.append(j)
    for k, (j, part) in enumerate(columns.derived, columns.n_features):
        indicated[k] = profile.seen(k) if _is_informed(profile, j, k, part) else []
    scale = np.ones(columns.n_encoded)
    for j, kind in columns.kinds.items():
        scale[j] = UNITS.get(type(kind), 1)
    closed = pooled + [
        k for k, values in indicated.items() if k >= columns.n_features and not values
    ]
    coding = Coding(profile.mean, scale, profile.has_gaps, indicated, closed=closed)
    columns = columns.keep_levels({j: profile.value_counts[j] >= COMMON_COUNT for j in pooled})
    if request.needs_references:
        chosen = [k for k, values in indicated.items() if values and k not in pooled]
        if chosen and chosen[0] < columns.n_features and not request.has_intercept:
            del chosen[0]  # its terms take the place of the intercept
        fewer = profile.with_references(coding, columns, chosen)
        if request.may_separate and not request.is_first_batch:
            is_rare = profile.n_gaps < min(FEWEST_GAPS, RARE_GAP_SHARE * profile.n_rows)
            fewer = fewer.without(
                (k, GAP) for k in np.flatnonzero(is_rare & fewer.flags_gaps).tolist()
            )
        terms = Terms(columns, fewer)
        if terms.n_columns:
            return terms
    if not Terms(columns, coding).n_columns:
        raise ValueError(
            "X has nothing to learn from: each of its columns is empty or only identifies the "
            "rows. List a column in categorical_features to keep all its levels."
        )
    return Terms(columns, coding)


def _is_informed(profile: Profile, date: int, column: int, part: str) -> bool:
    """Whether the rows can tell the effects of a calendar part from chance and from the trend."""
    span = (profile.latest[date] - profile.earliest[date]) / DAY
    if not span >= LEAST_SPANS.get(part, np.inf):
        return False
    counts = profile.value_counts[column]
    n_values = np.count_nonzero(counts)
    return bool(n_values > 1 and counts.sum() >= ROWS_PER_CALENDAR_VALUE * n_values)
