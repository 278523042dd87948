import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import StandardScaler

import pyml
from pyml import MeanRangeScaler, TableEncoder, ZScoreScaler
from pyml.datasets import load_concrete, load_iris


@pytest.mark.kernel
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("scaler", "spread"), [(MeanRangeScaler, np.ptp), (ZScoreScaler, np.std)])
def test_formula_and_inverse(scaler, spread, order):
    X = np.asarray(load_concrete().data, order=order)
    model = scaler().fit(X)
    scaled = model.transform(X)
    assert_allclose(scaled, (X - X.mean(axis=0)) / spread(X, axis=0), atol=1e-12)
    assert_allclose(model.inverse_transform(scaled), X, atol=1e-10)


@pytest.mark.parametrize("scaler", [MeanRangeScaler, ZScoreScaler])
def test_constant_columns_become_zero(scaler, rng):
    X = np.full((50, 2), [0.1, 1.7e12 + 0.1])
    assert_array_equal(scaler().fit_transform(X, sample_weight=rng.random(50)), 0)


def test_frames_keep_their_names():
    X, y = load_iris(return_X_y=True, as_frame=True)
    scaled = ZScoreScaler().set_output(transform="pandas").fit_transform(X)
    assert list(scaled.columns) == load_iris().feature_names
    assert y.value_counts().to_dict() == {"setosa": 50, "versicolor": 50, "virginica": 50}


def test_table_encoder():
    frame = pd.DataFrame({"kind": ["a", "b", "a", None, "c"], "size": [1, np.nan, 3, 1, 3]})
    encoder = TableEncoder(max_categories=2).set_output(transform="pandas").fit(frame)
    encoded = encoder.transform(pd.DataFrame({"kind": ["b", "c", "new"], "size": [7, 1, None]}))
    assert encoded.to_dict("list") == {
        "kind=a": [0, 0, 0],
        "kind=b": [1, 0, 0],
        "size": [7, 1, 2],
        "size missing": [0, 0, 1],
    }


def test_table_encoder_keeps_sparse_data_sparse():
    X = np.array([[0, np.nan, 2], [4, 0, 0], [0, 6, 0]])
    encoded = TableEncoder(rescale=True).fit_transform(sparse.csr_array(X))
    assert_allclose(encoded.toarray(), TableEncoder(rescale=True).fit_transform(X))
    assert_allclose(encoded.toarray()[:, 1:3], [[1, 1], [0, 0], [2, 0]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scaler", [MeanRangeScaler, ZScoreScaler])
def test_rounding_is_no_variation(scaler, dtype):
    tenth = dtype(0.1)
    X = np.array([[tenth + 2 * tenth, 1], [np.nextafter(dtype(0.3), 0), 1 + 1e-5]], dtype)
    model = scaler().fit(X)
    assert_allclose(model.transform([[0.31, 1]])[0, 0], 0.01, rtol=1e-4)
    assert model.scale_[1] < 2e-5


def test_the_encoder_does_not_magnify_rounding():
    assert TableEncoder(rescale=True).fit([[0.1 + 0.2], [0.3]]).scale_ == 1


@pytest.mark.parametrize("transformer", [ZScoreScaler(), TableEncoder()])
def test_integer_labels_in_a_column_transformer(transformer, rng):
    X = pd.DataFrame(rng.normal(size=(10, 3)))
    ours, theirs = (
        ColumnTransformer([("s", step, [1, 2])]).set_output(transform="pandas").fit_transform(X)
        for step in (transformer, StandardScaler())
    )
    assert list(ours) == list(theirs)


@pytest.fixture
def sales(rng):
    sizes = pd.Categorical(rng.choice(["S", "L", "L"], 70), ["S", "M", "L"], ordered=True)
    days = pd.Series(pd.date_range("2024-01-01", periods=70)).where(np.arange(70) != 3)
    prices = np.where(np.arange(70) < 30, np.nan, 1e9 + rng.normal(size=70))
    return pd.DataFrame({"size": sizes, "day": days, "price": prices})


def test_the_encoder_gives_the_calendar_of_a_date(sales):
    encoded = TableEncoder().set_output(transform="pandas").fit_transform(sales)
    assert list(encoded) == [
        *["size=L", "size=S", "day", "day missing", "price", "price missing"],
        *(f"day weekday={day}" for day in range(7)),
        *["day month=1", "day month=2", "day month=3", "day day of year"],
    ]
    assert_array_equal(encoded["day weekday=5"], sales["day"].dt.day_of_week == 5)
    assert_array_equal(encoded["size=S"], sales["size"] == "S")


def test_the_encoder_is_the_same_in_blocks_and_at_any_scale_of_weights(sales, rng):
    weights = rng.integers(0, 4, 70)
    expected = TableEncoder(rescale=True).fit(sales, None, weights).transform(sales)
    blocks = dd.from_pandas(sales, 5)
    model = pyml.distributed.fit(TableEncoder(rescale=True), blocks, None, 1e-7 * weights)
    assert_allclose(model.transform(sales[["price", "day", "size"]]), expected, rtol=1e-6)


def test_the_encoder_forgets_the_levels_that_it_drops():
    encoder = TableEncoder(max_categories=1).fit([["common"], ["common"], ["secret"]])
    assert encoder.categories_ == {0: ["common"]}
    assert b"secret" not in pickle.dumps(encoder)


def mixed_table():
    days = pd.to_datetime(["2024-03-01 09:30", None, "2024-07-02 17:00", "2024-03-01 09:30"])
    return pd.DataFrame(
        {
            "colour": ["blue", "red", None, "red"],
            "size": [1.0, np.nan, 4.0, 7.0],
            "sold": days.tz_localize("Europe/Paris"),
            "wait": pd.to_timedelta([1, 2, None, 4], unit="s"),
        }
    )


def test_drop_leaves_out_the_commonest_level_and_flags_gaps():
    encoder = pyml.TableEncoder(drop="first").fit(mixed_table()[["colour"]])
    assert encoder.get_feature_names_out().tolist() == ["colour=blue", "colour missing"]
    assert encoder.reference_levels_ == {"colour": "red"}
    assert encoder.categories_ == {0: ["red", "blue"]}
    encoded = encoder.transform({"colour": ["red", "blue", None, "green"]})
    assert encoded.tolist() == [[0, 0], [1, 0], [0, 1], [0, 0]]
    with pytest.raises(ValueError, match="drop must be one of"):
        pyml.TableEncoder(drop="last").fit([["a"]])


@pytest.mark.parametrize("drop", [None, "first"])
def test_inverse_transform_restores_the_table(drop):
    table = mixed_table()
    encoder = pyml.TableEncoder(drop=drop, rescale=True).fit(table)
    restored = pd.DataFrame(encoder.inverse_transform(encoder.transform(table)), columns=[*table])
    pd.testing.assert_frame_equal(restored.astype(table.dtypes), table)
    with pytest.raises(ValueError, match="X has 2 columns, but transform gives"):
        encoder.inverse_transform([[0, 1]])


def test_inverse_transform_keeps_sparse_numbers_sparse():
    X = sparse.csr_array([[0, np.nan], [2, 0], [0, 6]])
    encoder = pyml.TableEncoder(rescale=True).fit(X)
    np.testing.assert_allclose(
        encoder.inverse_transform(encoder.transform(X)).toarray(), X.toarray()
    )
