"""A value keeps its meaning in any container, type, unit and batch."""

import datetime as dt
import json
from decimal import Decimal
from functools import reduce
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from pyml._data import Columns, Survey, check_features, open_table

NAN = np.nan
DAYS = pd.date_range("2020-02-27", periods=20)


def encoded(columns, X):
    data = columns.encode(X)
    return np.column_stack(data) if isinstance(data, list) else data


def one(values):
    """A table of one column, in the library that the values come from."""
    if isinstance(values, pl.Series):
        return pl.DataFrame({"x": values})
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.table({"x": values})
    return {"x": values} if isinstance(values, list) else pd.DataFrame({"x": values})


def codes(columns, values):
    return encoded(columns, one(values))[:, 0]


def reloaded(columns):
    return Columns.from_plain(json.loads(json.dumps(columns.to_plain())))


CONTAINERS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame),
    "dask": lambda frame: dd.from_pandas(frame, 2),
    "dict": lambda frame: frame.to_dict("list"),
    "dict of series": dict,
    "opened": open_table,
    "opened dict": lambda frame: open_table(dict(frame)),
    "records": lambda frame: frame.to_dict("records"),
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "structured": lambda frame: frame.to_records(index=False),
}


@pytest.fixture
def mixed(rng):
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=20),
            "rooms": rng.integers(1, 5, 20),
            "town": rng.choice(["Ely", "Hay", "NA"], 20),
            "sold": DAYS + pd.to_timedelta(rng.integers(0, 24, 20), "h"),
            "wait": pd.to_timedelta(rng.integers(0, 999, 20), "s"),
            "is_new": rng.choice([True, False, None], 20),
        }
    )
    return frame.mask(np.eye(20, 6, dtype=bool))


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_columns_and_values(mixed, make):
    columns = Columns.learn(mixed)
    assert Columns.learn(make(mixed)) == columns == reloaded(columns)
    shuffled = mixed[mixed.columns[::-1]].assign(extra="unused")
    assert_array_equal(encoded(columns, make(shuffled)), encoded(columns, mixed))
    with pytest.raises(ValueError, match="missing: 'town'"):
        columns.encode(make(mixed.drop(columns="town")))


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_numbers_are_matched_by_name(make):
    frame = pd.DataFrame({"b": [1.5, 2.5], "note": ["x", "y"], "a": [3, 4], "c": [True, False]})
    matrix = Columns(3, ["a", "b", "c"]).encode(make(frame))
    assert_array_equal(matrix, [[3, 1.5, 1], [4, 2.5, 0]])


def test_a_row_alone_means_what_it_does_in_a_batch(mixed):
    columns = Columns.learn(mixed)
    for i, expected in enumerate(encoded(columns, mixed)[:8]):
        row = mixed.iloc[i]
        for form in row, row.to_dict(), [row.tolist()], mixed[i : i + 1], [row]:
            assert_array_equal(encoded(columns, form), [expected])


def test_records_that_cannot_be_matched():
    with pytest.raises(ValueError, match="Row 1 of X lacks the column 'b'"):
        Columns(2, ["a", "b"]).encode([{"a": 1, "b": 2}, {"a": 1}])
    with pytest.raises(ValueError, match="Row 0 of X lacks the column 'b'"):
        Columns.learn([{"a": 1}, {"a": 1, "b": 2}])
    with pytest.raises(ValueError, match="no names to match"):
        Columns(2).encode({"a": 1, "b": 2})
    with pytest.raises(ValueError, match="different lengths"):
        Columns(2, ["a", "b"]).encode({"a": [1], "b": [2, 3]})


def test_numbered_columns_are_matched_by_number():
    frame = pd.DataFrame([[10.0, 11.0, 12.0]])
    assert_array_equal(Columns(3).encode(frame[[2, 0, 1]]), [[10, 11, 12]])
    assert_array_equal(check_features(frame[[2, 0, 1]])[0], [[12, 10, 11]])
    assert_array_equal(Columns(2, ["2", "0"]).encode(frame), [[12, 10]])


def test_floats_are_not_copied(rng):
    X = rng.random((5, 3), np.float32)
    assert Columns(3).encode(X) is Columns.learn(X).encode(X) is check_features(X)[0] is X


def test_postcodes_match_with_or_without_their_zeros():
    for declared in "x", None:
        columns = Columns.learn(one(["02134", "10001", "10001", "90210"]), declared)
        assert_array_equal(codes(columns, [90210, 2134, 10001, 555]), [2, 1, 0, NAN])
        assert_array_equal(codes(columns, np.array([90210.0, NAN])), [2, NAN])
    columns = Columns.learn(one([2134, 10001, 10001]), "x")
    assert_array_equal(codes(columns, ["02134", "10001", "NA"]), [1, 0, NAN])


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (["02134", "10001"], ["2134", "10001.0"]),
        ([" Private", " State"], ["Private", "State "]),
        (["03/01/2020", "13/01/2020"], [dt.date(2020, 1, 3), "2020-01-13"]),
        ([2.0**60, 2.0**61], [2**60 + 1, 2.0**61]),
    ],
)
def test_levels_match_in_another_spelling(fitted, given):
    assert_array_equal(codes(reloaded(Columns.learn(one(fitted), "x")), given), [0, 1])


def test_a_forgotten_level_is_not_taken_for_its_lookalike():
    columns = Columns.learn(one(["007", "7"]))
    kept = columns.keep_levels({0: np.array([True, False])})
    assert_array_equal(codes(kept, ["007", "7"]), [0, 1])


def test_a_number_and_its_text_are_one_level():
    assert Columns.learn(one([7, "7", "a", "b", "c"])).categories == {0: ["7", "a", "b", "c"]}


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (["red", "blue"], [0, 1], "categories of type text"),
        (pd.Categorical([1, 2]), ["red"], "categories of type number"),
        (["01", "1"], [1], "could be '01' or '1'"),
        (pd.Categorical([2**60, 2**60 + 1]), [2.0**60], "lost its last digits"),
        (pd.cut([1, 5], [0, 2, 9]), [1], "categories of type interval"),
        (DAYS, DAYS.as_unit("ms").astype("int64"), "convert it to a date"),
        (DAYS, ["03/04/2020"], "day cannot be told"),
        (DAYS, ["soon"], "holds dates"),
        (DAYS, DAYS.tz_localize("Asia/Tokyo"), "without a time zone"),
        (DAYS.tz_localize("Asia/Tokyo"), DAYS, "give it a time zone"),
        (DAYS - DAYS[0], [5.0], "holds durations"),
        ([1.0, 2.0], DAYS, "is numeric"),
    ],
)
def test_what_cannot_be_matched_is_an_error(fitted, given, message):
    columns = Columns.learn(one(fitted))
    with pytest.raises(ValueError, match=f"Column 'x' of X .*{message}"):
        columns.encode(one(given))
    assert np.isnan(encoded(columns, one([None, NAN]))).all()


def test_long_integers_stay_apart_in_any_batch():
    ids = 2**60 + np.arange(30_000) % 3
    frame = pd.DataFrame({"id": ids, "other": 0.5})
    columns = Columns.learn(frame, "id")
    for rows in 3, 20_000, 20_001:
        assert_array_equal(encoded(columns, frame[:rows])[:, 0], np.arange(rows) % 3)
    assert_array_equal(encoded(columns, [[2**60 + 1, 0.5]]), [[1, 0.5]])
    gappy = [2**60 + 1, None]
    columns = Columns.learn(one(ids), "x")
    for values in (
        pd.array(gappy),
        pl.Series(gappy),
        pa.array(gappy),
        pd.Categorical(pd.array(gappy)),
    ):
        assert_array_equal(codes(columns, values), [1, NAN])


DATE_FORMS = {
    "seconds": DAYS.as_unit("s"),
    "nanoseconds": DAYS.as_unit("ns"),
    "date objects": DAYS.date,
    "datetime objects": list(DAYS.to_pydatetime()),
    "numpy": list(DAYS.to_numpy("M8[D]")),
    "periods": DAYS.to_period("D"),
    "date32": pa.array(DAYS.date),
    "date64": pa.array(DAYS.date, pa.date64()),
    "pandas date32": pd.array(DAYS.date, pd.ArrowDtype(pa.date32())),
    "polars": pl.Series(DAYS.date.tolist()),
    "iso": DAYS.strftime("%Y-%m-%d"),
    "iso with time": DAYS.strftime("%Y-%m-%dT%H:%M:%S.%f"),
    "day first": DAYS.strftime("%d/%m/%Y"),
    "month first": DAYS.strftime("%m/%d/%y %I:%M %p"),
    "month name": DAYS.strftime("%d %b %Y"),
    "long month name": DAYS.strftime("%B %d, %Y"),
}


@pytest.mark.parametrize("form", DATE_FORMS.values(), ids=DATE_FORMS)
def test_dates_are_dates_however_they_arrive(form):
    columns = Columns.learn(one(form))
    parts = (
        DAYS.as_unit("us").astype("int64"),
        DAYS.day_of_week,
        DAYS.month,
        DAYS.day_of_year,
        DAYS.hour,
    )
    for given in form, DAYS:
        assert_array_equal(encoded(columns, one(given)).T, parts)


@pytest.mark.parametrize("zone", ["America/New_York", "dateutil/Australia/Lord_Howe", "+05:30"])
def test_calendar_parts_follow_the_clocks_of_the_fitted_zone(zone):
    times = pd.date_range("1969-12-01", "2022", periods=3000, tz="UTC").round("s")
    times = times.append(pd.date_range("2020-11-01", periods=30, freq="30min", tz="UTC"))
    times = times.tz_convert(zone)
    columns = reloaded(Columns.learn(one(times)))
    for given in (
        times,
        times.tz_convert("Asia/Tokyo"),
        list(times.to_pydatetime()),
        times.astype(str),
    ):
        parts = encoded(columns, one(given))[:, 1:]
        assert_array_equal(parts.T, [times.day_of_week, times.month, times.day_of_year, times.hour])


def test_derived_columns_sum_back_into_their_source(mixed):
    columns = Columns.learn(mixed)
    assert columns.sources.tolist() == [0, 1, 2, 3, 4, 5, 3, 3, 3, 3]
    assert columns.encoded_labels[6] == "sold weekday"
    assert_array_equal(columns.sum_by_source(np.ones((2, 11))), [[1, 1, 1, 5, 1, 1, 1]] * 2)
    assert encoded(columns.without_calendar([3]), mixed).shape == (20, 6)


AUTUMN = pd.date_range("2020-11-01 04:00", periods=4, freq="h", tz="UTC")
LEVELS = {
    "intervals": pd.cut([1, 5, 9], [0, 2, 6, 10]),
    "intervals of dates": pd.cut(DAYS, 3).unique(),
    "periods": pd.period_range("2020", periods=3, freq="Q"),
    "zoned": AUTUMN.tz_convert("America/New_York"),
    "zoned objects": list(AUTUMN.tz_convert(ZoneInfo("America/New_York")).to_pydatetime()),
    "decimals": [Decimal("0.10"), Decimal(10**30), Decimal(10**30 + 1)],
    "times": [dt.time(8), dt.time(9, 30)],
    "bytes": [b"a", b"\xff"],
    "float32": np.float32([0.1, 0.2]),
    "flags": [False, True],
}


@pytest.mark.parametrize("values", LEVELS.values(), ids=LEVELS)
def test_levels_survive_json(values):
    columns = Columns.learn(one(values), "x")
    assert reloaded(columns) == columns
    expected = codes(columns, values)
    assert sorted(expected) == list(range(len(values)))
    assert_array_equal(codes(reloaded(columns), list(values)), expected)


@pytest.mark.parametrize("name", ["intervals", "intervals of dates", "zoned", "float32", "flags"])
def test_levels_match_their_text(name):
    columns = Columns.learn(one(LEVELS[name]), "x")
    assert_array_equal(codes(columns, list(map(str, LEVELS[name]))), codes(columns, LEVELS[name]))


def test_ordered_levels_keep_their_order():
    order, values = ["low", "mid", "high"], ["high", "high", "low", None]
    series = pd.Series(pd.Categorical(values, order, ordered=True))
    for column in series, pa.array(series), pl.Series(values, dtype=pl.Enum(order)):
        columns = Columns.learn(one(column))
        assert (columns.categories, columns.ordered) == ({0: order}, [0])
        assert_array_equal(codes(columns, column), [2, 2, 0, NAN])


def test_levels_have_no_cap():
    values = np.arange(10_000)
    assert len(set(codes(Columns.learn(one(values), "x"), values))) == 10_000


@pytest.mark.parametrize(
    ("cells", "is_text"),
    [
        ([*range(300), *(f"AB {i}" for i in range(100))], True),
        ([*range(30), *["AB 12"] * 10], True),
        ([*[0, 1, 2] * 100, *["3+"] * 30], True),
        ([*[True, False] * 100, "Maybe"], True),
        ([*range(100), "?", "NA", "n/a"], False),
        ([True, False, None], False),
    ],
)
def test_text_or_numbers(cells, is_text):
    assert bool(Columns.learn(one(list(map(str, cells)))).categories) == is_text


@pytest.mark.parametrize(
    "strays",
    [["#DIV/0!"], ["12x", "1O5", "4 kg"], ["unknown"] * 40, ["#DIV/0!"] * 40, ["1,200"] * 40],
)
def test_stray_cells_among_numbers_are_an_error(strays):
    X = one([*map(str, range(100)), *strays])
    with pytest.raises(ValueError, match=f"'x' of X is numeric, but row 100 holds '{strays[0]}'"):
        Columns.learn(X).encode(X)


def test_blocks_and_scaled_weights_give_the_same_columns(mixed, rng):
    weights = rng.integers(0, 3, 20).astype(float)
    whole = Columns.learn(mixed, "rooms", weights)
    blocks = [Survey.of(mixed[i : i + 3], "rooms", weights[i : i + 3]) for i in range(0, 20, 3)]
    assert Columns.from_survey(reduce(Survey.merge, blocks)) == whole
    assert Columns.learn(mixed[weights > 0], "rooms", 0.1 * weights[weights > 0]) == whole


def test_forgotten_levels_become_unseen():
    columns = Columns.learn(one(["ann@a.org", "bob@b.org", "cy@c.org"]))
    kept = reloaded(columns.keep_levels({0: np.array([False, True, False])}))
    assert "ann" not in str(kept.to_plain())
    assert_array_equal(codes(kept, ["ann@a.org", "bob@b.org"]), [NAN, 1])


def test_format_1_keeps_its_encoding():
    micros = DAYS.as_unit("us").astype("int64")[:2]
    categories = {1: micros[::-1].tolist(), 2: [pd.Interval(0.0, 2.0)], 3: [DAYS.date[1]]}
    categories |= {4: [float(2**60)], 5: [float(np.float32(0.1))]}
    columns = reloaded(Columns.from_format_1(6, None, categories))
    given = DAYS[:2], DAYS[:2], pd.cut([1, 5], [0, 2]), DAYS.date[:2], [2**60 + 1, 3]
    X = pd.DataFrame(dict(enumerate([*given, np.float32([0.1, 0.2])])))
    expected = [micros, [1, 0], [0, NAN], [NAN, 0], [0, NAN], [0, NAN]]
    assert_array_equal(encoded(columns, X).T, expected)


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": 0},
        {"names": ["a", "b"]},
        {"others": None},
        {"kinds": [[1, "Duration", {}]]},
        {"kinds": [[0, "Date", {"zone": "Mars/Olympus"}]]},
        {"kinds": [[0, "Category", {"levels": [[1]], "types": []}]]},
    ],
)
def test_malformed_columns_are_refused(change):
    with pytest.raises(ValueError, match="malformed"):
        Columns.from_plain(Columns.learn(one(["a"])).to_plain() | change)


def test_a_mask_has_one_flag_for_each_column():
    with pytest.raises(ValueError, match="each of the 4 columns"):
        Columns.learn(np.ones((3, 4)), [False, False, True])


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([Decimal("1.5"), Decimal(0), None]),
        pd.arrays.SparseArray([1.5, 0, NAN], fill_value=0),
        pl.Series([Decimal("1.5"), Decimal(0), None]),
        pa.array([Decimal("1.5"), Decimal(0), None]),
        pd.array([1.5, 0, None]),
        ["1.5", "0", None],
    ],
)
def test_other_types_of_number(values):
    assert_array_equal(check_features(one(values))[0].ravel(), [1.5, 0, NAN])
    assert_array_equal(codes(Columns.learn(one(values)), values), [1.5, 0, NAN])


@pytest.mark.parametrize("values", [pd.Categorical([1, 2]), ["a", "b"], DAYS, DAYS.date])
def test_models_of_numbers_refuse_the_rest(values):
    with pytest.raises(ValueError, match=r"Column 'x' of X .* TableEncoder"):
        check_features(one(values))


def test_arrow_dictionaries_keep_their_nulls_and_zones():
    words = pa.array(["a", None, "b"])
    with_null_level = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2]), words)
    encoded_words = words.dictionary_encode()
    in_pandas = pd.array(encoded_words, pd.ArrowDtype(encoded_words.type))
    for values in encoded_words, with_null_level, in_pandas, words.cast(pa.string_view()):
        assert_array_equal(codes(Columns.learn(one(values)), values), [0, NAN, 1])
    times = pa.array(LEVELS["zoned"])
    assert Columns.learn(one(times.dictionary_encode())) == Columns.learn(one(times), "x")


@pytest.mark.parametrize("values", [pd.Series([[1], [2]]), pl.Series([{"a": 1}]), pa.array([[1]])])
def test_nested_cells_are_an_error_that_names_the_column(values):
    with pytest.raises(TypeError, match="column 'x'"):
        Columns.learn(one(values))


@pytest.mark.parametrize("library", ["polars", "arrow"])
@pytest.mark.parametrize("is_categorical", [False, True])
def test_long_text_columns_in_chunks_are_read_as_short_ones(library, is_categorical, rng):
    words = np.array(["b", "a", None, " ", "c"], object)
    chunks = [rng.choice(words[:4], 1500).tolist(), rng.choice(words[2:], 1500).tolist()]
    if library == "polars":
        kind = pl.Categorical if is_categorical else pl.String
        X = pl.concat([pl.DataFrame({"x": pl.Series(c, dtype=kind)}) for c in chunks])
    else:
        arrays = [pa.array(c).dictionary_encode() if is_categorical else c for c in chunks]
        X = pa.table({"x": pa.chunked_array(arrays)})
    plain = {"x": chunks[0] + chunks[1]}
    columns = Columns.learn(X)
    assert columns.categories == Columns.learn(plain).categories
    np.testing.assert_array_equal(columns.encode(X), columns.encode(plain))


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "-2e3", None, "0", "0.25", ".5", 7],
        ["1", "007"],
        ["1", "1-2"],
        [1, 2**60 + 1],
        ["1", ""],
    ],
    ids=str,
)
@pytest.mark.parametrize("declared", [None, [0]])
def test_numerals_are_read_as_each_cell_would_be(cells, declared, monkeypatch):
    tables = np.array(cells, object)[:, None], pd.DataFrame(cells, dtype="string")

    def read():
        learned = [(Columns.learn(X, declared), X) for X in tables]
        return [(columns.to_plain(), np.ravel(columns.encode(X))) for columns, X in learned]

    if cells == ["1", "1-2"] and declared is None:
        with pytest.raises(ValueError, match="row 1 holds '1-2'"):
            read()
        return
    quick = read()
    monkeypatch.setattr("pyml._data.raw_columns.parse_numerals", lambda values: None)
    np.testing.assert_equal(quick, read())
