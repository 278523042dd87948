"""Gradient descent against a plain NumPy loop and the concrete tutorial's run."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from pyml import MeanRangeScaler, RegressionMetrics, RereLinearRegression
from pyml.datasets import load_concrete

pytestmark = pytest.mark.kernel


def test_the_tutorials_run():
    X, y = load_concrete(return_X_y=True)
    X = MeanRangeScaler().fit_transform(X)
    model = RereLinearRegression(solver="gd", learning_rate=3.6e-3, max_iter=130_000, tol=None)
    model.fit(X[830:950], y[830:950], coef_init=np.ones(8), intercept_init=1)

    expected = [45.905, 21.186, -4.561, -26.242, -9.963, -18.416, -13.994, -0.693]
    assert_allclose(model.coef_, expected, atol=6e-4)
    assert round(model.intercept_, 3) == 35.893
    assert round(RegressionMetrics.compute(y[-80:], model.predict(X[-80:])).mae, 3) == 3.706
    history = model.history_
    assert model.n_iter_ == 130_000
    assert 400 < len(history) <= 1010
    assert_array_equal(history.iteration[:10], range(10))
    assert_array_equal(history.iteration[-10:], range(129_991, 130_001))
    assert history.loss[-1] == pytest.approx(model.loss_)


@pytest.mark.parametrize("shape", [(40, 3), (20, 130)])
@pytest.mark.parametrize(("lambda1", "lambda2"), [(0, 0), (0.2, 0.1)])
@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_plain_steps_match_numpy(shape, lambda1, lambda2, intercept, rng):
    X, y, rate = rng.normal(1, 1, shape), rng.normal(4, 1, shape[0]), 0.004
    A = np.column_stack([X, np.full(len(X), intercept != "none")])
    penalized = np.append(np.ones(shape[1]), intercept == "penalized")
    path = [np.append(np.ones(shape[1]), 0)]
    for _ in range(25):
        theta = path[-1]
        theta = theta - rate * (A.T @ (A @ theta - y) / len(y) + lambda2 * penalized * theta)
        path.append(np.sign(theta) * np.maximum(np.abs(theta) - rate * lambda1 * penalized, 0))
    path = np.array(path)
    loss = np.mean((path @ A.T - y) ** 2, axis=1) / 2
    loss += (lambda1 * np.abs(path) + lambda2 / 2 * path**2) @ penalized

    model = RereLinearRegression(lambda1, lambda2, learning_rate=rate, max_iter=25, tol=None)
    model.set_params(fit_intercept=intercept != "none", penalize_intercept=intercept == "penalized")
    history = model.fit(X, y, coef_init=path[0, :-1], intercept_init=0).history_
    assert_allclose(np.column_stack([history.weights, history.bias]), path, atol=1e-10)
    assert_allclose(history.loss, loss)
    assert_allclose(history.percent_change[1:], -100 * np.diff(loss) / loss[:-1], atol=1e-8)


def test_unscaled_data(rng):
    X = rng.uniform(0, 1000, (100, 1))
    y = 3 * X[:, 0] + 5
    model = RereLinearRegression(solver="gd").fit(X, y)
    assert_allclose([*model.coef_, model.intercept_], [3, 5])

    with pytest.raises(ValueError, match="diverged") as error:
        model.set_params(learning_rate=0.01).fit(X, y)
    safe = float(re.search(r"Use learning_rate=(\S+)", str(error.value))[1])
    model.set_params(learning_rate=safe, tol=None, max_iter=100).fit(X, y)
    assert np.all(np.diff(model.history_.loss) <= 0)


def test_slow_divergence_is_an_error_too():
    model = RereLinearRegression(learning_rate=2.01, tol=None, max_iter=50)
    with pytest.raises(ValueError, match="diverged"):
        model.fit([[-1], [1]], [0, 1])


@pytest.mark.parametrize("solver", ["gd", "lbfgs"])
def test_stops_at_the_optimum_or_warns(solver):
    X, y = load_concrete(return_X_y=True)
    model = RereLinearRegression(solver=solver).fit(X, y)
    assert model.converged_
    assert model.n_iter_ < 500
    assert_allclose(model.coef_, RereLinearRegression().fit(X, y).coef_, atol=1e-6)
    with pytest.warns(ConvergenceWarning, match="in 3 iterations") as caught:
        model.set_params(max_iter=3).fit(X, y)
    assert caught[0].filename == __file__
    assert not model.converged_


def test_progress_bar(capsys):
    RereLinearRegression(solver="gd", verbose=True).fit(*load_concrete(return_X_y=True))
    assert "gradient descent" in capsys.readouterr().err
