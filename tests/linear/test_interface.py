"""Parameters, results and the parts that users replace."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel

from pyml import (
    ML,
    RegularizationType,
    RereLinearRegression,
    RereLinearSVM,
    RereLogisticRegression,
    RereRidge,
)


class LogCosh:
    def value(self, y, scores):
        return np.logaddexp(scores - y, y - scores)

    def gradient(self, y, scores):
        return np.tanh(scores - y)


class HalfSquare:
    def value(self, coef):
        return np.sum(coef**2) / 2

    def gradient(self, coef):
        return coef


class Bfgs:
    def minimize(self, function, start):
        return optimize.minimize(function, start, jac=True, method="BFGS", tol=1e-10).x


@pytest.fixture
def data(rng):
    X = rng.normal(2, 1, (80, 3)) * [1, 100, 0.01]
    return X, X @ [1, 0.02, 30] + rng.normal(size=80)


@pytest.mark.parametrize(
    ("lambdas", "kind"),
    [((0, 0), "none"), ((0.01, 0), "l1"), ((0, 0.1), "l2"), ((0.01, 0.1), "elastic_net")],
)
def test_regularization_is_inferred_or_checked(lambdas, kind, data):
    assert ML.reg.linear(*lambdas).fit(*data).regularization_ == kind
    for declared in RegularizationType:
        model = ML.reg.linear(*lambdas, regularization=declared)
        if declared == kind:
            assert model.fit(*data).regularization_ is declared
        else:
            with pytest.raises(ValueError, match=f"which give '{kind}'"):
                model.fit(*data)


@pytest.mark.parametrize(
    "parameters",
    [
        {"lambda1": -1},
        {"lambda2": np.nan},
        {"solver": "newton"},
        {"learning_rate": 0},
        {"learning_rate": 0.1, "solver": "lbfgs"},
        {"max_iter": 1.5},
        {"tol": None},
        {"fit_intercept": "no"},
        {"penalty": "l2"},
        {"loss": "huber"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(parameters, data):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        RereLinearRegression(**parameters).fit(*data)


def test_objective_and_gradient_match_their_formulas(data, rng):
    (X, y), coef = data, rng.normal(size=3)
    model, errors = RereLinearRegression(0.3, 0.2), X @ coef + 2 - y
    expected = np.mean(errors**2) / 2 + 0.3 * np.abs(coef).sum() + 0.1 * coef @ coef
    assert model.objective(X, y, coef=coef, intercept=2) == pytest.approx(expected)
    by_coef, by_intercept = model.gradient(X, y, coef=coef, intercept=2)
    assert_allclose(by_coef, X.T @ errors / 80 + 0.3 * np.sign(coef) + 0.2 * coef)
    assert by_intercept == pytest.approx(errors.mean())


@pytest.mark.parametrize("solver", ["auto", "gd", Bfgs()], ids=["auto", "gd", "own"])
def test_own_parts(solver, data, rng):
    X, y = data
    ridge = RereLinearRegression(penalty=HalfSquare(), solver=solver).fit(X, y)
    assert_allclose(ridge.coef_, RereRidge(1.0).fit(X, y).coef_, atol=1e-6)
    assert ridge.loss_ == pytest.approx(RereRidge(1.0).fit(X, y).loss_)

    y[:4] += 1000
    weights = rng.integers(0, 3, 80)
    robust = RereLinearRegression(loss=LogCosh(), solver=solver).fit(X, y, weights)
    slopes = weights * np.tanh(robust.predict(X) - y)
    assert_allclose([*(slopes @ X / X.std(axis=0)), slopes.sum()], 0, atol=1e-4)
    assert robust.loss_ == pytest.approx(robust.objective(X, y, weights))


def test_a_part_that_returns_the_wrong_shape_is_named(data):
    class Flat(LogCosh):
        def gradient(self, y, scores):
            return super().gradient(y, scores).ravel()

    with pytest.raises(ValueError, match=r"loss.gradient must return shape \(80, 1\)"):
        RereLinearRegression(loss=Flat()).fit(*data)


@pytest.mark.parametrize(
    ("parameters", "options", "name"),
    [
        ({}, {"coef_init": np.ones(3)}, "coef_init"),
        ({"lambda2": 1}, {"intercept_init": 1}, "intercept_init"),
        ({"tol": None, "max_iter": 5}, {}, "tol=None"),
        ({"solver": Bfgs(), "max_iter": 5}, {}, "max_iter"),
        ({"solver": Bfgs(), "verbose": True}, {}, "verbose"),
        ({"penalize_intercept": True, "fit_intercept": False}, {}, "penalize_intercept"),
    ],
)
def test_an_argument_that_could_not_act_raises(parameters, options, name, data):
    with pytest.raises(ValueError, match=name):
        RereLinearRegression(**parameters).fit(*data, **options)


@pytest.mark.parametrize("kind", [RereLinearRegression, RereLogisticRegression, RereLinearSVM])
def test_select_from_model_keeps_what_an_l1_penalty_kept(kind, rng):
    X = rng.normal(size=(300, 40))
    selector = SelectFromModel(kind(lambda1=0.02)).fit(X, X @ 0.8 ** np.arange(40) > 0)
    is_kept = selector.estimator_.coef_.ravel() != 0
    assert 5 < is_kept.sum() < 30
    assert selector.get_support().tolist() == is_kept.tolist()
    assert clone(selector.estimator_).get_params() == kind(lambda1=0.02).get_params()
