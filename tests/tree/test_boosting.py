from functools import partial

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from pyml import RereXGboost, RereXGboostRegressor, XGBoostLossFunction, ZScoreScaler
from tests.support import peak_bytes

plain = partial(RereXGboostRegressor, learning_rate=0.1)


@pytest.fixture
def data(rng):
    X = rng.integers(0, 12, (3000, 5)).astype(float)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 40 + rng.normal(size=3000)


class XGBoostSoftmax(XGBoostLossFunction):
    def compute_loss(self, predictions, targets):
        return -special.log_softmax(predictions, axis=1) * targets

    def compute_gradient(self, predictions, targets):
        return special.softmax(predictions, axis=1) - targets

    def compute_hessian(self, predictions, targets):
        shares = special.softmax(predictions, axis=1)
        return 2 * shares * (1 - shares)


@pytest.mark.kernel
@pytest.mark.parametrize("task", ["squared", "logistic", "softmax"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reg_alpha": 2, "reg_lambda": 5, "gamma": 0.7},
        {"max_depth": 9},
        {"monotone_constraints": (0, 1, -1, 0, 0)},
    ],
    ids=str,
)
def test_agrees_with_xgboost(task, options, data, rng):
    if task == "softmax" and "monotone_constraints" in options:
        pytest.skip("not defined for more than two classes")
    X, y = data
    X[rng.random(len(X)) < 0.1, 0] = np.nan
    weights = rng.uniform(0.5, 2, len(y))
    weights /= weights.mean()
    shared = {
        "n_estimators": 8,
        "learning_rate": 0.3,
        "max_depth": 4,
        "min_child_weight": 3,
    } | options
    if task == "squared":
        ours, peer = RereXGboostRegressor(**shared), xgboost.XGBRegressor(**shared)
    else:
        y = np.digitize(y, [0, 1] if task == "softmax" else [1])
        loss = XGBoostSoftmax() if task == "softmax" else "auto"
        ours, peer = RereXGboost(**shared, loss=loss), xgboost.XGBClassifier(**shared)
    ours.fit(X, y, weights)
    margin = np.tile(ours.initial_predictions_, (len(y), 1)).squeeze()
    peer.set_params(gamma=2 * ours.gamma).fit(X, y, sample_weight=weights, base_margin=margin)
    raw = getattr(ours, "decision_function", ours.predict)(X)
    assert_allclose(raw, peer.predict(X, output_margin=True, base_margin=margin), atol=2e-4)


@pytest.mark.kernel
def test_deep_trees_on_many_bins_do_not_depend_on_threads(rng):
    X = rng.normal(size=(1500, 150))
    y = X[:, 0] * X[:, 1] + X[:, 2]
    serial, threaded = (plain(3, max_depth=12, subsample=0.8, n_jobs=n).fit(X, y) for n in (1, 2))
    assert serial.trees_[0].depth == 12
    assert_array_equal(serial.predict(X), threaded.predict(X))
    assert serial.train_loss_history_[-1] == pytest.approx(
        np.mean((serial.predict(X) - y) ** 2) / 2, rel=1e-5
    )


def test_sampled_trees_take_their_leaf_values_from_all_rows(data):
    X, y = data
    model = RereXGboostRegressor(1, learning_rate=1, reg_lambda=0, subsample=0.3, max_depth=3).fit(
        X, y
    )
    predictions = model.predict(X)
    assert_allclose(pd.Series(y).groupby(predictions).transform("mean"), predictions, atol=1e-5)
    assert model.trees_[0].weight[0] == len(y)
    assert not np.array_equal(model.set_params(random_state=1).fit(X, y).predict(X), predictions)


def test_column_sampling(data):
    trees = plain(20, colsample_bytree=0.4).fit(*data).trees_
    used = [frozenset(tree.feature[~tree.is_leaf]) for tree in trees]
    assert max(map(len, used)) == 2
    assert len(frozenset.union(*used)) == 5


@pytest.mark.parametrize("ridge", [0, 1])
def test_a_rare_class_at_full_rate(ridge, rng):
    X, y = rng.normal(size=(1000, 3)), np.append(rng.integers(0, 2, 995), [2] * 5)
    model = RereXGboost(20, learning_rate=1, reg_lambda=ridge).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < special.entr(np.bincount(y) / 1000).sum()


def test_early_stopping_cuts_at_the_best_round(data):
    X, y = data[0], data[1] > 1
    model = RereXGboost(500, learning_rate=0.3, early_stopping_rounds=5)
    result = model.fit(X[:2000], y[:2000], eval_set=(X[2000:], y[2000:])).result_
    history = result.validation_loss_history
    assert len(result.trees) == model.n_estimators_ == history.argmin() + 1 == len(history) - 5
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) == pytest.approx(
        history.min(), rel=1e-5
    )
    assert log_loss(y[:2000], model.predict_proba(X[:2000])) == pytest.approx(result.loss, rel=1e-5)


def test_early_stopping_in_a_search(data):
    pipeline = make_pipeline(ZScoreScaler(), plain(500, early_stopping_rounds=3))
    best = (
        GridSearchCV(pipeline, {"rerexgboostregressor__max_depth": [1, 4]}, cv=2)
        .fit(*data)
        .best_estimator_[-1]
    )
    assert 5 < best.n_estimators_ < 500
    assert best.trees_[0].weight[0] == 2700


def test_monotone_constraints_hold_off_the_data(data, rng):
    X, y = data
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = plain(100, monotone_constraints={"a": -1}, subsample=0.5).fit(frame, y)
    grid = rng.uniform(0, 12, (50, 1, 5)).repeat(30, axis=1)
    grid[:, :, 0] = np.linspace(-1, 13, 30)
    steps = np.diff(model.predict(grid.reshape(-1, 5)).reshape(50, 30))
    assert steps.max() <= 0 > steps.min()


def test_a_noise_column_with_many_levels_costs_little(data, rng):
    X, y = data
    noisy = np.column_stack([X, rng.integers(0, 250, len(y)), np.arange(len(y))])
    clean = plain(40).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    model = plain(40, categorical_features=[5, 6]).fit(noisy[:2000], y[:2000])
    assert model.score(noisy[2000:], y[2000:]) > clean - 0.02


@pytest.mark.parametrize("loss", ["squared_error", "quantile", "huber", "poisson"])
def test_only_the_ratios_of_weights_matter(loss, data, rng):
    X, y, weights = data[0], np.abs(data[1]), rng.integers(0, 4, 3000)
    first, *others = (
        plain(5, loss=loss, subsample=0.8).fit(
            X, y, factor * weights, eval_set=(X[::3], y[::3], weights[::3] / factor)
        )
        for factor in (1, 1 / 3000, 7e40)
    )
    for other in others:
        assert_array_equal(other.predict(X), first.predict(X))
        assert_array_equal(other.validation_loss_history_, first.validation_loss_history_)


def test_equal_rows_are_sampled_apart(rng):
    X = np.arange(40_000)[:, None] % 2
    model = plain(100, subsample=0.35).fit(X, 10 * X[:, 0] + rng.normal(size=len(X)))
    assert_allclose(model.predict([[0], [1]]), [0, 10], atol=0.03)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "gamma"])
def test_monotone_constraints_hold_along_an_ordered_category(loss, rng):
    levels, ranks = ["low", "mid", "high", "top"], rng.integers(0, 4, 600)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, levels, ordered=True)})
    X["other"] = rng.normal(size=600)
    y = np.array([1, 6, 3, 9])[ranks] + rng.exponential(size=600)
    model = plain(30, loss=loss, monotone_constraints={"grade": 1}).fit(X, y)
    by_level = [model.predict(X.assign(grade=level)) for level in levels]
    assert np.diff(by_level, axis=0).min() >= 0
    assert np.mean(by_level[3] - by_level[0]) > 4


def test_limits_on_leaves(data):
    trees = plain(3, max_leaves=90, min_samples_leaf=15).fit(*data).trees_
    assert [tree.is_leaf.sum() for tree in trees] == [90] * 3
    assert min(tree.weight.min() for tree in trees) >= 15


def test_columns_of_different_interaction_groups_only_add_up(data):
    X, y = data
    model = plain(10, interaction_constraints=[[0, 1]]).fit(X, y)
    mixed = np.column_stack([X[:, :2], X[::-1, 2:]])
    sums = [model.predict(rows) + model.predict(rows[::-1]) for rows in (X, mixed)]
    assert_allclose(*sums, atol=1e-12)
    assert model.feature_importances_[2] > 0.05


def test_importances_and_dump():
    frame = pd.DataFrame({"size": [1, 2, 3, 4] * 2, "kind": list("aaaabbbb"), "same": 0})
    model = RereXGboostRegressor(1, learning_rate=1, reg_lambda=0).fit(
        frame, [0, 0, 2, 2, 4, 4, 6, 6]
    )
    assert_allclose(model.feature_importances_, [0.2, 0.8, 0])
    assert str(model.trees_[0]).splitlines()[:3] == [
        "kind in ['b'] or missing?  [weight 8]",
        "  yes: size <= 2.5 or missing?  [weight 4]",
        "    yes: 1  [weight 2]",
    ]


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_bins": 256},
        {"subsample": 0},
        {"loss": "hinge"},
        {"monotone_constraints": {9: 1}},
        {"categorical_features": ["z"]},
        {"random_state": "x"},
        {"max_leaves": 1},
        {"interaction_constraints": [0, 1]},
        {"interaction_constraints": [["z"]]},
        {"eval_metric": "auc"},
        {"quantile": [0.5, 0.5], "loss": "quantile"},
        {"power": 3, "loss": "tweedie"},
        {"cv": 1},
        # These would have no effect.
        {"quantile": 0.95},
        {"huber_delta": 1},
        {"power": 1.5, "loss": "poisson"},
        {"validation_fraction": 0.2, "n_estimators": 1, "learning_rate": 1},
        {"cv": 3, "n_estimators": 1, "learning_rate": 1},
        {"eval_metric": "mae", "n_estimators": 1, "learning_rate": 1},
    ],
    ids=str,
)
def test_bad_parameters_are_named(parameters, data):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        RereXGboostRegressor(**parameters).fit(*data)


@pytest.mark.parametrize(("shape", "n_classes"), [((150_000, 60), 2), ((16_000, 784), 4)])
def test_extra_memory(shape, n_classes, rng):
    X, y = rng.random(shape, np.float32), rng.integers(0, n_classes, shape[0])
    assert (
        peak_bytes(lambda: RereXGboost(1, learning_rate=0.1, n_jobs=2).fit(X, y))
        < X.nbytes + 4 * 8 * len(y) * n_classes
    )
