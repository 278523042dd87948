"""How far to go along a direction."""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.stopping import ROUNDING, dot

# One wild row can put a wall 1e-40 of a step away, and its foot takes some 40 halvings to find.
MAX_TRIALS = 100
SUFFICIENT_FALL, FLATTENED = 1e-4, 0.9  # Wolfe's constants, as Nocedal and Wright advise them
BLURRED = 1e-6  # a rise within this share of the value may be rounding (Hager and Zhang, 2005)
MAX_EXTRAPOLATION = 10  # a longer step would magnify the rounding in the trial's gradient


def exact_search(objective: Objective, point: Point, direction: Floats) -> Point | None:
    """On a quadratic one trial locates the minimum, which makes L-BFGS conjugate gradients."""
    trial = objective.at(point.theta + direction)
    change = trial.gradient - point.gradient
    descent, curvature = dot(point.gradient, direction), dot(change, direction)
    if not curvature > 0 > descent:
        return None
    step = -descent / curvature
    if step > MAX_EXTRAPOLATION:
        return wolfe_search(objective, point, step * direction)
    theta, value = point.theta + step * direction, point.value + step * descent / 2
    penalty = objective.penalty.add_smooth(theta, objective.problem.centre, trial.gradient)
    mean_loss = max(value - penalty, 0.0)  # rounding may take a perfect fit under zero
    return Point(theta, mean_loss + penalty, point.gradient + step * change, mean_loss)


def wolfe_search(
    objective: Objective, point: Point, direction: Floats, longest: float = math.inf
) -> Point | None:
    """A step that lowers the objective and flattens its slope, or else the `longest` that is safe.

    An L1 term counts as its chord over one step.
    """
    descent = descent_along(objective, point, direction)
    low, high, step, best, on_wall = 0.0, math.inf, 1.0, None, None
    for _ in range(MAX_TRIALS if descent < 0 else 0):
        trial = objective.at(point.theta + step * direction)
        trial_descent = descent + dot(trial.gradient - point.gradient, direction)
        if not has_fallen(point, trial, step * descent, step * trial_descent):
            high, foot = step, (best or point).value
            on_wall = trial if trial.value <= foot + ROUNDING * abs(foot) else on_wall
            secant = descent / (descent - trial_descent) if trial_descent > 0 else 0.5
            step = low + (high - low) * (0.5 if low else min(max(secant, 0.1), 0.5))
        elif trial_descent < FLATTENED * descent and step < longest:
            low, best = step, trial
            step = min(4 * step, (low + high) / 2)
        else:
            return trial
        if not low < step < high:
            break
    # A wall too steep to have a foot is entered by a hair, so that the next Hessian sees it.
    return on_wall or best


def descent_along(objective: Objective, point: Point, move: Floats) -> float:
    """The change of the objective, but for its curvature."""
    descent, coef = dot(point.gradient, move), point.theta[:, :-1]
    if not objective.penalty.is_smooth:
        growth = np.abs(coef + move[:, :-1]) - np.abs(coef)
        descent += float(np.sum(objective.penalty.lambda1 * growth))
    return descent


def has_fallen(point: Point, trial: Point, descent: float, trial_descent: float) -> bool:
    """Armijo's test; or, where rounding may hide the fall, the same test on the two slopes."""
    if abs(trial.value - point.value) <= BLURRED * abs(point.value):
        return trial_descent <= (2 * SUFFICIENT_FALL - 1) * descent
    return trial.value <= point.value + SUFFICIENT_FALL * descent
