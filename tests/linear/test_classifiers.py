"""Logistic regression and the SVM against their optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pyml import RereLinearSVM, RereLogisticRegression
from tests.linear.test_interface import Bfgs, HalfSquare
from tests.support import peak_bytes

MODELS = [RereLogisticRegression, RereLinearSVM]
PENALTIES = [(0, 0), (0.01, 0), (0, 0.01), (0.01, 0.01)]


def problem(rng, n_rows, n_columns, n_classes, density=1.0):
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))
    X *= rng.random(X.shape) < density
    scores = X[:, :5] @ rng.normal(size=(5, n_classes)) + 2 * rng.gumbel(size=(n_rows, n_classes))
    return X * rng.uniform(0.1, 10, n_columns), scores.argmax(axis=1), rng.integers(0, 4, n_rows)


def naive_loss(model, X, y, weights):
    """The mean loss and its gradient by the weights and the intercepts."""
    scores, shares = X @ model.coef_.T + model.intercept_, weights / weights.sum()
    own = (y[:, None] == model.classes_)[:, -scores.shape[1] :]
    if isinstance(model, RereLinearSVM):
        shortfall = np.maximum(0, 1 - (2 * own - 1) * scores)
        losses, slopes = shortfall**2, -2 * (2 * own - 1) * shortfall
    elif scores.shape[1] == 1:
        losses, slopes = np.logaddexp(0, scores) - own * scores, special.expit(scores) - own
    else:
        losses, slopes = (
            -special.log_softmax(scores, axis=1) * own,
            special.softmax(scores, axis=1) - own,
        )
    return (shares @ losses).sum(), slopes.T * shares @ X, shares @ slopes


def assert_optimal(model, X, y, weights):
    """No entry of the gradient exceeds tol, in units of its column's spread."""
    loss, gradient, by_intercept = naive_loss(model, X, y, weights)
    coef, mean = model.coef_, np.average(X, axis=0, weights=weights) * model.fit_intercept
    gradient += model.lambda2 * coef - np.outer(by_intercept, mean)
    excess = np.where(
        coef == 0,
        np.abs(gradient) - model.lambda1,
        np.abs(gradient + model.lambda1 * np.sign(coef)),
    )
    spread = np.average((X - mean) ** 2, axis=0, weights=weights)
    assert np.all(excess <= model.tol * np.sqrt(2 * spread + model.lambda2))
    assert np.abs(by_intercept).max() * model.fit_intercept <= 1.5 * model.tol
    penalty = model.lambda1 * np.abs(coef).sum() + model.lambda2 / 2 * np.sum(coef**2)
    assert model.loss_ == pytest.approx(loss + penalty, rel=1e-11)


@pytest.mark.kernel
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("lambda1", "lambda2"), PENALTIES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "gd"])
def test_optimality(kind, n_classes, lambda1, lambda2, form, fit_intercept, solver, rng):
    X, y, weights = problem(rng, 300, 7, n_classes, 0.6)
    model = kind(lambda1=lambda1, lambda2=lambda2, fit_intercept=fit_intercept, solver=solver)
    assert_optimal(model.fit(form(X), y, weights), X, y, weights)


@pytest.mark.kernel
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(("lambda1", "lambda2"), PENALTIES[1:])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes", "form"),
    [
        (60_000, 6, 3, np.asarray),  # sampled Hessians and a warm start
        (900, 200, 5, np.asarray),  # too many parameters for the whole Hessian
        (100, 2200, 2, np.asarray),
        (100, 2200, 3, np.asarray),
        (400, 2200, 2, sparse.csr_array),
        (400, 2200, 3, sparse.csr_array),
    ],
)
def test_optimality_at_every_size(kind, lambda1, lambda2, n_rows, n_columns, n_classes, form, rng):
    X, y, weights = problem(rng, n_rows, n_columns, n_classes, 1 if form is np.asarray else 0.02)
    model = kind(lambda1=lambda1, lambda2=lambda2).fit(form(X), y, weights)
    assert_optimal(model, X, y, weights)


@pytest.mark.kernel
@pytest.mark.parametrize(("n_classes", "dtype"), [(2, np.float32), (3, np.float64)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_svm_on_separable_word_counts(n_classes, dtype, fit_intercept, rng):
    X = rng.poisson(0.02, (300, 3000)) * 30.0
    X[:, 0], X[7] = rng.normal(5, 1, 300), 0  # a column that gets shifted, and an empty row
    y, weights = rng.integers(0, n_classes, 300), rng.integers(0, 3, 300)
    stored = sparse.csr_array(X.astype(dtype))
    model = RereLinearSVM(fit_intercept=fit_intercept).fit(stored, y, weights)
    assert_optimal(model, stored.toarray().astype(float), y, weights)
    assert model.n_iter_ < 100


def test_rare_column_and_rare_class(rng):
    X, y, _ = problem(rng, 80_000, 5, 2)
    rare = np.zeros(len(y))
    rare[[11, 5000, 70_001]], y[[11, 5000, 70_001]] = 1, [0, 1, 1]
    y[100:104] = 2
    X = np.column_stack([X, rare])
    model = RereLogisticRegression(0, 1e-7).fit(X, y)
    assert_optimal(model, X, y, np.ones(len(y)))
    assert model.n_iter_ < 60


@pytest.mark.kernel
@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("n_classes", [2, 5])
def test_probabilities_and_objective(n_classes, rng):
    X, y, weights = problem(rng, 203, 5, n_classes)
    model = RereLogisticRegression(0, 0.01).fit(X, y)
    far = X * np.logspace(-3, 1, len(X))[:, None]
    scores = model.decision_function(far)
    scores = np.column_stack([0 * scores, scores]) if n_classes == 2 else scores
    assert_allclose(model.predict_proba(far), special.softmax(scores, axis=1), rtol=1e-13)
    loss, gradient, by_intercept = naive_loss(model, far, y, weights)
    assert model.objective(far, y, weights) == pytest.approx(
        loss + 0.005 * np.sum(model.coef_**2), rel=1e-13
    )
    assert_allclose(
        np.column_stack(model.gradient(far, y, weights)),
        np.column_stack([gradient + 0.01 * model.coef_, by_intercept]),
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_agrees_with_a_peer(n_classes, rng):
    X, y, _ = problem(rng, 400, 6, n_classes)
    peer = LogisticRegression(solver="newton-cg", tol=1e-12, class_weight="balanced")
    peer.fit(X, y, np.full(400, 1 / 4))  # as C=1/4, which scikit-learn 1.10 deprecates
    model = RereLogisticRegression(0, 0.01, class_weight="balanced").fit(X, y)
    assert_allclose(model.coef_, peer.coef_, atol=1e-5)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-5)


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "gd"])
def test_timestamps(solver):
    d = np.linspace(-1, 1, 200)
    X, y = (1.7e9 + 1e6 * d)[:, None], (d > 0) ^ (np.arange(200) % 10 == 0)
    model = RereLogisticRegression(solver=solver).fit(X, y)
    assert model.score(X, y) == pytest.approx(0.9)
    assert round(model.loss_, 4) == 0.4006


def test_the_svm_does_not_penalise_its_intercept(rng):
    X, y = (
        np.append(rng.uniform(100, 101, 50), rng.uniform(102, 103, 50))[:, None],
        np.repeat([0, 1], 50),
    )
    assert RereLinearSVM().fit(X, y).score(X, y) == 1


def test_plain_steps_match_numpy(rng):
    X, y, _ = problem(rng, 50, 5, 2)
    A, theta = np.column_stack([X, np.ones(50)]), np.zeros(6)
    for _ in range(30):
        theta -= 0.01 * A.T @ (special.expit(A @ theta) - y) / 50
    model = RereLogisticRegression(learning_rate=0.01, max_iter=30)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y, coef_init=np.zeros(5), intercept_init=0)
    assert_allclose([*model.coef_[0], *model.intercept_], theta)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=100).fit(X, y)


class OwnLogLoss:
    def value(self, y, scores):
        return special.logsumexp(scores, axis=1) - (y * scores).sum(axis=1)

    def gradient(self, y, scores):
        return special.softmax(scores, axis=1) - y


@pytest.mark.parametrize(
    "parts",
    [
        {"lambda2": 1, "loss": OwnLogLoss()},
        {"penalty": HalfSquare()},
        {"lambda2": 1, "solver": Bfgs()},
    ],
    ids=["loss", "penalty", "solver"],
)
def test_own_parts(parts, rng):
    X, y, weights = problem(rng, 200, 5, 3)
    expected = RereLogisticRegression(0, 1).fit(X, y, weights)
    model = RereLogisticRegression(**parts).fit(X, y, weights)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert model.loss_ == pytest.approx(expected.loss_)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_tall_data_need_under_half_in_extra_memory(kind, n_classes, rng):
    X, y, _ = problem(rng, 200_000, 40, n_classes)
    X = X.astype(np.float32)
    assert peak_bytes(lambda: kind().fit(X, y)) < X.nbytes / 2


@pytest.mark.kernel
@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kind", [RereLogisticRegression, RereLinearSVM])
def test_small_problems_take_a_few_newton_steps(kind, n_classes, fit_intercept, rng, monkeypatch):
    X, weights = rng.normal(size=(300, 6)) * [1, 2, 3, 4, 5, 100] + 1, rng.integers(0, 3, 300)
    y = np.argmax(X[:, :n_classes] + rng.gumbel(size=(300, n_classes)), axis=1)
    model = kind(lambda2=1e-3, fit_intercept=fit_intercept, tol=1e-7)
    with monkeypatch.context() as patch:
        patch.delattr("pyml.linear._solvers.lbfgs.two_loop")
        coef = model.fit(X, y, weights).coef_
    assert 0 < model.n_iter_ < 12
    monkeypatch.setattr("pyml.linear._solvers.dispatch.SMALL_WORK", 0)
    assert_allclose(coef, model.fit(X, y, weights).coef_, atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", [RereLogisticRegression, RereLinearSVM])
def test_wide_data_are_solved_in_the_span_of_the_rows(kind, fit_intercept, rng, monkeypatch):
    X, y, weights = rng.normal(size=(60, 400)) + 3, np.arange(60) % 3, rng.integers(0, 3, 60)
    X[weights == 0], X[1] = 1e30, X[np.argmax(weights)]
    model = kind(lambda2=0.1, fit_intercept=fit_intercept, tol=1e-8)
    coef, n_iter = model.fit(X, y, weights).coef_, model.n_iter_
    monkeypatch.setattr("pyml.linear._problem.row_space.MAX_ROWS", 0)
    assert_allclose(coef, model.fit(X, y, weights).coef_, atol=1e-6)
    assert n_iter < 40
