"""Dense tables whose columns mostly hold one value are fitted as sparse ones, to the same end."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import pyml
from pyml import _linalg
from pyml.linear._solvers import dispatch


@pytest.fixture
def copies(monkeypatch):
    """Lowers the size from which a sparse copy is made, and lists the copies."""
    made, make = [], _linalg.sparse_difference
    monkeypatch.setattr(_linalg, "FEWEST_COMPACT_VALUES", 0)
    monkeypatch.setattr(
        _linalg, "sparse_difference", lambda *given: made.append(make(*given)) or made[-1]
    )
    return made


def scaled_counts(rng, n_rows, n_columns=300):
    """With two full columns, one of them far from zero, and a column that copies another."""
    X = rng.poisson(0.03, (n_rows, n_columns)) * rng.uniform(0.5, 5, n_columns)
    X[:, :2], X[:, 3] = rng.normal([0, 1e4], size=(n_rows, 2)), X[:, 2]
    X += rng.normal(size=n_columns)
    return X, (X - X.mean(axis=0)) @ rng.normal(0, 0.3, n_columns) + rng.normal(size=n_rows)


def as_dense(monkeypatch, model, *rows):
    with monkeypatch.context() as patch:
        patch.setattr(_linalg, "MAX_COMPACT_SHARE", -1)
        return clone(model).fit(*rows)


FITS = [
    (pyml.RereLinearRegression(), lambda y: y),
    (pyml.RereRidge(), lambda y: np.c_[y, y**2]),
    (pyml.RereLasso(0.02, 0.01), lambda y: y),
    (pyml.RereRidge("auto"), lambda y: y),
    (pyml.RereLogisticRegression(lambda2=0.01), lambda y: np.digitize(y, [-1, 1])),
    (pyml.RereLogisticRegression(lambda1="auto", lambda2=0.01), lambda y: y > 0),
    (pyml.RereLinearSVM(lambda2=0.01), lambda y: y > 0),
    (pyml.RereGLM(family="poisson", lambda2=0.01), lambda y: np.abs(y).round()),
]


@pytest.mark.parametrize("n_rows", [120, 900])
@pytest.mark.parametrize(("model", "target"), FITS, ids=[str(model) for model, _ in FITS])
def test_the_fit_is_that_of_the_dense_rows(rng, monkeypatch, copies, model, target, n_rows):
    X, y = scaled_counts(rng, n_rows)
    model, rows = clone(model).set_params(tol=1e-12), (X, target(y), rng.integers(0, 3, n_rows))
    expected = as_dense(monkeypatch, model, *rows)
    assert not copies
    found = clone(model).fit(*rows)
    assert copies
    assert found.loss_ == pytest.approx(expected.loss_, rel=1e-7, abs=1e-15)
    assert_allclose(found.coef_, expected.coef_, atol=1e-5)
    assert_allclose(found.explain(X), expected.explain(X), atol=1e-4)
    other = clone(model).set_params(n_jobs=1).fit(np.asfortranarray(X), *rows[1:])
    assert_array_equal(other.coef_, found.coef_)


@pytest.mark.parametrize(("max_iter", "is_direct"), [(3, True), (None, False)])
def test_a_wide_ridge_is_solved_directly_if_steps_fail(
    rng, monkeypatch, copies, max_iter, is_direct
):
    monkeypatch.setattr(dispatch, "STEP_PASSES", 1e-3)
    monkeypatch.setattr(dispatch, "FEWEST_TRIED_STEPS", 1)
    rows, model = scaled_counts(rng, 120), pyml.RereRidge(max_iter=max_iter)
    model.fit(*rows)
    assert (model.n_iter_ == 1) == is_direct
    assert_allclose(model.coef_, as_dense(monkeypatch, model, *rows).coef_, atol=1e-6)


def test_a_gap_is_filled_and_an_infinity_refused(rng, monkeypatch, copies):
    X, y = scaled_counts(rng, 900)
    X[7, 50] = np.nan
    found = pyml.RereRidge().fit(X, y)
    assert_allclose(found.predict(X), as_dense(monkeypatch, found, X, y).predict(X), atol=1e-8)
    X[7, 50] = np.inf
    with pytest.raises(ValueError, match="infinit"):
        found.fit(X, y)
