"""Proximal Newton steps on a growing working set, for objectives with an L1 term.

Each round scans all features once, then solves a quadratic model on the non-zero weights and the
worst violators (Bertrand et al., 2022). For least squares that model is exact.
"""

from typing import Protocol

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._progress import progress
from pyml.linear._problem.objective import ROUNDING, Objective, Point, Solution
from pyml.linear._solvers.lbfgs import MAX_TRIALS

FIRST_SIZE = 250
N_SPARE = 50
MAX_STALLS = 5


class LocalModel(Protocol):
    """A quadratic model of the smooth part of an objective."""

    def minimize(self, point: Point, columns: Indices, tol: Floats) -> Floats:
        """Minimise it plus the L1 term over some columns and the intercept; `tol` is per output."""


def solve_on_working_sets(
    objective: Objective, model: LocalModel, start: Floats, first_size: int = FIRST_SIZE
) -> Solution:
    """Minimise from `start`, until no coordinate violates optimality by more than `tol`."""
    settings = objective.settings
    point, least, stalls = objective.at(start), np.inf, 0
    with progress(settings.verbose, "working sets", None) as report:
        for iteration in range(settings.max_iter + 1):
            worst = float(objective.violations(point.theta, point.gradient).max())
            stuck = stalls > MAX_STALLS and settings.tol >= 0
            if worst <= settings.tol or iteration == settings.max_iter or stuck:
                break
            columns, is_complete = _choose(objective, point, first_size)
            # An exact model of all that matters is worth solving to the end.
            final = is_complete and objective.is_quadratic
            tol = max(settings.tol / 100, 1e-15, 0 if final else min(0.1, worst**0.5) * worst)
            target = model.minimize(point, columns, tol * objective.unit)
            previous, point = point, _backtrack(objective, point, target)
            progressed = worst < least or point.value < previous.value * (1 - ROUNDING)
            least, stalls = min(least, worst), 0 if progressed else stalls + 1
            report(iteration + 1)
    gap = _duality_gap(objective, point) if objective.is_quadratic else None
    return Solution(point.theta, iteration, worst <= settings.tol, dual_gap=gap, point=point)


def _choose(objective: Objective, point: Point, first_size: int) -> tuple[Indices, bool]:
    """The support and as many violators again, and whether that is all of them.

    Where they are few, the features nearest to violating join them, which saves later rounds.
    """
    in_support = np.abs(point.theta[:, :-1]).max(axis=0) > 0
    if first_size >= len(in_support):
        return np.arange(len(in_support)), True
    excess = (np.abs(point.gradient) - objective.settings.lambda1) * objective.gradient_scale
    excess = np.where(in_support, -np.inf, excess.max(axis=0)[:-1])
    room, n_violators = max(first_size, int(in_support.sum())), int(np.sum(excess > 0))
    count = min(room, n_violators + N_SPARE, len(excess))
    in_support[np.argpartition(excess, -count)[-count:]] = True
    return np.flatnonzero(in_support), n_violators <= max(N_SPARE, room // 50)


def _backtrack(objective: Objective, point: Point, target: Floats) -> Point:
    for _ in range(MAX_TRIALS):
        trial = objective.at(target)
        if objective.is_quadratic or trial.value <= point.value + ROUNDING * abs(point.value):
            return trial
        target = (target + point.theta) / 2
    return point


def _duality_gap(objective: Objective, point: Point) -> float:
    """A bound on the distance to the optimal objective, from the rescaled residuals."""
    coef, gradient = point.theta[:, :-1], point.gradient[:, :-1]
    lambda1, l1_term = objective.settings.lambda1, objective.l1_term(point.theta)
    share = lambda1 / max(lambda1, float(np.abs(gradient).max()))
    smooth = point.value - l1_term
    return max(0.0, (1 - share) ** 2 * smooth + l1_term + share * float(np.vdot(coef, gradient)))
