"""Proximal Newton steps on a growing working set, for objectives with an L1 term.

Each round scans all features once, then solves a quadratic model on the non-zero weights and the
worst violators (Bertrand et al., 2022). For least squares that model is exact.
"""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.curvature import Mask
from pyml.linear._problem.hessian import MAX_FACTORED
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.l1.column_lasso import ColumnModel
from pyml.linear._solvers.l1.gram_lasso import JITTER, minimize_on_hessian
from pyml.linear._solvers.line_search import descent_along, wolfe_search
from pyml.linear._solvers.preconditioner import MOST_ROWS_PER_COLUMN, damping
from pyml.linear._solvers.stopping import NewtonStep, RefinedMethod

FIRST_SIZE = 250  # columns, whose Gram matrix costs about a pass over wide data
N_SPARE = 50  # columns near to violating, which save a later round
FEWEST_ROWS = 4000  # in a sample, which doubles every so many rounds:
ROUNDS_PER_DOUBLING = 8
PASSES_PER_ROUND = 10  # what the sweeps of a round cost, roughly


class WorkingSets(RefinedMethod):
    """On sparse `columns` if given; else, and once refined, on the Hessian of the working set."""

    name = "working sets"
    usual_steps = 20

    def __init__(self, objective: Objective, tol: float, columns: ColumnModel | None = None):
        self.objective, self.problem, self.tol = objective, objective.problem, tol
        self.columns, self.is_refined, self.n_rounds = columns, False, 0
        self.last_target: tuple[Point, Floats] | None = None

    def advance(self, point: Point, violation: float) -> Point | None:
        if self.last_target is not None and self.last_target[0] is point:
            target = self.last_target[1]
        else:
            target = self._minimize_model(point, violation)
        return wolfe_search(self.objective, point, target - point.theta, longest=1)

    def refined(self, point: Point) -> "WorkingSets":
        if fits_hessian(self.objective, point):
            self.columns, self.is_refined = None, True
        return self

    def newton_cost(self, point: Point) -> float:
        rounds = hessian_cost(self.objective, point) / PASSES_PER_ROUND
        return rounds + 2 if self.columns else min(rounds, 2)

    def newton_step(self, point: Point) -> NewtonStep:
        target = self._minimize_model(point, self.objective.violation(point))
        self.last_target = point, target
        # Without its curvature, the model falls up to twice as far.
        fall = abs(descent_along(self.objective, point, target - point.theta))
        return NewtonStep(target - point.theta, fall, None, self.is_refined)

    def _minimize_model(self, point: Point, violation: float) -> Floats:
        objective, problem = self.objective, self.problem
        chosen, is_complete = _choose(objective, point)
        columns = np.flatnonzero(chosen[:, :-1].any(axis=0))
        # Far from the optimum a rough solve will do, unless the model is exact and complete.
        rough = 0 if is_complete and objective.is_quadratic else min(0.1, violation**0.5)
        tol = max(min(self.tol, violation) / 100, 1e-15, rough * violation) * problem.null.unit
        self.n_rounds += 1
        if self.columns is not None:
            return self.columns.minimize(point, columns, tol)
        n_rows = max(MOST_ROWS_PER_COLUMN * len(columns), FEWEST_ROWS)
        n_rows <<= min(self.n_rounds // ROUNDS_PER_DOUBLING, 30)
        damped = JITTER**2 if objective.is_quadratic else damping(violation)
        if self.is_refined:
            return minimize_on_hessian(objective, point, chosen, None, 0.0, tol.min())
        return minimize_on_hessian(objective, point, chosen, n_rows, damped, tol.min())


def fits_hessian(objective: Objective, point: Point) -> bool:
    """Whether the Hessians of the working set can be factored."""
    return _largest_part(objective, point) <= MAX_FACTORED


def hessian_cost(objective: Objective, point: Point) -> float:
    """Of those Hessians on all rows, in passes."""
    problem, size = objective.problem, _largest_part(objective, point)
    length = size if problem.loss.is_coupled else min(size, problem.row_length)
    n_parts = 1 if problem.loss.is_coupled else problem.loss.n_outputs
    return n_parts * (problem.columns.n_rows * length**2 + size**3) / 2 / problem.pass_cost


def _largest_part(objective: Objective, point: Point) -> int:
    counts = _choose(objective, point)[0].sum(axis=1)
    return int(counts.sum() if objective.problem.loss.is_coupled else counts.max())


def _choose(objective: Objective, point: Point) -> tuple[Mask, bool]:
    """The support and as many violators again, and whether that is nearly all of them."""
    chosen = point.theta != 0
    chosen[:, -1] = False
    n_outputs, n_columns = len(chosen), chosen.shape[1] - 1
    room = max(FIRST_SIZE * n_outputs, int(chosen.sum()))
    pull = objective.penalty.pull(objective.centred_gradient(point)[:, :-1])
    excess = (pull - objective.penalty.lambda1) * objective.gradient_scale[:, :-1]
    excess = np.where(chosen[:, :-1], -math.inf, excess).ravel()
    n_violators = int(np.sum(excess > 0))
    wanted = room if n_columns <= FIRST_SIZE and objective.is_quadratic else n_violators + N_SPARE
    count = min(room, wanted, len(excess))
    chosen[np.divmod(np.argpartition(excess, -count)[-count:], n_columns)] = True
    return chosen, n_violators <= max(N_SPARE, room // 50) or count == len(excess)
