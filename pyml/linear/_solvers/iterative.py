"""Runs the iterative solver that the settings name."""

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective, Solution
from pyml.linear._protocols import Optimizer
from pyml.linear._solvers.descent import gradient_descent
from pyml.linear._solvers.lbfgs import Preconditioner, lbfgs


class _Diagonal(Preconditioner):
    def __init__(self, diagonal: Floats) -> None:
        self.diagonal = diagonal

    def __call__(self, gradient: Floats) -> Floats:
        return gradient / self.diagonal


def levelled(diagonal: Floats, n_rows: int) -> Floats:
    """A Hessian's diagonal as a preconditioner for data with more columns than rows.

    The rows span only `n_rows` directions, so the small columns share theirs, and scaling them
    apart would spread eigenvalues that are close. They are raised to that shared size.
    """
    if len(diagonal) <= n_rows:
        return diagonal
    tails = np.cumsum(np.sort(diagonal))[-n_rows:]
    return np.maximum(diagonal, np.min(tails / np.arange(1, n_rows + 1)))


def minimize(objective: Objective, start: Floats, metric: Floats | None = None) -> Solution:
    """Solve with a diagonal preconditioner: 1 / metric, by default from the Hessian's diagonal."""
    settings = objective.settings
    diagonal = objective.diagonal if metric is None else metric
    if settings.loss is not None or settings.penalty is not None:
        value, gradient = objective.smooth(start)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            raise ValueError("The given loss or penalty is not finite at the starting weights.")
    if not isinstance(settings.solver, str):
        return _user_optimizer(settings.solver, objective, start, diagonal)
    # Trial steps may overflow; both solvers see that in the objective's value.
    with np.errstate(over="ignore", invalid="ignore"):
        if settings.solver == "gd":
            return gradient_descent(objective, start, diagonal)
        return lbfgs(objective, start, _Diagonal(diagonal))


def _user_optimizer(
    optimizer: Optimizer, objective: Objective, start: Floats, diagonal: Floats
) -> Solution:
    scale = 1 / np.sqrt(diagonal)
    scale[-1] *= objective.settings.fit_intercept
    n_calls = 0

    def function(point: Floats) -> tuple[float, Floats]:
        nonlocal n_calls
        n_calls += 1
        value, gradient = objective.with_subgradient(start + scale * point.reshape(start.shape))
        return value, (gradient * scale).ravel()

    best = np.asarray(optimizer.minimize(function, np.zeros(start.size)), dtype=np.float64)
    if best.shape != (start.size,) or not np.isfinite(best).all():
        raise ValueError(f"solver.minimize must return a vector of {start.size} finite numbers.")
    return Solution(start + scale * best.reshape(start.shape), n_calls)
