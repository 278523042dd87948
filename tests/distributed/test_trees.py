"""Where the sample for the bins holds every row, trees on blocks are those grown in memory."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import pyml
from pyml.tree import XGBoostLossFunction
from tests.distributed.support import (
    N_ROWS,
    assert_close,
    awkward_weights,
    blocked,
    both_fits,
    classification,
    regression,
)

HISTORY = "train_loss_history_ validation_loss_history_ n_estimators_ feature_importances_"

classifier = partial(pyml.RereXGboost, learning_rate=0.1)
regressor = partial(pyml.RereXGboostRegressor, learning_rate=0.1)


class Squared(XGBoostLossFunction):
    def compute_loss(self, predictions, targets):
        return (predictions - targets) ** 2 / 2

    def compute_gradient(self, predictions, targets):
        return predictions - targets

    def compute_hessian(self, predictions, targets):
        return np.ones_like(predictions)


def assert_same_trees(first, second):
    assert first._state.trees.nodes.tobytes() == second._state.trees.nodes.tobytes()


def with_gaps(X, y):
    X[::7, 0] = X[-1, 1] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("model", "data", "weights"),
    [
        (classifier(4), classification(2), None),
        (classifier(3, class_weight="balanced"), classification(), awkward_weights()),
        (classifier(9, learning_rate=1, early_stopping_rounds=1), classification(2), None),
        (regressor(3, subsample=0.5, colsample_bytree=0.6), regression(), None),
        (regressor(1, max_depth=14), regression(), None),
        (regressor(2, monotone_constraints={0: 1}), regression(), None),
        (regressor(2, loss=Squared()), regression(), awkward_weights()),
    ],
    ids=["binary", "softmax", "stopping", "sampled", "deep", "monotone", "custom"],
)
def test_boosting_on_two_shards(cluster, model, data, weights):
    fits = both_fits(model, *with_gaps(*data), weights, n_shards=2)
    assert_same_trees(*fits)
    assert_close(*fits, HISTORY, 1e-6)


def test_boosting_with_an_eval_set(scheduler):
    X, y = classification()
    fits = both_fits(classifier(2), X, y, eval_set=(X[::5] + 0.1, y[::5]), n_shards=2)
    assert_same_trees(*fits)
    assert_close(*fits, HISTORY, 1e-6)


@pytest.mark.parametrize(
    "options", [{"loss": "huber"}, {"loss": "quantile", "quantile": [0.1, 0.7]}]
)
def test_leaf_quantiles_are_exact_across_shards(cluster, options):
    X, y = regression()
    fits = both_fits(regressor(2, max_depth=3, **options), X, y, awkward_weights(), n_shards=2)
    np.testing.assert_allclose(*(fit.predict(X) for fit in fits), atol=1e-12)


def test_exposure_a_metric_a_callback_and_a_continued_fit(cluster):
    X, y = regression()
    y, exposure = np.abs(y), np.linspace(0.5, 2, N_ROWS)
    model = regressor(9, loss="poisson", eval_metric="mae", early_stopping_rounds=5, max_depth=2)
    options = {"exposure": exposure, "callback": lambda done: done.n_rounds in (2, 3)}
    local = clone(model).set_params(warm_start=True)
    spread = clone(local)
    for _ in range(2):
        local.fit(X, y, **options)
        pyml.distributed.fit(spread, blocked(X), y, n_shards=2, **options)
    assert spread.n_estimators_ == 3
    assert_same_trees(local, spread)
    assert_close(local, spread, "validation_metric_history_", 1e-12)


def test_an_error_on_a_shard_reaches_the_caller(cluster):
    X, y = regression()
    model = regressor(9, learning_rate=1e30)
    with pytest.raises(ValueError, match="lower learning_rate"):
        pyml.distributed.fit(model, blocked(X), y, n_shards=2)


def table():
    """Some levels and all the gaps lie in one partition."""
    X, y = regression()
    town = np.array(["Ayr", "Bath", "Cork", "Derry"])[np.arange(N_ROWS) * 4 // N_ROWS]
    town[-1] = "Ely"
    frame = pd.DataFrame({"size": X[:, 0], "town": town, "kind": pd.Categorical(y // 3)})
    frame.loc[:9, "town"] = None
    return frame.assign(y=y)


def test_frames_with_text(cluster):
    frame, model = table(), regressor(3)
    lazy, X = dd.from_pandas(frame, 4), frame.drop(columns="y")
    fitted = pyml.distributed.fit(clone(model), lazy.drop(columns="y"), lazy["y"])
    in_memory = clone(model).fit(X, frame["y"])
    assert_same_trees(fitted, in_memory)
    assert fitted.feature_names_in_.tolist() == ["size", "town", "kind"]
    sampled = pyml.distributed.fit(clone(model), lazy.drop(columns="y"), lazy["y"], sample_size=50)
    assert sampled.categories_ == fitted.categories_ == in_memory.categories_


@pytest.mark.parametrize("edges", [None, [-1, 1]], ids=["numbers", "classes"])
def test_chosen_settings_and_derived_features(cluster, edges, rng):
    levels = rng.integers(0, 100, N_ROWS)
    X = pd.DataFrame({"size": rng.normal(size=N_ROWS), "shop": [f"s{i}" for i in levels]})
    y = X["size"].to_numpy() + rng.normal(size=100)[levels] + rng.normal(size=N_ROWS) / 2
    y = y if edges is None else np.digitize(y, edges)
    model = (pyml.RereXGboost if edges else pyml.RereXGboostRegressor)(3, max_depth=2)
    spread = pyml.distributed.fit(clone(model), dd.from_pandas(X, 3), y, n_shards=2)
    assert spread.derived_features_ == model.fit(X, y).derived_features_ != []
    np.testing.assert_allclose(spread.explain(X), model.explain(X), atol=1e-9)


def test_bins_from_a_sample_match_the_quality():
    model = regressor(30)
    X, y = regression(12_000)
    weights = np.resize([1.0, 2.0, 0.0], 6000)
    fits = both_fits(model, X[::2], y[::2], weights, (1000, 5000), sample_size=1000)
    assert fits[0].score(X[1::2], y[1::2]) == pytest.approx(
        fits[1].score(X[1::2], y[1::2]), abs=0.01
    )


@pytest.mark.parametrize("rare", [1000, np.nan])
def test_a_rare_value_that_the_sample_misses_gets_a_bin(rare):
    X, y = np.zeros((N_ROWS, 2)), np.zeros(N_ROWS)
    X[[501, 502], 1], y[[501, 502]] = rare, 1
    model = regressor(20, learning_rate=1)
    assert pyml.distributed.fit(model, blocked(X), y, sample_size=10).score(X, y) > 0.99


def test_rows_that_change_between_passes_are_refused():
    rows = np.column_stack(regression())
    shuffled = blocked(rows).map_blocks(lambda block: np.random.default_rng().permutation(block))
    with pytest.raises(ValueError, match="differ from one pass to the next"):
        pyml.distributed.fit(regressor(2), shuffled[:, :-1], shuffled[:, -1])


def test_sparse_blocks_are_refused():
    X, y = regression()
    with pytest.raises(ValueError, match="sparse blocks"):
        pyml.distributed.fit(regressor(1), blocked(X).map_blocks(sparse.csr_array), y)


@pytest.mark.parametrize("weights", [None, awkward_weights()], ids=["plain", "weighted"])
def test_the_table_encoder(weights):
    frame = table().assign(y=lambda frame: frame["y"].where(frame.index >= 300) + 1e8)
    lazy, model = dd.from_pandas(frame, 4), pyml.TableEncoder(max_categories=3, rescale=True)
    fitted, in_memory = (
        pyml.distributed.fit(clone(model), lazy, None, weights),
        model.fit(frame, None, weights),
    )
    encoded = pyml.distributed.transform(fitted, lazy).compute()
    assert encoded.columns.tolist() == in_memory.get_feature_names_out().tolist()
    np.testing.assert_allclose(encoded, in_memory.transform(frame), 1e-7)
