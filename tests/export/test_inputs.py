"""How columns of each kind are fed, and what an export tells of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyml
from pyml.export import to_onnx
from tests.export.serving import Served, assert_same

MODELS = pyml.TableEncoder, pyml.RereLinearRegression, pyml.RereRandomForestRegressor


def test_the_metadata_tells_how_to_feed_each_column(table, target):
    served = Served(pyml.RereRidge().fit(table, target))
    described = {entry["input"]: entry for entry in served.metadata["inputs"]}
    assert list(described) == list(served.types) == list(table)
    assert described["size"] == {
        "input": "size",
        "column": "size",
        "holds": "numbers",
        "gap": "NaN",
    }
    assert described["town"]["levels"] == ["Bath", "Ely", "None", "York", "东京"]
    assert described["code"]["levels"] == [0, 3, 7, 2**40]
    assert described["sold"]["gap"] == np.datetime64("NaT", "us").view(np.int64)
    assert [served.types[name] for name in ("size", "town", "flag", "sold", "wait")] == [
        f"tensor({name})" for name in ("double", "string", "double", "int64", "int64")
    ]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "levels",
    [
        [0.0, 0.1, -2.5, np.inf],
        np.float32([0.1, 0.2, 0.3]),
        [2**62, 2**62 + 1, 5],
        [2.0**62, 2.0**70, 5.0],
        ["02134", "10001", "1e3"],
        [1, "one", 2.5],
        ["NA", "nan", "-", "a b"],
        pd.to_datetime(["2024-01-01 00:00", "2024-01-01 09:30", "1960-05-05 00:00"]),
        pd.IntervalIndex.from_breaks([0, 1, 2.5, 4]),
    ],
    ids=lambda levels: str(levels[0]),
)
def test_levels_of_any_type(levels, model):
    codes = np.arange(60) % (len(levels) + 1) - 1
    X = pd.DataFrame({"level": pd.Categorical.from_codes(codes, levels)})
    assert_same(model().fit(X, codes**2), X)


def test_zero_of_either_sign_is_one_level():
    X = np.array([[0.0], [1.0], [2.0]] * 5)
    assert_same(pyml.TableEncoder(categorical_features=[0]).fit(X), -X)


def test_a_gap_is_not_an_unseen_level():
    X = pd.DataFrame({"town": ["a", "a", "b", None] * 10})
    model = pyml.RereLinearRegression().fit(X, [1, 1, 2, 7] * 10)
    towns = np.array(["", " ", "NA", None, np.nan, "new"], object)
    assert_allclose(Served(model).session.run(None, {"town": towns})[0], [7, 7, 7, 7, 7, 1])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "levels",
    [["a", "b c", "d"], ["a", " a", "b c ", "NA"], ["02134", "2134 ", "d"]],
    ids=["plain", "padded", "digits"],
)
def test_spaces_around_a_level(levels, model):
    codes = np.arange(120) % (len(levels) + 1) - 1
    fitted = model().fit(
        pd.DataFrame({"level": pd.Categorical.from_codes(codes, levels)}), 3 ** (codes + 1)
    )
    forms = ["{}", " {}", "{} ", "   {}  "]
    texts = ["", "NA", "b  c", "new", *map(str.strip, levels)]
    X = pd.DataFrame({"level": [form.format(text) for text in texts for form in forms]})
    served = assert_same(fitted, X)
    assert_array_equal(served(X[1:4])["prediction"], served(X)["prediction"][1:4])  # all blank


def test_a_table_without_names():
    X = np.array([["red", 1.0], ["blue", None], ["red", 3.0]] * 4, object)
    assert list(assert_same(pyml.RereRidge().fit(X, np.arange(12)), X).types) == ["x0", "x1"]


def test_columns_of_any_name(rng):
    names = ["label", "label_", "offset", "", "v0", "v1", "a b/c:0", "价", "X", "\udc80"]
    X = pd.DataFrame(rng.normal(size=(80, len(names))), columns=pd.Index(names, object))
    model = pyml.RereXGboost(5, learning_rate=0.3).fit(X, X["label"] > X[""])
    served = assert_same(model, X, offset=rng.normal(size=80))
    assert list(served.types) == [
        "label__",
        "label_",
        "offset_",
        "_",
        *names[4:-1],
        r"\udc80",
        "offset",
    ]


@pytest.mark.parametrize("zone", [None, "UTC", "+05:45", "Australia/Lord_Howe"])
def test_calendar_parts(zone, rng):
    training = pd.Series(pd.date_range("2020", periods=2000, freq="7h", tz=zone, unit="us"))
    encoder = pyml.TableEncoder().fit(training.to_frame("at"))
    starts = ["1600-02-25", "1900-02-25", "1969-12-28", "2024-04-04", "2100-02-25", "3024-10-01"]
    halves = np.array(starts, "M8[us]")[:, None] + np.arange(400) * np.timedelta64(30, "m")
    anywhere = rng.integers(-6e16, 2.5e17, 2000).astype("M8[us]")
    ends = np.array(["NaT", "0001-01-02", "9999-12-30T12"], "M8[us]")
    times = np.concatenate(
        [halves.ravel(), halves.ravel() - np.timedelta64(1, "us"), anywhere, ends]
    )
    column = pd.Series(times, name="at")
    X = (column if zone is None else column.dt.tz_localize("UTC")).to_frame()
    assert_array_equal(Served(encoder)(X)["prediction"], encoder.transform(X))


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereLasso(0.1),
        pyml.RereRandomForestRegressor(3, max_depth=1),
        pyml.RereXGboostRegressor(1, learning_rate=1, max_depth=1),
    ],
    ids=repr,
)
def test_only_the_levels_in_use_are_written(model):
    names = np.array(["singled out", *(f"secret {number}" for number in range(9))])
    X = pd.DataFrame({"name": np.tile(names, 20), "also": np.repeat(names[1:5], 50)})
    served = assert_same(model.fit(X, 9.0 * (X["name"] == "singled out")), X)
    written = served.proto.SerializeToString()
    assert b"singled out" in written
    assert b"secret" not in written


@pytest.mark.parametrize(
    "model",
    [pyml.RereLinearSVM(), pyml.RerePCA(2), pyml.KMeansPlusPlus(2), pyml.RereLinearRegression()],
    ids=repr,
)
def test_no_training_row_is_written(model, rng):
    X = rng.normal(size=(200, 3))
    written = to_onnx(model.partial_fit(X, np.arange(200) % 2)).SerializeToString()
    assert not any(value.tobytes() in written for value in X.ravel())


def test_an_export_is_repeatable(table, target):
    model = pyml.RereRandomForestRegressor(3).fit(table, target)
    assert to_onnx(model).SerializeToString() == to_onnx(model).SerializeToString()
