"""Penalty factors, positive weights and warm starts, in every linear model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

from pyml import RereGLM, RereLinearRegression, RereLinearSVM, RereLogisticRegression, RereRidge

MODELS = [RereLinearRegression(), RereLogisticRegression(), RereLinearSVM(), RereGLM("poisson")]


def new(model, **parameters):
    return clone(model).set_params(tol=1e-10, **parameters)


def data(rng, n_rows=200, n_columns=4):
    X = rng.normal(size=(n_rows, n_columns))
    return X, (X[:, 0] - X[:, 1] + rng.normal(size=n_rows) > 0).astype(float)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize(("lambda1", "lambda2"), [(0.02, 0), (0, 0.1), (0.02, 0.1)])
@pytest.mark.parametrize("shape", [(200, 4), (40, 150)])
def test_standardize_is_a_fit_to_scaled_columns(model, lambda1, lambda2, shape, rng):
    X, y = data(rng, *shape)
    X, weights = X * np.logspace(-4, 4, shape[1]), rng.uniform(1, 3, len(y))
    sd = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    scaled = new(model, lambda1=lambda1, lambda2=lambda2).fit(X / sd, y, weights)
    own = clone(scaled).set_params(penalty_factors="standardize").fit(X, y, weights)
    assert_allclose(own.coef_ * sd, scaled.coef_, atol=1e-6)
    assert own.loss_ == pytest.approx(scaled.loss_)
    if not isinstance(own, RereGLM):
        assert own.objective(X[:9], y[:9]) == pytest.approx(scaled.objective(X[:9] / sd, y[:9]))


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_factor_of_zero_leaves_a_column_free(model, form, rng):
    X, y = data(rng)
    free = new(model, lambda1=100, lambda2=1, penalty_factors=[0, 1, 2, 1]).fit(form(X), y)
    alone = new(model, lambda1=0, lambda2=0).fit(X[:, :1], y)
    assert_allclose(free.coef_.ravel(), [alone.coef_.item(), 0, 0, 0], atol=1e-7)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_positive_weights(model, rng):
    X, y = data(rng)
    coef = new(model, positive=True).fit(X, y).coef_.ravel()
    assert coef.min() == coef[1] == 0
    assert_allclose(coef[coef > 0], new(model).fit(X[:, coef > 0], y).coef_.ravel(), atol=1e-7)


def test_positive_least_squares(rng):
    X, y = data(rng, 60, 20)
    model = RereLinearRegression(positive=True, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, optimize.nnls(X, y)[0], atol=1e-7)
    with pytest.raises(ValueError, match="no constraint"):
        model.summary()


def test_positive_weights_that_separate_take_a_ridge(rng):
    X = rng.normal(size=(100, 2))
    model = RereLogisticRegression(positive=True).fit(X, X[:, 0] > 0)
    assert model.separable_
    assert model.coef_.min() >= 0


@pytest.mark.parametrize("model", MODELS[:3], ids=str)
def test_batches_obey_them(model, rng):
    X, y = data(rng, 2000)
    X *= [1, 1, 100, 0.01]
    model = new(model, lambda2=0.1, penalty_factors="standardize", positive=True)
    whole = clone(model).fit(X, y)
    model.fit(X[5:], y[5:]).partial_fit(X[:5], y[:5])
    assert_allclose(model.coef_ * X.std(axis=0), whole.coef_ * X.std(axis=0), atol=2e-3)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_warm_start(model, rng):
    X, y = data(rng, 300, 30)
    model = clone(model).set_params(lambda1=0.01, solver="lbfgs", warm_start=True).fit(X, y)
    coef, n_iter = model.coef_, model.n_iter_
    assert model.fit(X, y).n_iter_ <= 1 < n_iter
    assert_allclose(model.coef_, coef, atol=1e-5)
    with pytest.raises(ValueError, match="warm_start needs weights of shape"):
        model.fit(X[:, :3], y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"penalty_factors": [1, 2]},
        {"penalty_factors": [1, 1, 1, -1]},
        {"penalty_factors": "scale"},
        {"penalty_factors": "standardize", "lambda2": 0},
        {"positive": True, "penalize_intercept": True},
        {"positive": "yes"},
        {"warm_start": 1},
        {"lambda1": "best"},
        {"one_standard_error": True},
    ],
    ids=str,
)
def test_bad_values_are_named(parameters, rng):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        RereRidge(**parameters).fit(*data(rng))


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("name", ["lambda1", "lambda2"])
def test_auto_ends_at_the_fit_for_the_strength_that_it_reports(model, name, rng):
    X, y = data(rng, 100, 20)
    X, groups = X * np.logspace(-2, 2, 20), np.arange(100) % 7
    fixed = new(model, penalty_factors="standardize")
    auto = clone(fixed).set_params(cv=GroupKFold(3), **{name: "auto"})
    assert f"{name}=auto" in auto.regularization_description
    auto.fit(X, y, groups=groups)
    fixed.set_params(lambda1=auto.lambda1_, lambda2=auto.lambda2_).fit(X, y)
    assert auto.path_.strengths == (auto.lambda1_, auto.lambda2_)
    assert auto.regularization_description == fixed.regularization_description
    assert_allclose(auto.coef_, fixed.coef_, atol=1e-6)
    assert fixed.path_ is None
    with pytest.raises(ValueError, match="groups needs"):
        fixed.fit(X, y, groups=groups)


@pytest.mark.parametrize("model", MODELS[:2], ids=str)
def test_batches_cannot_be_cross_validated(model, rng):
    with pytest.raises(AttributeError, match="partial_fit") as error:
        new(model, lambda2="auto").partial_fit(*data(rng))
    assert "cannot cross-validate" in str(error.value.__cause__)


def test_cv_without_auto_judges_the_given_strength(rng):
    X, y = data(rng)
    model = RereRidge(0.1, cv=KFold(4)).fit(X, y)
    errors = cross_val_predict(RereRidge(0.1), X, y, cv=KFold(4)) - y
    assert_allclose(model.path_.loss, [np.mean(errors**2) / 2], rtol=1e-4)
    assert_allclose(model.coef_, RereRidge(0.1).fit(X, y).coef_)
