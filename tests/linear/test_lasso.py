"""L1 fits against their optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNet

from pyml import RereLasso, RereLinearRegression, RereRidge
from pyml.datasets import load_concrete
from pyml.linear._solvers.l1.by_column import by_column

pytestmark = pytest.mark.kernel


def assert_optimal(model, X, y, weights, atol):
    residuals = (X @ model.coef_ + model.intercept_ - y) * weights / weights.sum()
    gradient = X.T @ residuals + model.lambda2 * model.coef_
    active = model.coef_ != 0
    assert_allclose(gradient[active], -model.lambda1 * np.sign(model.coef_[active]), atol=atol)
    assert np.all(np.abs(gradient[~active]) <= model.lambda1 + atol)
    assert not model.fit_intercept or abs(residuals.sum()) < atol


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("lambda2", [0, 0.05])
@pytest.mark.parametrize("lambda1", [0.3, 0.002])
@pytest.mark.parametrize("shape", [(200, 30), (30, 60), (80, 700), (1300, 1100)])
def test_correlated_dense_data(shape, lambda1, lambda2, fit_intercept, rng):
    X = rng.normal(size=shape) + 2 * rng.normal(size=(shape[0], 1)) + 1
    X[:, 3] = X[:, 4]
    y, weights = X[:, :8].sum(axis=1) + rng.normal(size=len(X)), rng.integers(0, 4, len(X))
    model = RereLasso(lambda1, lambda2, fit_intercept=fit_intercept).fit(X, y, weights)
    assert_optimal(model, X, y, weights, 1e-6)
    assert 0 <= model.dual_gap_ < 1e-6 * model.loss_


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_sparse_data(fit_intercept, dtype, rng):
    X = sparse.random(1500, 3000, density=0.01, random_state=0)
    X = sparse.hstack([X, rng.normal(30, 1, (1500, 1))], "csr").astype(dtype)
    y, weights = X @ rng.normal(size=3001) + rng.normal(size=1500), rng.integers(0, 4, 1500)
    model = RereLasso(2e-3, 1e-4, fit_intercept=fit_intercept).fit(X, y, weights)
    assert 50 < np.count_nonzero(model.coef_) < 1500
    assert_optimal(model, X, y, weights, 1e-5)


def test_orthogonal_columns_are_soft_thresholded(rng):
    X = np.linalg.qr(rng.normal(size=(50, 6)))[0] * np.sqrt(50)
    truth = np.array([3, -2, 0.4, -0.4, 0, 1])
    coef = RereLasso(0.5, fit_intercept=False).fit(X, X @ truth).coef_
    assert_allclose(coef, [2.5, -1.5, 0, 0, 0, 0.5])


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "gd"])
def test_solvers_agree_with_a_peer_on_raw_concrete(solver):
    X, y = load_concrete(return_X_y=True)
    peer = ElasticNet(alpha=12.5, l1_ratio=0.8, tol=1e-13, max_iter=10**6).fit(X, y)
    model = RereLinearRegression(10, 2.5, solver=solver).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-6)
    assert_array_equal(model.coef_ == 0, peer.coef_ == 0)


def test_duality_gap_bounds_an_unfinished_fit(rng):
    X = rng.normal(size=(300, 900))
    y = X[:, :200].sum(axis=1)
    rough = RereLasso(0.1, tol=None, max_iter=1).fit(X, y)
    assert 1e-3 < rough.loss_ - RereLasso(0.1).fit(X, y).loss_ <= rough.dual_gap_


def test_targets_are_independent(rng):
    X, Y = rng.normal(size=(60, 200)), rng.normal(size=(60, 2)) * [1, 50]
    together = RereLasso(0.1).fit(X, Y).coef_
    assert_allclose(together, [RereLasso(0.1).fit(X, y).coef_ for y in Y.T], atol=1e-6)


def test_edges_of_the_elastic_net(rng):
    X, y = rng.normal(size=(100, 5)), rng.normal(size=100)
    for model, expected in [
        (RereLinearRegression(0, 0.1).fit(X, y), RereRidge(0.1).fit(X, y).coef_),
        (
            RereLinearRegression(0.1, 0).fit(X, y),
            ElasticNet(0.1, l1_ratio=1, tol=1e-12).fit(X, y).coef_,
        ),
        (RereLinearRegression(0.1, 0.1).fit(X, np.full(100, 0.7)), np.zeros(5)),
    ]:
        assert model.n_iter_ <= 1
        assert_allclose(model.coef_, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("density", [0, 0.5])
def test_columns_come_out_as_scipy_orders_them(dtype, density):
    matrix = sparse.random(6000, 100, density, "csr", dtype, random_state=0)
    expected = matrix.tocsc()
    parts = expected.indptr, expected.indices, expected.data
    for found, part in zip(by_column(matrix, 3), parts, strict=True):
        assert_array_equal(found, part)
