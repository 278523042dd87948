"""Softmax regression with more weights than one Hessian can hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from pyml import RereLogisticRegression
from pyml._linalg import DenseDesign
from pyml.linear._solvers.softmax.newton_cg import NewtonCg
from pyml.linear._solvers.softmax.thinned_hessian import ThinnedHessian

RIDGE = 1e-3


def groups(n_rows=600, n_columns=30, n_classes=30):
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    latent = rng.normal(0, 2, (n_classes, 5))[y] + rng.normal(size=(n_rows, 5))
    return latent @ rng.normal(size=(5, n_columns)) + rng.normal(size=(n_rows, n_columns)), y


def thinned(n_classes, grain):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(3000, 32)).astype(np.float32), rng.random(3000)
    weights[::7] = 0
    coef, move = rng.normal(0, 0.4, (2, n_classes, 32))
    hessian = ThinnedHessian(rows, weights, n_classes, 2)
    hessian.grain = grain
    DenseDesign(rows, 2).sweep(coef, np.zeros(n_classes), hessian, backward=False)
    return hessian, rows, weights[:, None], softmax(rows @ coef.T, axis=1), move


@pytest.mark.kernel
@pytest.mark.parametrize(("n_classes", "grain", "error"), [(5, 0, 1e-5), (40, 1e-3, 0.15)])
def test_thinned_hessian_is_near_the_exact_one(n_classes, grain, error):
    hessian, rows, weights, shares, move = thinned(n_classes, grain)
    scores = rows @ move.T
    pulls = weights * shares * (scores - (shares * scores).sum(axis=1, keepdims=True))
    squares = (weights * shares * (1 - shares)).T @ rows**2
    pairs = (hessian.times(move), pulls.T @ rows), (hessian.column_sums()[1], squares)
    for found, exact in pairs:
        assert np.linalg.norm(found - exact) < error * np.linalg.norm(exact)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("change", ["none", "float32", "units", "wild", "constant", "weights"])
def test_newton_cg_reaches_the_optimum(change, fit_intercept, monkeypatch):
    (X, y), weights, steps, advance = groups(), None, [], NewtonCg.advance
    if change == "float32":
        X = np.asfortranarray(X, np.float32)
    elif change == "units":
        X = X * np.logspace(-3, 1, X.shape[1]) + 1000 * fit_intercept
    elif change == "wild":
        X[3, 4] = 1e5
    elif change == "constant":
        X[:, :3], X[:, 3] = 2, X[:, 4]
    elif change == "weights":
        weights = 1e-30 * (np.arange(len(y)) % 4) ** 3
    monkeypatch.setattr(NewtonCg, "advance", lambda *args: steps.append(1) or advance(*args))
    settings = {"lambda2": RIDGE, "fit_intercept": fit_intercept}
    model = RereLogisticRegression(**settings).fit(X, y, weights)
    assert model.converged_
    assert steps
    other = RereLogisticRegression(**settings, solver="lbfgs").fit(X, y, weights)
    assert model.result_.loss == pytest.approx(other.result_.loss, rel=2e-6)
    assert_allclose(model.coef_, other.coef_, atol=2e-3)


def test_newton_cg_needs_few_steps_and_repeats_at_any_thread_count():
    X, y = groups(4000, 40, 25)
    one, three = (RereLogisticRegression(lambda2=RIDGE, n_jobs=n).fit(X, y) for n in (1, 3))
    assert one.n_iter_ < 20
    assert_array_equal(one.coef_, three.coef_)
