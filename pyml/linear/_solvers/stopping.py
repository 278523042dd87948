"""The loop that all iterative methods share, and the test that ends it.

A small gradient proves nothing: it is also small along the difference of two nearly equal columns,
and along a column whose variance is that of one wild value. So it only opens the test. The proof is
a duality gap or a Newton decrement, and no change of the columns alters either.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats
from pyml._progress import progress
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._problem.row_block import RowBlock
from pyml.linear._problem.runaway import has_runaway_column
from pyml.linear._solvers.options import SolverOptions

ROUNDING = 1e-12  # values within this share of each other may differ by rounding alone
PATIENCE = 20  # steps without a new best, after which rounding is taken to have ended the descent
NOTABLE_SHARE = 0.01  # of the tolerance: the least fall that counts as a new best
SAMPLING_SLACK = 10  # by which two estimates of one decrement may differ
# A decrement from part of the Hessian can be too small, so it is asked for two more digits.
PARTIAL_SHARE = 1e-4
# Newton's step moves a score about 1 along an exponential tail. This many of them fade a row by
# exp(-300), which outweighs the square of any value that float32 can hold.
FAR_STEPS = 300


class NewtonStep(NamedTuple):
    """The move to the minimum of a quadratic model, and the fall that the model predicts.

    The model has the curvature of a sample of `n_rows`, or of all rows. It `is_complete` unless it
    leaves out the coupling between some parameters, and `is_singular` if it lacks a direction.
    """

    move: Floats
    fall: float
    n_rows: int | None
    is_complete: bool
    is_singular: bool = False


class Method(ABC):
    """One way downhill."""

    name: str
    usual_steps = 100  # if it needs more, it is worth replacing by its refined form

    @abstractmethod
    def advance(self, point: Point, violation: float) -> Point | None:
        """The next point, or None if none is lower."""

    @abstractmethod
    def refined(self, point: Point) -> "RefinedMethod":
        """A method that uses the most accurate Hessian that is affordable. It may be this one."""

    @abstractmethod
    def newton_cost(self, point: Point) -> float:
        """The price of the refined method's Newton step, in steps of this one."""

    def expected_fall(self, point: Point) -> float:
        """A cheap guess at the distance to the minimum."""
        return math.inf


class RefinedMethod(Method):
    @abstractmethod
    def newton_step(self, point: Point) -> NewtonStep:
        """From a fresh, undamped Hessian."""


class Result(NamedTuple):
    point: Point
    n_iter: int
    converged: bool
    is_unbounded: bool = False


def iterate(
    objective: Objective,
    method: Method,
    start: Floats,
    options: SolverOptions,
    n_done: int = 0,
    observe: Callable[[int, float, Floats], None] | None = None,
) -> Result:
    """Minimise from `start`, which took `n_done` of the allowed steps to reach."""
    search = _Search(objective, method, start, options)
    with progress(options.verbose, method.name, None) as report:
        for iteration in range(min(n_done, options.max_iter), options.max_iter + 1):
            report(iteration)
            if observe is not None:
                observe(iteration, search.point.value, search.point.theta)
            is_last = iteration == options.max_iter
            if search.has_ended(iteration, is_last) or is_last:
                break
            search.advance()
    is_unbounded = search.is_unbounded or (search.is_doubtful and search.has_runaway_column)
    return Result(search.point, iteration, search.converged, is_unbounded)


class _Search:
    """The state of one descent."""

    def __init__(self, objective: Objective, method: Method, start: Floats, options: SolverOptions):
        self.objective, self.method = objective, method
        self.tol, self.is_rough = options.tol, options.rough
        self.point, self.violation = objective.at(start), math.inf
        self.converged = self.is_unbounded = self.was_tested = False
        self.is_doubtful = True  # no step has ruled out rows that have run off
        self.lowest = self.flattest = math.inf
        self.confirmed_value = math.inf  # where the last Newton step found nothing to gain
        self.n_idle = 0.0  # steps since a new best
        self.n_untested = self.n_flat = 0  # steps since a test, and those with a small gradient

    def advance(self) -> None:
        reached = self.method.advance(self.point, self.violation)
        self.point = reached or self.point
        self.n_idle += 1 if reached else math.inf
        self.n_untested += 1
        self.n_flat += self.violation <= self.tol

    def has_ended(self, iteration: int, is_last: bool) -> bool:
        objective, point, tol = self.objective, self.point, self.tol
        self.violation = violation = objective.violation(point)
        if tol < 0 or self.is_rough:
            return violation <= tol
        if violation <= tol and objective.duality_gap(point) <= tol * objective.size(point):
            self.converged, self.is_unbounded = True, _has_no_zero(objective)
            self.is_doubtful = False
            return True
        notable = ROUNDING * abs(point.value)
        if violation <= tol and objective.penalty.is_zero:  # the objective may fall for ever
            notable = max(notable, NOTABLE_SHARE * tol * objective.size(point))
        if point.value < self.lowest - notable or tol < violation < self.flattest:
            self.lowest, self.flattest = (
                min(self.lowest, point.value),
                min(self.flattest, violation),
            )
            self.n_idle = 0
        # A long descent has long pauses too.
        is_stuck = self.n_idle >= PATIENCE + iteration / 10
        if not (is_stuck or (is_last and violation <= tol) or self._is_test_due()):
            return False
        self.method, self.n_untested, self.n_flat = self.method.refined(point), 0, 0
        is_final = is_stuck and self.was_tested
        if not self.was_tested:  # the refined method gets its own chance
            self.was_tested, self.n_idle = True, 0
        step = self.method.newton_step(point)
        if self._passes_test(self.method, step, is_final):
            self.converged = True
        elif is_final:
            self.converged = self.confirmed_value - point.value <= tol * objective.size(point)
            self.point = point
        self.is_doubtful = step.is_singular or not (self.converged and step.is_complete)
        # Wide data have thousands of ways to run off, and following them all is not worth it.
        is_endless = violation <= tol and not step.is_complete and self.has_runaway_column
        return self.converged or is_final or is_endless

    @cached_property
    def has_runaway_column(self) -> bool:
        return self.objective.penalty.is_zero and has_runaway_column(self.objective.problem)

    def _is_test_due(self) -> bool:
        """Once the steps have cost as much as a test; sooner if no gap can end the search."""
        objective, method, point = self.objective, self.method, self.point
        if self.violation > self.tol:
            return self.n_untested >= method.usual_steps and self.n_untested >= method.newton_cost(
                point
            )
        if self.n_flat + 1 >= method.newton_cost(point):
            return True
        has_gap = objective.penalty.has_ridge or objective.penalty.has_lasso
        return not has_gap and method.expected_fall(point) <= self.tol**2 * objective.size(point)

    def _passes_test(self, method: RefinedMethod, step: NewtonStep, is_final: bool) -> bool:
        """The aim is a fall of tol^2, as a gradient of tol gives on uncorrelated columns.

        Where rounding forbids that, and the search is stuck, tol will do.
        """
        objective, point = self.objective, self.point
        allowed = self.tol * objective.size(point)
        if not step.fall <= allowed:
            return False
        self.confirmed_value = point.value
        aim = self.tol * allowed * (SAMPLING_SLACK if step.is_complete else PARTIAL_SHARE)
        is_flat = self.violation <= self.tol
        is_near = is_final or (is_flat and step.fall <= aim)
        if not (is_near or (is_flat and step.fall * FAR_STEPS <= allowed)):
            return False
        n_fading, n_running = _count_fading(objective, point, step.move, step.n_rows)
        self.is_unbounded = n_running > 0 and objective.penalty.is_zero
        if not n_fading or step.n_rows is not None:  # a later test takes all rows
            return is_near and not n_fading
        # The model holds only while the curvature does. That of one wild row can hide the slope of
        # all the others, yet fade within a step. So look again from where such rows are gone.
        far = objective.at(objective.penalty.feasible(point.theta + FAR_STEPS * step.move))
        if not far.value <= point.value + allowed:
            return False
        if method.newton_step(far).fall <= allowed:
            return True
        self.point, self.is_unbounded = far, False
        return False


def _has_no_zero(objective: Objective) -> bool:
    """Whether the objective can only approach its floor: a classifier's loss without a margin."""
    loss = objective.problem.loss
    return objective.penalty.is_zero and loss.n_classes > 0 and loss.margin is None


def _count_fading(
    objective: Objective, point: Point, move: Floats, n_rows: int | None
) -> tuple[int, int]:
    problem = objective.problem
    if problem.loss.is_quadratic:
        return 0, 0
    size = problem.columns.n_rows if n_rows is None else n_rows
    n_fading, n_running = problem.total(RowBlock.count_fading, point.theta, move, size)
    return int(n_fading), int(n_running)


def dot(left: Floats, right: Floats) -> float:
    return float(np.vdot(left, right))
