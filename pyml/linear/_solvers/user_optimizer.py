"""Runs a user's minimiser, in coordinates free of the columns' scale and correlation."""

from collections.abc import Callable

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.hessian import Cholesky, hessians, independent_parts
from pyml.linear._problem.objective import Objective
from pyml.linear._protocols import Optimizer
from pyml.linear._solvers.inverses import DiagonalInverse
from pyml.linear._solvers.stopping import Result

MAX_WHITENED_VALUES = 2**22  # in the factors, which every evaluation reads twice

Map = Callable[[Floats], Floats]


def run_optimizer(objective: Objective, optimizer: Optimizer, start: Floats) -> Result:
    """Its claim to have converged is for the caller to check."""
    if objective.penalty.positive:
        raise ValueError("positive=True does not reach an Optimizer of your own.")
    n_outputs, width = start.shape
    is_tall = width <= objective.problem.columns.n_counted
    # Mixing the weights would hide the kinks of an L1 term from the axes.
    if is_tall and n_outputs * width**2 <= MAX_WHITENED_VALUES and objective.penalty.is_smooth:
        to_move, to_gradient = _whitening(objective)
    else:
        to_move, to_gradient = _scaling(objective)
    n_calls = 0

    def function(coordinates: Floats) -> tuple[float, Floats]:
        nonlocal n_calls
        n_calls += 1
        point = objective.at(start + to_move(coordinates.reshape(start.shape)))
        return point.value, to_gradient(objective.subgradient(point)).ravel()

    best = np.asarray(optimizer.minimize(function, np.zeros(start.size)), dtype=np.float64)
    if best.shape != (start.size,) or not np.isfinite(best).all():
        raise ValueError(f"solver.minimize must return a vector of {start.size} finite numbers.")
    return Result(objective.at(start + to_move(best.reshape(start.shape))), n_calls, True)


def _whitening(objective: Objective) -> tuple[Map, Map]:
    """move = R^-1 z, where R'R is each output's Hessian at the null model; and its transpose."""
    problem, null = objective.problem, objective.problem.theta()
    masks = independent_parts(objective, np.ones(null.shape, bool), False)
    found = hessians(objective, null, masks, None, 0.0)
    factors = [Cholesky(hessian, problem.noise, problem.threads) for hessian, _ in found]

    def apply(method: Callable[[Cholesky, Floats], Floats], values: Floats) -> Floats:
        result = np.zeros(values.shape)
        for mask, factor in zip(masks, factors, strict=True):
            result[mask] = method(factor, values[mask])
        return result

    return lambda z: apply(Cholesky.unwhiten, z), lambda slope: apply(Cholesky.whiten, slope)


def _scaling(objective: Objective) -> tuple[Map, Map]:
    """The same for a diagonal in centred columns."""
    offset = np.append(objective.problem.offset, 0)
    scale = 1 / np.sqrt(DiagonalInverse.typical(objective).diagonal)
    scale[-1] *= objective.problem.fit_intercept

    def to_move(coordinates: Floats) -> Floats:
        move = coordinates * scale
        move[:, -1] -= move @ offset
        return move

    return to_move, lambda gradient: (gradient - gradient[:, -1:] * offset) * scale
