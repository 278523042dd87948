"""A printed tree speaks of times as people do."""

import pandas as pd
import pytest

import pyml
from pyml._data.dates import readable_date

HOURS = pd.Series(pd.date_range("2023", "2025", freq="5h"), name="sold")


def first_question(column, y):
    model = pyml.RereRandomForestRegressor(1, max_depth=1, bootstrap=False)
    return str(model.fit(column.to_frame(), 1.0 * y).trees_[0]).split("?")[0].split(" or ")[0]


@pytest.mark.parametrize(
    ("y", "question"),
    [
        (HOURS.dt.day_of_week > 4, "sold weekday is Monday to Friday"),
        (HOURS.dt.day_of_week > 0, "sold weekday is Monday"),
        (HOURS.dt.month > 3, "sold month is January to March"),
        (HOURS.dt.day_of_year > 44, "sold day of year is 1 to 44"),
        (HOURS.dt.hour > 8, "sold hour is 0 to 8"),
    ],
    ids=range(5),
)
def test_calendar_parts(y, question):
    assert first_question(HOURS, y) == question


@pytest.mark.parametrize(
    ("values", "threshold"),
    [
        (pd.to_datetime(["1960-03-01", "1960-03-03"]), "1960-03-02"),
        (pd.to_datetime(["2024-03-01", "2024-03-02"]), "2024-03-01 12:00"),
        (
            pd.to_datetime(["2024-07-01", "2024-07-03"]).tz_localize("Europe/Paris"),
            "2024-07-02 00:00 Europe/Paris",
        ),
        (pd.to_timedelta(["1h", "2h"]), "1:30:00"),
        (pd.to_timedelta(["-1h", "-2h"]), "-1:30:00"),
    ],
    ids=range(5),
)
def test_dates_and_durations(values, threshold):
    column = pd.Series(values, name="sold")
    model = pyml.RereXGboostRegressor(1, learning_rate=1, monotone_constraints=[1])
    model.fit(column.to_frame(), column.rank())
    assert str(model.trees_[0]).startswith(f"sold <= {threshold} or missing?")


def test_a_split_of_the_gaps_alone():
    is_gap = HOURS.index % 3 == 0
    assert first_question(HOURS.dt.hour.mask(is_gap), is_gap) == "sold is present"


def test_a_date_has_only_the_digits_that_it_needs():
    texts = [readable_date(time, None) for time in (0, 600 * 10**6, 10**7, 1500)]
    assert [text.removeprefix("1970-01-01") for text in texts] == [
        "",
        " 00:10",
        " 00:00:10",
        " 00:00:00.0015",
    ]
