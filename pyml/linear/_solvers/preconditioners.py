"""Decides which inverse Hessian L-BFGS starts from, and when to rebuild it.

A build is due once the passes since the last one have cost as much as it did. Costs are counted in
multiplications, never timed, so a fit always takes the same course.
"""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.objective import Point
from pyml.linear._solvers.inverses import (
    BlockInverse,
    DiagonalInverse,
    FullInverse,
    Inverse,
    KroneckerInverse,
)
from pyml.linear._solvers.lbfgs import Preconditioner

MAX_FULL_SIZE, MAX_BLOCK_WIDTH, MAX_BLOCK_VALUES = 700, 2048, 2**25
MAX_SPARSE_BLOCK_WIDTH = 1024
FEWEST_ROWS_PER_COLUMN, MOST_ROWS_PER_COLUMN, FEWEST_ROWS = 3, 60, 2000
CALL_COST = 3e6  # the Python around one pass
READ_COST = 16  # fetching one value from memory
EARLY_BUILDS = 2  # while the weights still move fast, a cheap inverse is as good as a dear one
PATIENT_BUILDS = 6  # needing more hints at a sample that misses something


class HessianPreconditioner(Preconditioner):
    """Follows a classifier's curvature as its weights move."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.objective = problem, problem.objective
        self.early, self.late = _inverses(problem)
        self.inverse, n_outputs = self.early, self.early.n_outputs
        per_row = self.early.row_length * (READ_COST + 2 * n_outputs) + 100 * n_outputs
        self.pass_cost = CALL_COST + problem.census.n_rows * per_row
        self.n_builds, self.n_steps, self.build_cost, self.violation_at_build = 0, 0, 0.0, math.inf

    def prepare(self, point: Point, violation: float) -> bool:
        self.n_steps += 1
        if self.n_builds and not self._is_due(violation):
            return False
        self.inverse = self.early if self.n_builds < EARLY_BUILDS else self.late
        n_rows = self._sample_size()
        self.n_builds, self.n_steps = self.n_builds + 1, 0
        self.build_cost, self.violation_at_build = self.inverse.cost(n_rows), violation
        self.build_cost += 2 * self.pass_cost * self.problem.is_sampling_a_pass
        return self.inverse.build(point.theta, n_rows, self.problem.damping(violation))

    def __call__(self, gradient: Floats) -> Floats:
        step = self.inverse.solve(gradient)
        step[:, -1] *= self.objective.settings.fit_intercept
        # Adding one vector to all classes changes no probability, and can only add to the penalty.
        return step - step.mean(axis=0) if self.problem.is_softmax else step

    def _is_due(self, violation: float) -> bool:
        if self.n_steps * self.pass_cost < self.build_cost:
            return False
        tol = self.objective.settings.tol
        if not 0 < tol < violation < self.violation_at_build:
            return True
        # At the present rate, finishing may cost less than building.
        rate = math.log(self.violation_at_build / violation) / self.n_steps
        return math.log(violation / tol) / rate * self.pass_cost > self.build_cost

    def _sample_size(self) -> int:
        """As many rows as cost about three passes, within bounds that follow the columns."""
        inverse = self.inverse
        affordable = 3 * self.pass_cost / max(inverse.cost(1) - inverse.cost(0), 1)
        most = MOST_ROWS_PER_COLUMN * inverse.width * (16 if self.problem.is_sampling_a_pass else 1)
        size = np.clip(affordable, FEWEST_ROWS_PER_COLUMN * inverse.width, most)
        doublings = min(max(self.n_builds - PATIENT_BUILDS, 0), 30)
        return min(max(int(size), FEWEST_ROWS) << doublings, self.problem.census.n_rows)


def _inverses(problem: Problem) -> tuple[Inverse, Inverse]:
    """The inverse for the first builds, and the one for the rest."""
    n_outputs, width = len(problem.objective.unit), len(problem.objective.diagonal)
    widest = MAX_BLOCK_WIDTH if problem.census.is_dense else MAX_SPARSE_BLOCK_WIDTH
    if width > widest or (n_outputs * width**2 > MAX_BLOCK_VALUES and not problem.is_softmax):
        return DiagonalInverse(problem), DiagonalInverse(problem)
    if not problem.is_softmax:
        return BlockInverse(problem), BlockInverse(problem)
    if n_outputs * width <= MAX_FULL_SIZE:
        return KroneckerInverse(problem), FullInverse(problem)
    if n_outputs * width**2 <= MAX_BLOCK_VALUES:
        return KroneckerInverse(problem), BlockInverse(problem)
    return KroneckerInverse(problem), KroneckerInverse(problem)
