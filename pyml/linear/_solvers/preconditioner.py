"""Decides which inverse Hessian L-BFGS starts from, and when to rebuild it.

A build is due once the passes since the last one have cost as much as it did.
"""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.hessian import MAX_FACTORED
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.inverses import (
    CholeskyInverse,
    DiagonalInverse,
    Inverse,
    KroneckerInverse,
)

# Up to these sizes a factor saves more passes than it costs. Sparse passes are the cheaper.
MAX_COUPLED_SIZE, MAX_DENSE_WIDTH, MAX_SPARSE_WIDTH = 700, 2048, 1024
MAX_FACTOR_VALUES = 2**25  # 256 MB for the factors of all outputs
HEAVY_COLUMNS = 512  # in the factor of a Hessian too large for a whole one
# A sample of m rows for each column gets the eigenvalues right to about 2 / sqrt(m).
FEWEST_ROWS_PER_COLUMN, MOST_ROWS_PER_COLUMN, FEWEST_ROWS = 3, 60, 2000
# Under this violation the curvature hardly moves any more, so one large sample can serve to the
# end, for as long as each step gains the factor below. On a cluster any sample costs a whole pass.
SETTLED, GOOD_GAIN, LARGE_SAMPLE_FACTOR = 1e-2, 4, 8
MAX_COPIED_SHARE = 0.1  # of the rows, in the large samples of all outputs
SCATTER_COST = 10  # of a product that is added at a scattered place
EARLY_BUILDS = 2  # while the weights still move fast, a cheap inverse is as good as a dear one
PATIENT_BUILDS = 6  # needing more hints at a sample that misses something
SAMPLED_TESTS = 3  # a test can fail narrowly, but hardly so often
# Undamped builds can differ so much that past steps mislead, and L-BFGS must start afresh. An
# inexact one leaves it work to do, so it gets this many steps first.
INEXACT_STEPS = 30


def damping(violation: float) -> float:
    """Guards steps from a sample's blind spots, fading with the gradient as Levenberg's does."""
    return max(1e-3 * min(violation, 1), 1e-10)


class Preconditioner:
    """Follows the curvature as the weights move; or `is_fixed` at a diagonal until refined."""

    def __init__(self, objective: Objective, tol: float, is_fixed: bool = False) -> None:
        self.objective, self.problem, self.tol = objective, objective.problem, tol
        (self.early, self.late), self.best = _steering_inverses(objective), _best_inverse(objective)
        self.inverse = DiagonalInverse.typical(objective) if is_fixed else self.early
        self.is_fixed, self.n_refined = is_fixed, 0
        self.n_builds, self.n_steps, self.build_cost, self.violation_at_build = 0, 0, 0.0, math.inf

    def __call__(self, gradient: Floats) -> Floats:
        step = self.inverse.solve(gradient)
        step[:, -1] *= self.problem.fit_intercept
        return step - step.mean(axis=0) if self.objective.has_zero_sum else step

    def prepare(self, point: Point, violation: float) -> bool:
        """Get ready for a step from the point; return whether past steps are now of no use."""
        self.n_steps += 1
        if self.is_fixed or (self.n_builds and not self._is_due(violation)):
            return False
        if self.n_refined:
            self.refine(point)
        else:
            inverse = self.early if self.n_builds < EARLY_BUILDS else self.late
            n_rows = self._sample_size(inverse, violation < SETTLED and self.tol < SETTLED**2)
            self._build(inverse, point, n_rows, damping(violation))
        self.violation_at_build = violation
        is_whole = self.inverse.is_complete and self.n_rows is None
        return self.n_refined > 0 or (is_whole and self._is_exact)

    def refine(self, point: Point) -> tuple[Inverse, int | None]:
        """Build the best inverse, undamped. Return it, and the size of its sample.

        A sample is trusted only a few times, and only if it curves every direction.
        """
        self._build(self.best, point, self._refining_size(), 0.0)
        if self.best.is_singular and self.n_rows is not None:
            self._build(self.best, point, None, 0.0)
        self.n_refined, self.is_fixed = self.n_refined + 1, self.objective.is_quadratic
        self.n_steps = -1
        return self.best, self.n_rows and self.n_rows * len(self.best.masks)

    def refining_cost(self) -> float:
        """In passes."""
        n_rows = self._refining_size() or self.problem.columns.n_rows
        cost = self.best.cost(n_rows) / self.problem.pass_cost
        return cost if self._is_exact else max(cost, INEXACT_STEPS)

    @property
    def _is_exact(self) -> bool:
        return self.best.is_complete and self.objective.penalty.is_elastic_net

    def _build(self, inverse: Inverse, point: Point, n_rows: int | None, damped: float) -> None:
        inverse.build(point.theta, n_rows, damped)
        self.inverse, self.n_rows = inverse, n_rows
        self.n_builds, self.n_steps = self.n_builds + 1, 0
        self.build_cost = inverse.cost(n_rows or self.problem.columns.n_rows)
        self.build_cost += 2 * self.problem.pass_cost * (self.problem.whole is None)

    def _is_due(self, violation: float) -> bool:
        pass_cost = self.problem.pass_cost
        if self.n_steps * pass_cost < self.build_cost:
            return False
        if self.n_refined and not self._is_exact and self.n_steps < INEXACT_STEPS:
            return False
        if not 0 < self.tol < violation < self.violation_at_build < math.inf:
            return True
        rate = math.log(self.violation_at_build / violation) / self.n_steps
        if self.violation_at_build < SETTLED and rate > math.log(GOOD_GAIN):
            return False
        # A build saves perhaps half of the steps that finishing would take at the present rate.
        return math.log(violation / self.tol) / rate * pass_cost / 2 > self.build_cost

    def _refining_size(self) -> int | None:
        return self._sample_size(self.best, False) if self.n_refined < SAMPLED_TESTS else None

    def _sample_size(self, inverse: Inverse, is_large: bool) -> int | None:
        """As many rows as cost about three passes, within bounds that follow the columns."""
        problem, width = self.problem, self.problem.shape[1]
        affordable = 3 * problem.pass_cost / max(inverse.cost(1) - inverse.cost(0), 1)
        if not problem.columns.is_dense and affordable >= SCATTER_COST * problem.columns.n_rows:
            return None  # short rows, whose rare levels a sample would serve badly
        most = max(MOST_ROWS_PER_COLUMN * width, FEWEST_ROWS)
        if problem.whole is None:
            most *= LARGE_SAMPLE_FACTOR
        elif is_large:
            room = int(MAX_COPIED_SHARE * problem.columns.n_rows / problem.loss.n_outputs)
            most = max(most, min(LARGE_SAMPLE_FACTOR * most, room))
        size = int(np.clip(affordable, FEWEST_ROWS_PER_COLUMN * width, most))
        size = max(size, FEWEST_ROWS) << min(max(self.n_builds - PATIENT_BUILDS, 0), 30)
        return size if size < problem.columns.n_rows else None


def _steering_inverses(objective: Objective) -> tuple[Inverse, Inverse]:
    """The inverse for the first builds, and the one for the rest."""
    problem = objective.problem
    n_outputs, width = problem.shape
    blocks_fit = n_outputs * width**2 <= MAX_FACTOR_VALUES
    widest = MAX_SPARSE_WIDTH if problem.columns.is_sparse else MAX_DENSE_WIDTH
    if width > widest or not (blocks_fit or problem.loss.is_coupled):
        return (DiagonalInverse(objective),) * 2
    if not problem.loss.is_coupled:
        return (CholeskyInverse(objective, False),) * 2
    early, is_small = KroneckerInverse(objective), n_outputs * width <= MAX_COUPLED_SIZE
    return early, CholeskyInverse(objective, is_small) if is_small or blocks_fit else early


def _best_inverse(objective: Objective) -> CholeskyInverse:
    n_outputs, width = objective.problem.shape
    if objective.problem.loss.is_coupled and n_outputs * width <= MAX_FACTORED:
        return CholeskyInverse(objective, True)
    widest = min(math.isqrt(MAX_FACTOR_VALUES // n_outputs), MAX_FACTORED)
    return CholeskyInverse(
        objective, False, None if width <= widest else min(widest, HEAVY_COLUMNS)
    )
