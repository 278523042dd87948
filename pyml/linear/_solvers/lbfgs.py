"""Preconditioned L-BFGS (Liu and Nocedal, 1989), orthant-wise under L1 (Andrew and Gao, 2007).

SciPy's L-BFGS-B takes no preconditioner, and stops where rounding hides the fall of the objective.
"""

from abc import ABC, abstractmethod
from collections import deque
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats
from pyml._progress import progress
from pyml.linear._problem.objective import ROUNDING, Objective, Point, Solution

MEMORY = 12
MAX_TRIALS = 60
SUFFICIENT_FALL, FLATTENED = 1e-4, 0.9


class Pair(NamedTuple):
    """A step, the change of gradient that it caused, and their inner product."""

    move: Floats
    change: Floats
    curvature: float


class Preconditioner(ABC):
    """A guess at the inverse Hessian."""

    @abstractmethod
    def __call__(self, gradient: Floats) -> Floats:
        """Apply the guess."""

    def prepare(self, point: Point, violation: float) -> bool:
        """Get ready for a step from the point evaluated last; return whether the guess is exact."""
        return False


def lbfgs(
    objective: Objective, start: Floats, precondition: Preconditioner, n_done: int = 0
) -> Solution:
    """Minimise from `start`, which took `n_done` of the allowed steps to reach."""
    settings = objective.settings
    point = objective.at(start)
    pairs: deque[Pair] = deque(maxlen=MEMORY)
    with progress(settings.verbose, "L-BFGS", None) as report:
        for iteration in range(n_done, settings.max_iter + 1):
            slope = objective.steepest(point.theta, point.gradient)
            violation = float(np.max(np.abs(slope) * objective.gradient_scale))
            if violation <= settings.tol or iteration == settings.max_iter:
                break
            if precondition.prepare(point, violation):
                pairs.clear()
            reached = _advance(objective, point, slope, pairs, precondition)
            if reached is None and not pairs:
                break
            if reached is None:
                pairs.clear()
                continue
            move, change = reached.theta - point.theta, reached.gradient - point.gradient
            if (curvature := _dot(move, change)) > 0:
                pairs.append(Pair(move, change, curvature))
            point = reached
            report(iteration + 1)
    return Solution(point.theta, iteration, violation <= settings.tol, point=point)


def _advance(
    objective: Objective,
    point: Point,
    slope: Floats,
    pairs: deque[Pair],
    precondition: Preconditioner,
) -> Point | None:
    if not objective.settings.lambda1:
        direction = _direction(slope, pairs, precondition)
        search = _exact_search if objective.is_quadratic else _wolfe_search
        return search(objective, point, direction) if _dot(slope, direction) < 0 else None
    # Weights that stay at zero are left out of the model of the curvature too.
    free = (point.theta != 0) | (slope != 0)
    changes = [pair.change * free for pair in pairs]
    restricted = deque(
        Pair(pair.move * free, change, curvature)
        for pair, change in zip(pairs, changes, strict=True)
        if (curvature := _dot(pair.move, change)) > 0.1 * pair.curvature
    )
    return projected_search(
        objective, point, slope, _direction(slope, restricted, precondition) * free
    )


def _direction(slope: Floats, pairs: deque[Pair], precondition: Preconditioner) -> Floats:
    """The two-loop recursion."""
    direction, shares = -slope, []
    for pair in reversed(pairs):
        shares.append(_dot(pair.move, direction) / pair.curvature)
        direction -= shares[-1] * pair.change
    direction = precondition(direction)
    if pairs:
        direction *= pairs[-1].curvature / _dot(pairs[-1].change, precondition(pairs[-1].change))
    for pair, share in zip(pairs, reversed(shares), strict=True):
        direction += (share - _dot(pair.change, direction) / pair.curvature) * pair.move
    return direction


def _exact_search(objective: Objective, point: Point, direction: Floats) -> Point | None:
    """On a quadratic one trial locates the minimum, which makes this conjugate gradients."""
    change = objective.at(point.theta + direction).gradient - point.gradient
    descent, curvature = _dot(point.gradient, direction), _dot(change, direction)
    if not curvature > 0:
        return None
    step = -descent / curvature
    value = point.value + step * descent / 2
    return Point(point.theta + step * direction, value, point.gradient + step * change)


def _wolfe_search(objective: Objective, point: Point, direction: Floats) -> Point | None:
    descent = _dot(point.gradient, direction)
    low, high, step, best = 0.0, np.inf, 1.0, None
    for _ in range(MAX_TRIALS):
        trial = objective.at(point.theta + step * direction)
        trial_descent = _dot(trial.gradient, direction)
        if not _fell(point, trial, step * descent, step * trial_descent):
            high = step
            secant = descent / (descent - trial_descent) if trial_descent > 0 else 0.5
            step = low + (high - low) * (0.5 if low else min(max(secant, 0.1), 0.5))
        elif trial_descent < FLATTENED * descent:
            low, best = step, trial
            step = min(4 * step, (low + high) / 2)
        else:
            return trial
    return best


def projected_search(
    objective: Objective, point: Point, slope: Floats, direction: Floats
) -> Point | None:
    """Backtrack, stopping at zero any weight that would leave its orthant."""
    orthant = np.where(point.theta == 0, -np.sign(slope), np.sign(point.theta))
    orthant[:, -1] = 0
    for halvings in range(MAX_TRIALS):
        theta = point.theta + direction / 2**halvings
        theta[theta * orthant < 0] = 0
        move = theta - point.theta
        if (descent := _dot(slope, move)) < 0:
            trial = objective.at(theta)
            if _fell(point, trial, descent, descent + _dot(trial.gradient - point.gradient, move)):
                return trial
    return None


def _fell(point: Point, trial: Point, descent: float, trial_descent: float) -> bool:
    """Armijo's test; or, where rounding hides the fall, Hager and Zhang's test on the slopes."""
    if abs(trial.value - point.value) <= ROUNDING * abs(point.value):
        return trial_descent <= (2 * SUFFICIENT_FALL - 1) * descent
    return trial.value <= point.value + SUFFICIENT_FALL * descent


def _dot(left: Floats, right: Floats) -> float:
    return float(np.vdot(left, right))
