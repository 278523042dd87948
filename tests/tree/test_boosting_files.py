"""Boosters come back from their files whole, whatever their loss and outputs."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyml

FORMAT_1 = Path(__file__).parents[1] / "io" / "format-1"
PLAIN = {"n_estimators": 8, "learning_rate": 0.3}


@pytest.fixture
def reloaded(tmp_path):
    def reload(model, **options):
        pyml.save(model, tmp_path / "model.pyml", **options)
        return pyml.load(tmp_path / "model.pyml")

    return reload


@pytest.fixture
def data(rng):
    X = np.column_stack([rng.normal(size=(900, 2)), rng.integers(0, 300, 900)])
    return X, np.exp(X[:, 0] / 2 + X[:, 2] % 2 + rng.normal(0, 0.3, 900))


@pytest.mark.parametrize(
    "parameters",
    [
        PLAIN | {"loss": "quantile", "quantile": [0.9, 0.1, 0.5]},
        PLAIN | {"loss": "tweedie", "power": 1.2},
        PLAIN | {"max_leaves": 5, "interaction_constraints": [[0, 1], [2]], "eval_metric": "mae"},
        {},
    ],
    ids=["quantiles", "log link", "constraints", "default"],
)
def test_the_same_bits(parameters, data, reloaded):
    X, y = data
    model = pyml.RereXGboostRegressor(categorical_features=[2], **parameters)
    loaded = reloaded(model.fit(X, y, eval_set=(X[:99], y[:99])))
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict_raw(X, n_rounds=1), model.predict_raw(X, n_rounds=1))
    assert_array_equal(loaded.explain(X[:9]), model.explain(X[:9]))
    assert_array_equal(loaded.validation_metric_history_, model.validation_metric_history_)


def test_the_link_is_that_of_the_fit_not_of_the_parameters(data, reloaded):
    X, y = data
    model = pyml.RereXGboostRegressor(**PLAIN, loss="poisson").fit(X, y)
    loaded = reloaded(model.set_params(loss="squared_error"))
    assert_allclose(loaded.predict(X, exposure=np.full(900, 3)), 3 * np.exp(loaded.predict_raw(X)))


def test_several_targets_and_several_classes(data, reloaded):
    X, y = data
    model = pyml.RereXGboostRegressor(**PLAIN).fit(X, np.column_stack([y, X[:, 1]]))
    assert_array_equal(reloaded(model).predict(X), model.predict(X))
    model = pyml.RereXGboost().fit(X, np.array(["low", "mid", "high"])[np.digitize(y, [1, 2])])
    assert_array_equal(reloaded(model).predict_proba(X), model.predict_proba(X))
    assert_array_equal(reloaded(model).predict(X), model.predict(X))


def test_training_continues_from_a_file(data, reloaded):
    model = pyml.RereXGboostRegressor(**PLAIN, categorical_features=[2], warm_start=True)
    loaded = reloaded(model.fit(*data), include_data=True)
    continued = [each.set_params(n_estimators=14).fit(*data) for each in (model, loaded)]
    assert_array_equal(*(each.predict(data[0]) for each in continued))
    assert loaded.n_estimators_ == 14


@pytest.mark.parametrize("name", ["RereXGboost", "RereXGboostRegressor"])
def test_the_parameters_of_format_1_can_be_fitted_again(name, rng):
    model = pyml.load(FORMAT_1 / f"{name}.pyml")
    X = rng.normal(size=(300, model.n_features_in_))
    assert model.fit(X, X[:, 0] > 0).feature_importances_.argmax() == 0
