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
    """Other weights may do as well if it `may_tie`: the fit is perfect, or its Hessian singular."""

    point: Point
    n_iter: int
    converged: bool
    is_unbounded: bool = False
    may_tie: bool = False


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
    return Result(search.point, iteration, search.converged, is_unbounded, search.may_tie)


class _Progress:
    """Counts the steps since the objective, or a gradient that is not yet small, had a new best."""

    def __init__(self) -> None:
        self.lowest = self.flattest = math.inf
        self.n_idle = 0.0

    def note(self, value: float, notable_fall: float, violation: float) -> None:
        if value < self.lowest - notable_fall or violation < self.flattest:
            self.lowest, self.flattest = min(self.lowest, value), min(self.flattest, violation)
            self.n_idle = 0

    def is_stuck(self, iteration: int) -> bool:
        return self.n_idle >= PATIENCE + iteration / 10  # a long descent has long pauses too


class _Search:
    """The state of one descent. It is flat where the gradient is within `tol`."""

    def __init__(self, objective: Objective, method: Method, start: Floats, options: SolverOptions):
        self.objective, self.method, self.options = objective, method, options
        self.point, self.violation, self.progress = objective.at(start), math.inf, _Progress()
        self.converged = self.is_unbounded = self.may_tie = self.was_tested = False
        self.is_doubtful = True  # nothing has ruled out rows that have run off already
        self.confirmed_value = math.inf  # where a Newton step last found nothing to gain
        self.jumped_value = math.inf  # where a look from afar last found something
        self.n_untested = self.n_flat = 0  # the steps since a test, and the flat ones of them

    @property
    def is_flat(self) -> bool:
        return self.violation <= self.options.tol

    @property
    def allowed(self) -> float:
        """How far above its minimum the objective may end."""
        return self.options.tol * self.objective.size(self.point)

    @cached_property
    def has_runaway_column(self) -> bool:
        return self.objective.penalty.is_zero and has_runaway_column(self.objective.problem)

    def advance(self) -> None:
        reached = self.method.advance(self.point, self.violation)
        self.point = reached or self.point
        self.progress.n_idle += 1 if reached else math.inf
        self.n_untested, self.n_flat = self.n_untested + 1, self.n_flat + self.is_flat

    def has_ended(self, iteration: int, is_last: bool) -> bool:
        objective, point = self.objective, self.point
        self.violation = objective.violation(point)
        if self.options.tol < 0 or self.options.rough:
            return self.is_flat
        if self.is_flat and objective.duality_gap(point) <= self.allowed:
            self.converged, self.is_doubtful = True, False
            self.is_unbounded, self.may_tie = _has_no_zero(objective), objective.penalty.is_zero
            return True
        notable = ROUNDING * abs(point.value)
        if self.is_flat and objective.penalty.is_zero:  # the objective may fall for ever
            notable = max(notable, NOTABLE_SHARE * self.allowed)
        self.progress.note(point.value, notable, max(self.violation, self.options.tol))
        is_due = self.progress.is_stuck(iteration) or (is_last and self.is_flat)
        return (is_due or self._is_test_affordable()) and self._test(iteration, is_last)

    def _is_test_affordable(self) -> bool:
        """Once the steps have cost as much as a test; sooner if no gap can end the search."""
        method, point, penalty = self.method, self.point, self.objective.penalty
        if not self.is_flat:
            is_slow = self.n_untested >= method.usual_steps
            return is_slow and self.n_untested >= method.newton_cost(point)
        if self.n_flat + 1 >= method.newton_cost(point):
            return True
        has_gap = penalty.has_ridge or penalty.has_lasso
        return not has_gap and method.expected_fall(point) <= self.options.tol * self.allowed

    def _test(self, iteration: int, is_last: bool) -> bool:
        """Judge the point by a Newton step, and return whether the search ends."""
        point, method = self.point, self.method.refined(self.point)
        if not self.was_tested:  # the refined method gets its own chance
            self.progress.n_idle = 0
        self.method, self.was_tested, self.n_untested, self.n_flat = method, True, 0, 0
        step = method.newton_step(point)
        self.converged = self._accepts(method, step, is_last or self.progress.is_stuck(iteration))
        is_stuck = self.progress.is_stuck(iteration)
        if is_stuck and not self.converged:
            # Whatever was seen from afar could not be reached: a wild row is a wall.
            self.point = point
            self.converged = self.confirmed_value - point.value <= self.allowed
        self.may_tie = step.is_singular
        self.is_doubtful = step.is_singular or not (self.converged and step.is_complete)
        # Wide data have thousands of ways to run off, and following them all is not worth it.
        is_endless = self.is_flat and not step.is_complete and self.has_runaway_column
        return self.converged or is_stuck or is_endless

    def _accepts(self, method: RefinedMethod, step: NewtonStep, is_final: bool) -> bool:
        """The aim is a fall of tol^2, as a gradient of tol gives on uncorrelated columns.

        Where no further step can be taken, tol will do.
        """
        objective, point, allowed = self.objective, self.point, self.allowed
        if not step.fall <= allowed:
            return False
        self.confirmed_value = point.value
        aim = self.options.tol * allowed * (SAMPLING_SLACK if step.is_complete else PARTIAL_SHARE)
        is_near = is_final or (self.is_flat and step.fall <= aim)
        if not (is_near or (self.is_flat and step.fall * FAR_STEPS <= allowed)):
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
        if point.value < self.jumped_value - allowed:
            self.jumped_value, self.progress.n_idle = point.value, 0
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
