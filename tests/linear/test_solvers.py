"""The solvers on a loss that they know nothing of, with offsets, factors and bounds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

from pyml._loss import Loss, SquaredError, Tweedie, log_loss
from pyml._loss.links import LOG
from pyml._moments.sufficient import SufficientStatistics
from pyml.linear._problem import (
    LeastSquaresProblem,
    Regularizer,
    RowProblem,
    Rows,
    has_runaway_column,
)
from pyml.linear._solvers import SolverOptions, Start, solve


class PythonPoisson(Loss):
    is_compiled, link = False, LOG

    def value(self, targets, scores):
        return Tweedie(1).value(targets, scores)

    def derivatives(self, targets, scores):
        return np.exp(scores) - targets, np.exp(scores)

    def start(self, targets, weights=None, offsets=None):
        return np.log(np.average(targets, 0, weights))


def counts(rng, n_rows, n_columns, density=1.0):
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    offsets = rng.normal(-3, 1, (n_rows, 1))
    y = rng.poisson(np.exp(X[:, :3] @ [[0.5], [-0.5], [0.2]] + offsets + 3)) * 1.0
    return Rows(X, y, rng.integers(0, 3, n_rows) * 1.0, offsets)


def assert_optimal(solution, rows, loss, penalty):
    X, y, weights, offsets = rows
    scores = X @ solution.coef.T + solution.intercept + (0 if offsets is None else offsets)
    slopes = loss.gradient(y, scores) * (weights / weights.sum())[:, None]
    coef, gradient = solution.coef, slopes.T @ X + penalty.lambda2 * solution.coef
    pull = -gradient if penalty.positive else np.abs(gradient)
    excess = np.where(
        coef, np.abs(gradient + penalty.lambda1 * np.sign(coef)), pull - penalty.lambda1
    )
    assert solution.converged
    assert max(excess.max(), np.abs(slopes.sum(axis=0)).max()) < 1e-5
    assert not penalty.positive or coef.min() == 0


@pytest.mark.parametrize(
    "loss",
    [Tweedie(1), Tweedie(1.5), PythonPoisson(), SquaredError()],
    ids=["poisson", "tweedie", "python", "squared"],
)
@pytest.mark.parametrize("lambda1", [0, 0.01])
@pytest.mark.parametrize("shape", [(200, 4), (60_000, 4), (100, 300)])
def test_offsets(shape, lambda1, loss, rng):
    rows, penalty = counts(rng, *shape), Regularizer(lambda1, 0.01)
    wild = rows._replace(X=np.where(rows.weights[:, None] > 0, rows.X, 1e30))
    solution = solve(RowProblem.of_rows(wild, loss, True, 1), penalty, Start(), SolverOptions())
    assert_optimal(solution, rows, loss, penalty)
    assert solution.n_iter < 30


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("lambda1", [0, 0.01])
@pytest.mark.parametrize(
    "loss", [Tweedie(1), SquaredError(), log_loss(3)], ids=lambda loss: loss.name
)
@pytest.mark.parametrize(
    ("n_columns", "options"),
    [
        (6, SolverOptions()),
        (630, SolverOptions()),
        (6, SolverOptions("lbfgs")),
        (6, SolverOptions("gd")),
        (6, SolverOptions("gd", 0.2)),
    ],
    ids=["auto", "sparse", "lbfgs", "gd", "rate"],
)
def test_a_strength_for_each_column(n_columns, options, loss, lambda1, positive, rng):
    rows = counts(rng, 300, n_columns, 1 if n_columns == 6 else 0.1)
    if loss.n_classes:
        rows = Rows(rows.X, np.minimum(rows.y[:, 0], 2).astype(np.int32), rows.weights)
    stored = rows if n_columns == 6 else rows._replace(X=sparse.csr_array(rows.X))
    factors = rng.uniform(0.5, 2, n_columns) * (np.arange(n_columns) != 2)
    penalty = Regularizer(lambda1 * factors, 0.05 * factors, positive=positive)
    start = Start(np.full((loss.n_outputs, n_columns), -0.01))
    solution = solve(RowProblem.of_rows(stored, loss, True, 1), penalty, start, options)
    assert_optimal(solution, rows, loss, penalty)


@pytest.mark.parametrize("noise", [0, 1])
def test_non_negative_least_squares(noise, rng):
    X = rng.normal(size=(200, 30)) + 3 * rng.normal(size=(200, 1))
    y = X @ np.maximum(rng.normal(size=30), 0) + noise * rng.normal(size=200)
    problem = LeastSquaresProblem(SufficientStatistics.of(X, y[:, None], None, 1), False, 1)
    solution = solve(problem, Regularizer(positive=True), Start(), SolverOptions(tol=1e-8))
    assert solution.converged
    assert_allclose(solution.coef[0], optimize.nnls(X, y)[0], atol=1e-7)


def test_a_level_without_any_count_runs_away(rng):
    rows = counts(rng, 500, 4)
    assert not has_runaway_column(RowProblem.of_rows(rows, Tweedie(1), True, 1))
    rows.X[:, 3], rows.y[:20] = np.arange(500) < 20, 0
    problem = RowProblem.of_rows(rows, Tweedie(1), True, 1)
    solution = solve(problem, Regularizer(), Start(), SolverOptions())
    assert has_runaway_column(problem)
    assert solution.is_unbounded
    assert solution.converged
