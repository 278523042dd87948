"""Classifiers that learn from batches."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyml import RereLinearSVM, RereLogisticRegression
from tests.linear.test_classifiers import problem
from tests.linear.test_interface import HalfSquare
from tests.linear.test_separation import flagged


def test_partial_fit_equals_fit_while_the_rows_are_kept(rng):
    X, y, weights = problem(rng, 200, 5, 3)
    model, weights = RereLogisticRegression(0.01), weights + 1
    for rows in np.split(np.arange(200), [1, 2, 50]):
        model.partial_fit(X[rows], y[rows], [0, 1, 2], weights[rows])
    assert_allclose(model.coef_, RereLogisticRegression(0.01).fit(X, y, weights).coef_)
    with pytest.raises(ValueError, match=r"y holds \[7\]"):
        model.partial_fit(X[:1], [7])
    with pytest.raises(ValueError, match="infinity, first in row 0"):
        model.partial_fit(X[:1] * np.inf, [0])


@pytest.mark.parametrize("kind", [RereLogisticRegression, RereLinearSVM])
@pytest.mark.parametrize("order", ["shuffled", "by class", "after fit"])
def test_long_streams_come_close_to_one_fit(kind, order, rng):
    X, y, _ = problem(rng, 120_000, 5, 3)
    X += 1e6
    rows = np.argsort(y, kind="stable") if order == "by class" else np.arange(len(y))
    first, *batches = np.array_split(rows, 12)
    model = kind()
    if order == "after fit":
        model.fit(X[first], y[first])
    else:
        model.partial_fit(X[first], y[first], [0, 1, 2])
    for batch in batches:
        model.partial_fit(X[batch], y[batch])
    assert len(pickle.dumps(model)) < 20_000 * (5 * 8 + 12) * 1.01
    assert model.objective(X, y) < kind().fit(X, y).loss_ * 1.002


def test_no_batch_stalls_in_a_stream_sorted_by_class(rng):
    X, y, _ = problem(rng, 120_000, 20, 4)
    model = RereLogisticRegression(max_iter=100)
    for rows in np.array_split(np.argsort(y, kind="stable"), 24):
        assert model.partial_fit(X[rows], y[rows], range(4)).converged_
    assert (model.separable_, model.lambda2_) == (False, 0)
    assert model.objective(X, y) < RereLogisticRegression().fit(X, y).loss_ * 1.005


@pytest.mark.parametrize(
    "parameters",
    [{"lambda1": 0.01}, {"penalty": HalfSquare()}, {"lambda2": 0.1, "learning_rate": 0.5}],
    ids=["l1", "own", "rate"],
)
def test_one_more_row_moves_a_fit_little(parameters, rng):
    X, y = flagged(rng, n_flagged=0)
    whole = RereLogisticRegression(**parameters).fit(X, y)
    online = RereLogisticRegression(**parameters).fit(X[1:], y[1:]).partial_fit(X[:1], y[:1])
    assert_allclose(online.coef_, whole.coef_, atol=5e-3)
    assert online.loss_ == pytest.approx(whole.loss_, rel=1e-5)


def test_a_flag_that_first_appears_in_a_batch(rng):
    (X, y), batch = flagged(rng, n_flagged=0), flagged(rng, 300)
    model = RereLogisticRegression().fit(X, y)
    for _ in range(2):
        assert model.partial_fit(*batch).separable_
        assert 1 < model.coef_[0, -1] < 7
    assert not model.partial_fit(batch[0], ~batch[1]).separable_
