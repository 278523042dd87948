"""Logistic regression and the SVM on blocks reach the optimum that they reach in memory."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

import pyml
from pyml.distributed._blocks import DaskBlocks
from tests.distributed.support import (
    assert_close,
    awkward_weights,
    blocked,
    both_fits,
    classification,
)


class LogLoss:
    def value(self, y, scores):
        return np.logaddexp(0, scores) - y * scores

    def gradient(self, y, scores):
        return expit(scores) - y


def assert_same_optimum(first, second):
    assert first.converged_
    assert first.classes_.tolist() == second.classes_.tolist()
    assert_close(first, second, "loss_", 1e-9)
    assert_close(first, second, "coef_", 1e-4)
    assert first.intercept_ == pytest.approx(second.intercept_, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "n_classes", "weights"),
    [
        (pyml.RereLogisticRegression(), 2, None),
        (pyml.RereLogisticRegression(0, 0.01, class_weight="balanced"), 3, awkward_weights()),
        (pyml.RereLogisticRegression(0.02), 2, None),
        (pyml.RereLinearSVM(), 3, awkward_weights()),
    ],
)
def test_on_the_cluster(cluster, model, n_classes, weights):
    assert_same_optimum(*both_fits(model, *classification(n_classes), weights))


@pytest.mark.parametrize(
    "model",
    [
        pyml.RereLogisticRegression(0.01, 0.01, fit_intercept=False),
        pyml.RereLogisticRegression(class_weight={"maybe": 0, "yes": 3}, lambda2=0.01),
        pyml.RereLogisticRegression(0, 0.1, solver="gd"),
        pyml.RereLogisticRegression(0, 0.01, loss=LogLoss()),
        pyml.RereLinearSVM(lambda1=0.01),
    ],
    ids=["elastic net", "class weights", "descent", "own loss", "SVM"],
)
def test_options(model):
    assert_same_optimum(*both_fits(model, *classification()))


@pytest.mark.parametrize("lambda1", [0, 0.005])
@pytest.mark.parametrize("n_columns", [20, 2100])
def test_sparse_blocks(lambda1, n_columns):
    X, y = classification(2, n_columns=n_columns)
    X[X < 3] = 0
    X[:, 0] += 1e6
    model = pyml.RereLogisticRegression(lambda1, 0.5, tol=1e-8)
    fitted = pyml.distributed.fit(clone(model), blocked(X).map_blocks(sparse.csr_array), y)
    assert_same_optimum(fitted, model.fit(X, y))


def test_large_offsets():
    d = np.linspace(-1, 1, 200)
    y = (d > 0) ^ (np.arange(200) % 10 == 0)
    model, in_memory = both_fits(
        pyml.RereLogisticRegression(), 1.7e9 + 1e6 * d[:, None], y, None, (50,) * 4
    )
    assert_same_optimum(model, in_memory)
    assert model.score(1.7e9 + 1e6 * d[:, None], y) == pytest.approx(0.9)


def test_many_rows_take_few_rounds(monkeypatch):
    """The start and the Hessians come from samples, which must find a rare column's rows."""
    X, y = classification(2, n_rows=120_000, n_columns=8)
    X[:, 0] = np.arange(len(X)) % 3000 == 0
    rounds = []
    named = DaskBlocks.named
    monkeypatch.setattr(DaskBlocks, "named", lambda self: rounds.append(self.label) or named(self))
    assert_same_optimum(*both_fits(pyml.RereLogisticRegression(0, 1e-4), X, y, None, (15_000,) * 8))
    assert 3 < len(rounds) <= 16


def test_summary_and_later_batches():
    X, y = classification()
    on_blocks, in_memory = both_fits(pyml.RereLogisticRegression(tol=1e-10), X, y)
    assert_close(on_blocks.summary(), in_memory.summary(), "std_error", 1e-7)
    assert_same_optimum(
        on_blocks.partial_fit(X[::9], y[::9]), in_memory.partial_fit(X[::9], y[::9])
    )


def test_separation_is_named():
    X = blocked(np.arange(8.0)[:, None], (4, 4))
    with pytest.warns(UserWarning, match="separation"):
        assert pyml.distributed.fit(pyml.RereLogisticRegression(0, 0), X, X[:, 0] > 3).separable_


def test_one_class_is_refused():
    X, y = classification()
    with pytest.raises(ValueError, match="only one class"):
        pyml.distributed.fit(pyml.RereLinearSVM(), blocked(X), y, y == "no")
