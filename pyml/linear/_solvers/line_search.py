"""How far to go along a direction."""

import math

from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.stopping import dot

# One wild row can put a wall 1e-40 of a step away, and its foot takes some 40 halvings to find.
MAX_TRIALS = 100
SUFFICIENT_FALL, FLATTENED = 1e-4, 0.9  # Wolfe's constants, as Nocedal and Wright advise them
BLURRED = 1e-6  # a rise within this share of the value may be rounding (Hager and Zhang, 2005)


def exact_search(objective: Objective, point: Point, direction: Floats) -> Point | None:
    """On a quadratic one trial locates the minimum, which makes L-BFGS conjugate gradients."""
    trial = objective.at(point.theta + direction)
    change = trial.gradient - point.gradient
    descent, curvature = dot(point.gradient, direction), dot(change, direction)
    if not curvature > 0:
        return None
    step = -descent / curvature
    theta, value = point.theta + step * direction, point.value + step * descent / 2
    penalty = objective.penalty.add_smooth(theta, objective.problem.centre, trial.gradient)
    return Point(theta, value, point.gradient + step * change, value - penalty)


def wolfe_search(objective: Objective, point: Point, direction: Floats) -> Point | None:
    """A step that lowers the objective and flattens its slope; failing that, the longest safe one."""
    descent = dot(point.gradient, direction)
    low, high, step, best = 0.0, math.inf, 1.0, None
    for _ in range(MAX_TRIALS):
        trial = objective.at(point.theta + step * direction)
        trial_descent = dot(trial.gradient, direction)
        if not has_fallen(point, trial, step * descent, step * trial_descent):
            high = step
            secant = descent / (descent - trial_descent) if trial_descent > 0 else 0.5
            step = low + (high - low) * (0.5 if low else min(max(secant, 0.1), 0.5))
        elif trial_descent < FLATTENED * descent:
            low, best = step, trial
            step = min(4 * step, (low + high) / 2)
        else:
            return trial
    return best


def has_fallen(point: Point, trial: Point, descent: float, trial_descent: float) -> bool:
    """Armijo's test; or, where rounding may hide the fall, the same test on the two slopes."""
    if abs(trial.value - point.value) <= BLURRED * abs(point.value):
        return trial_descent <= (2 * SUFFICIENT_FALL - 1) * descent
    return trial.value <= point.value + SUFFICIENT_FALL * descent
