"""Seeded properties: what must not change a model's answers, on tables of random shape."""

import datetime
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import pyml
from tests.contract.members import MEMBERS, respond

TABLE_READERS = [member for member in MEMBERS if member.takes_nan]


@pytest.fixture(params=range(int(os.environ.get("PYML_TRIALS", "2"))))
def rng(request):
    return np.random.default_rng(request.param)


def numbers(member, rng):
    """Small whole numbers, which every numeric type holds exactly."""
    X = rng.integers(0, 100, (rng.integers(120, 300), rng.integers(3, 8))).astype(float)
    y = (X - 50) @ rng.normal(size=X.shape[1]) / 30 + 2 * rng.normal(size=len(X))
    y = np.digitize(y, np.quantile(y, [0.3, 0.7])) if is_classifier(member.prototype) else y
    return pd.DataFrame(X, columns=[f"c{j}" for j in range(X.shape[1])]), y


def mixed(member, rng):
    X, y = numbers(member, rng)
    days = rng.integers(0, 900, len(X)).tolist()
    return X.assign(
        c0=X["c0"].mask(X["c1"] > 90),
        town=np.take(["Oslo", "Lima", "Pune"], (y > np.median(y)) + rng.integers(0, 2, len(X))),
        day=pd.to_datetime([datetime.date(2021, 1, 1) + datetime.timedelta(n) for n in days]),
    ), y


CONTAINERS = {
    "polars": pl.from_pandas,
    "Arrow table": pa.Table.from_pandas,
    "Arrow batch": pa.RecordBatch.from_pandas,
    "nullable": lambda X: X.convert_dtypes(),
    "Arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda X: X.astype(object),
    "dict": lambda X: X.to_dict("list"),
    "records": lambda X: X.to_dict("records"),
}
DTYPES = ["float32", "uint8", "int64", "Int16", "Sparse[float64]"]


def test_container_and_dtype_at_predict(member, rng):
    X, y = numbers(member, rng)
    model = member.new().fit(X, y)
    expected = respond(model, X)
    forms = {name: form(X) for name, form in CONTAINERS.items()}
    for name, form in (forms | {dtype: X.astype(dtype) for dtype in DTYPES}).items():
        tolerance = 1e-5 if name == "float32" else 1e-10  # the output may be float32 too
        assert_allclose(respond(model, form), expected, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("member", TABLE_READERS, ids=str)
def test_text_gaps_and_dates_mean_the_same_in_any_container(member, rng):
    X, y = mixed(member, rng)
    forms = {name: form(X) for name, form in CONTAINERS.items()} | {
        "seconds": X.astype({"day": "datetime64[s]"}),
        "date objects": X.assign(day=X["day"].dt.date),
        "category": X.astype({"town": "category"}),
    }
    model = member.new().fit(X, y)
    expected = respond(model, X)
    for name, form in (forms | {"ISO text": X.astype({"day": str})}).items():
        assert_array_equal(respond(model, form), expected, err_msg=name)
    for name in rng.choice(list(forms), 3, replace=False):
        assert_array_equal(member.output(forms[name], y, at=X), expected, err_msg=name)


def test_batch_size(member, rng):
    X, y = (mixed if member.takes_nan else numbers)(member, rng)
    model = member.new().fit(X, y)
    whole = respond(model, X)
    for size in 1, 2, rng.integers(3, 100):
        rows = rng.choice(len(X), size)
        assert_array_equal(respond(model, X.iloc[rows]), whole[rows])
    assert_array_equal(respond(model, X.iloc[7].to_dict()), whole[7:8])
    if not member.is_map:  # past the length at which a frame is read column by column
        rows = rng.choice(len(X), 20_001)
        assert_array_equal(respond(model, X.iloc[rows]), whole[rows])


def test_column_order_at_predict(member, rng):
    X, y = (mixed if member.takes_nan else numbers)(member, rng)
    model = member.new().fit(X, y)
    shuffled = X.assign(extra="unused")
    shuffled = shuffled[rng.permutation(shuffled.columns)]
    for name, form in CONTAINERS.items():
        assert_allclose(respond(model, form(shuffled)), respond(model, X), 1e-10, 1e-10, True, name)
        with pytest.raises(ValueError, match="missing: 'c1'"):
            respond(model, form(shuffled.drop(columns="c1")))


@pytest.mark.parametrize("member", [m for m in MEMBERS if hasattr(m.prototype, "lambda1")], ids=str)
def test_column_order_in_a_linear_fit(member, rng):
    X, y = numbers(member, rng)
    shuffled = X[rng.permutation(X.columns)]
    assert_allclose(member.output(shuffled, y, at=X), member.output(X, y), atol=1e-5)


def test_scale_of_the_weights(member, rng):
    X, y = (mixed if member.takes_nan else numbers)(member, rng)
    weights = rng.lognormal(size=len(X)) * (rng.random(len(X)) > 0.1)
    expected = member.output(X, y, weights)
    for scaled in weights / weights.sum(), weights * 10 ** rng.uniform(3, 30):
        assert_allclose(member.output(X, y, scaled), expected, atol=member.tolerance)
    equal = np.full(len(X), 10 ** rng.uniform(-9, 9))
    assert_allclose(member.output(X, y, equal), member.output(X, y), atol=member.tolerance)


def test_scale_of_the_weights_in_a_score(member, rng):
    if not hasattr(member.prototype, "score"):
        pytest.skip("it has no score")
    X, y = numbers(member, rng)
    model, weights = member.new().fit(X, y), rng.lognormal(size=len(X))
    scores = [model.score(X, y, sample_weight=factor * weights) for factor in (1, 1e-7)]
    assert scores[0] == pytest.approx(scores[1])


def test_scale_of_the_weights_across_batches(member, rng):
    if not hasattr(member.prototype, "partial_fit"):
        pytest.skip("it does not learn online")
    X, y = numbers(member, rng)
    weights, outputs = rng.lognormal(size=len(X)) * np.where(np.arange(len(X)) < 60, 1, 9), []
    for factor in 1, 1e-6:
        model = member.new()
        for rows in slice(60), slice(60, None):
            model.partial_fit(X[rows], y[rows], sample_weight=factor * weights[rows])
        outputs.append(respond(model, X))
    assert_allclose(*outputs, atol=member.tolerance)


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereLinearRegression(),
        pyml.RereLinearRegression(solver="lbfgs"),
        pyml.RereLogisticRegression(),
        pyml.RereLinearSVM(lambda2=0),
    ],
    ids=str,
)
def test_mixing_the_columns_of_an_unpenalised_linear_model(model, rng):
    member = type(MEMBERS[0])(model)
    X, y = numbers(member, rng)
    width = X.shape[1]
    left, right = (np.linalg.qr(rng.normal(size=(width, width)))[0] for _ in range(2))
    mixing = left * np.logspace(0, 5, width) @ right * 10 ** rng.uniform(-6, 6, width)
    mixed_model = clone(model).fit(X.to_numpy() @ mixing, y)
    assert mixed_model.converged_
    assert_allclose(respond(mixed_model, X.to_numpy() @ mixing), member.output(X, y), atol=1e-4)
