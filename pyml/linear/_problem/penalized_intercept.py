"""A penalised intercept is fitted as the weight of one more column, of ones."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pyml._core.arrays import Matrix
from pyml.linear._problem.objective import Start
from pyml.linear._solvers.least_squares import RegressionFit


def with_ones(X: Matrix) -> Matrix:
    ones = np.ones((X.shape[0], 1), X.dtype)
    return np.hstack([X, ones]) if isinstance(X, np.ndarray) else sparse.hstack([X, ones], "csr")


def as_weight(start: Start) -> Start:
    if start.coef is None:
        return start
    intercept = np.zeros(len(start.coef)) if start.intercept is None else start.intercept
    return Start(np.column_stack([start.coef, intercept]))


def as_intercept(fit: RegressionFit) -> RegressionFit:
    solution, history = fit.solution, fit.solution.history
    if history is not None:
        history = replace(history, weights=history.weights[..., :-1], bias=history.weights[..., -1])
        solution = replace(solution, history=history)
    return replace(fit, coef=fit.coef[:, :-1].copy(), intercept=fit.coef[:, -1], solution=solution)
