"""Where the sample for the bins holds every row, trees on blocks are those grown in memory."""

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


class Squared(XGBoostLossFunction):
    def compute_loss(self, predictions, targets):
        return (predictions - targets) ** 2 / 2

    def compute_gradient(self, predictions, targets):
        return predictions - targets

    def compute_hessian(self, predictions, targets):
        return np.ones_like(predictions)


def assert_same_trees(first, second):
    assert first._compiled_.trees.nodes.tobytes() == second._compiled_.trees.nodes.tobytes()


def with_gaps(X, y):
    X[::7, 0] = X[-1, 1] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("model", "data", "weights"),
    [
        (pyml.RereXGboost(4), classification(2), None),
        (pyml.RereXGboost(3, class_weight="balanced"), classification(), awkward_weights()),
        (pyml.RereXGboost(9, learning_rate=1, early_stopping_rounds=1), classification(2), None),
        (pyml.RereXGboostRegressor(3, subsample=0.5, colsample_bytree=0.6), regression(), None),
        (pyml.RereXGboostRegressor(1, max_depth=14, loss="huber"), regression(), None),
        (pyml.RereXGboostRegressor(2, monotone_constraints={0: 1}), regression(), None),
        (pyml.RereXGboostRegressor(2, loss=Squared()), regression(), awkward_weights()),
    ],
    ids=["binary", "softmax", "stopping", "sampled", "deep", "monotone", "custom"],
)
def test_boosting_on_two_shards(cluster, model, data, weights):
    fits = both_fits(model, *with_gaps(*data), weights, n_shards=2)
    assert_same_trees(*fits)
    assert_close(*fits, HISTORY, 1e-6)


def test_boosting_with_an_eval_set(scheduler):
    X, y = classification()
    fits = both_fits(pyml.RereXGboost(2), X, y, eval_set=(X[::5] + 0.1, y[::5]), n_shards=2)
    assert_same_trees(*fits)
    assert_close(*fits, HISTORY, 1e-6)


def test_the_quantile_loss_keeps_to_one_shard(cluster):
    model = pyml.RereXGboostRegressor(3, loss="quantile")
    assert_same_trees(*both_fits(model, *regression()))
    with pytest.raises(ValueError, match="loss='quantile'"):
        both_fits(model, *regression(), n_shards=2)


def test_an_error_on_a_shard_reaches_the_caller(cluster):
    X, y = regression()
    model = pyml.RereXGboostRegressor(9, learning_rate=1e30)
    with pytest.raises(ValueError, match="lower learning_rate"):
        pyml.distributed.fit(model, blocked(X), y, n_shards=2)


@pytest.mark.parametrize(
    ("model", "data", "weights", "outputs"),
    [
        (pyml.RereRandomForest(9), classification(), awkward_weights(), "oob_decision_function_"),
        (pyml.RereRandomForestRegressor(9), regression(), None, "oob_prediction_"),
    ],
)
def test_forests(scheduler, model, data, weights, outputs):
    fits = both_fits(model, *with_gaps(*data), weights)
    assert_same_trees(*fits)
    assert_close(*fits, f"oob_score_ impurity_decrease_ _in_bag_ _target_checksum_ {outputs}", 0)


def table():
    """Some levels and all the gaps lie in one partition."""
    X, y = regression()
    town = np.array(["Ayr", "Bath", "Cork", "Derry"])[np.arange(N_ROWS) * 4 // N_ROWS]
    town[-1] = "Ely"
    frame = pd.DataFrame({"size": X[:, 0], "town": town, "kind": pd.Categorical(y // 3)})
    frame.loc[:9, "town"] = None
    return frame.assign(y=y)


@pytest.mark.parametrize("model", [pyml.RereXGboostRegressor(3), pyml.RereRandomForestRegressor(3)])
def test_frames_with_text(cluster, model):
    frame = table()
    lazy, X = dd.from_pandas(frame, 4), frame.drop(columns="y")
    fitted = pyml.distributed.fit(clone(model), lazy.drop(columns="y"), lazy["y"])
    in_memory = clone(model).fit(X, frame["y"])
    assert_same_trees(fitted, in_memory)
    assert fitted.feature_names_in_.tolist() == ["size", "town", "kind"]
    sampled = pyml.distributed.fit(clone(model), lazy.drop(columns="y"), lazy["y"], sample_size=50)
    assert sampled.categories_ == fitted.categories_ == in_memory.categories_


@pytest.mark.parametrize(
    "model", [pyml.RereXGboostRegressor(30), pyml.RereRandomForestRegressor(9)]
)
def test_bins_from_a_sample_match_the_quality(model):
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
    model = pyml.RereXGboostRegressor(20, learning_rate=1)
    assert pyml.distributed.fit(model, blocked(X), y, sample_size=10).score(X, y) > 0.99


def test_rows_that_change_between_passes_are_refused():
    rows = np.column_stack(regression())
    shuffled = blocked(rows).map_blocks(lambda block: np.random.default_rng().permutation(block))
    with pytest.raises(ValueError, match="differ from one pass to the next"):
        pyml.distributed.fit(pyml.RereXGboostRegressor(2), shuffled[:, :-1], shuffled[:, -1])


def test_sparse_blocks_are_refused():
    X, y = regression()
    with pytest.raises(ValueError, match="sparse blocks"):
        pyml.distributed.fit(
            pyml.RereXGboostRegressor(), blocked(X).map_blocks(sparse.csr_array), y
        )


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
