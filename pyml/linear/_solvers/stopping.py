"""The loop that all iterative methods share, and the test that ends it.

A small gradient proves nothing: it is also small along the difference of two nearly equal columns,
and along a column whose variance is that of one wild value. So it only opens the test. The proof is
a duality gap or a Newton decrement, and no change of the columns alters either.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats
from pyml._progress import progress
from pyml.linear._problem.curvature import Curvature
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.options import SolverOptions

ROUNDING = 1e-12  # values within this share of each other may differ by rounding alone
PATIENCE = 20  # steps without a new best, after which rounding is taken to have ended the descent
SLOW_STEPS = 100  # a method that needs more is worth replacing by its refined form
SAMPLING_SLACK = 10  # by which two estimates of one decrement may differ
# A decrement from part of the Hessian can be too small, so it is asked for two more digits.
PARTIAL_SHARE = 1e-4
# Newton's step moves a score about 1 along an exponential tail. This many of them fade a row by
# exp(-300), which outweighs the square of any value that float32 can hold.
FAR_STEPS = 300


class NewtonStep(NamedTuple):
    """The move to the minimum of a quadratic model, and the fall that the model predicts.

    The model has the curvature of a sample of `n_rows`, or of all rows. It `is_complete` unless it
    leaves out the coupling between some parameters.
    """

    move: Floats
    fall: float
    n_rows: int | None
    is_complete: bool


class Method(ABC):
    """One way downhill."""

    name: str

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
    point, tol = objective.at(start), options.tol
    lowest = flattest = math.inf
    n_idle = n_flat = n_untested = 0  # steps since a new best, flat ones and all since a test
    with progress(options.verbose, method.name, None) as report:
        for iteration in range(min(n_done, options.max_iter), options.max_iter + 1):
            report(iteration)
            if observe is not None:
                observe(iteration, point.value, point.theta)
            violation, allowed = objective.violation(point), tol * objective.size(point)
            is_flat = violation <= tol
            if is_flat and objective.duality_gap(point) <= allowed:
                return Result(point, iteration, True, _is_scaled_up(objective, point))
            if point.value < lowest - ROUNDING * abs(point.value) or tol < violation < flattest:
                n_idle, lowest, flattest = 0, min(lowest, point.value), min(flattest, violation)
            is_stuck, is_last = n_idle >= PATIENCE + iteration // 10, iteration == options.max_iter
            is_due = _is_test_due(objective, method, point, tol, is_flat, n_flat, n_untested)
            if tol >= 0 and (is_due or is_stuck or (is_last and is_flat)):
                was_tested, method = n_untested < iteration - n_done, method.refined(point)
                is_final = is_stuck and was_tested  # even the refined method gets no further
                point, verdict = _test(objective, method, point, tol, is_flat, is_final)
                if verdict is not None:
                    return Result(point, iteration, *verdict)
                n_flat, n_untested, n_idle = 0, 0, n_idle * was_tested
            if is_last:
                break
            reached = method.advance(point, violation)
            if reached is None:
                n_idle += options.max_iter
            point = point if reached is None else reached
            n_idle, n_flat, n_untested = n_idle + 1, n_flat + is_flat, n_untested + 1
    return Result(point, iteration, False)


def _is_test_due(
    objective: Objective,
    method: Method,
    point: Point,
    tol: float,
    is_flat: bool,
    n_flat: int,
    n_untested: int,
) -> bool:
    """Once the steps have cost as much as a test; sooner if it is the only way out, and may pass."""
    if not is_flat:
        return n_untested >= SLOW_STEPS and n_untested >= 3 * method.newton_cost(point)
    if n_flat + 1 >= method.newton_cost(point):
        return True
    has_gap = objective.penalty.has_ridge or objective.penalty.lambda1
    return not has_gap and method.expected_fall(point) <= tol**2 * objective.size(point)


def _test(
    objective: Objective,
    method: RefinedMethod,
    point: Point,
    tol: float,
    is_flat: bool,
    is_final: bool,
) -> tuple[Point, tuple[bool, bool] | None]:
    """The point to go on from; and, if the search ends, whether it converged and is unbounded.

    The aim is a fall of tol^2, as a gradient of tol gives on uncorrelated columns. Where rounding
    forbids that, tol will do.
    """
    step, allowed = method.newton_step(point), tol * objective.size(point)
    aim = tol * allowed * (SAMPLING_SLACK if step.is_complete else PARTIAL_SHARE)
    if not step.fall <= allowed or not (is_flat or is_final):
        return point, (False, False) if is_final else None
    is_near = step.fall <= aim or is_final
    if not (is_near or step.fall * FAR_STEPS <= allowed):
        return point, None
    n_fading, n_running = _count_fading(objective, point, step.move, step.n_rows)
    if not n_fading:
        return point, (True, False) if is_near else None
    # The model holds only while the curvature does. That of one wild row can hide all the others'
    # slope, yet fade within a step. So look again from far beyond, where such rows are gone.
    is_unbounded = n_running > 0 and objective.penalty.is_zero
    far = objective.at(point.theta + FAR_STEPS * step.move)
    if far.value <= point.value + allowed:
        if method.newton_step(far).fall > allowed:
            return far, None
        return point, (True, is_unbounded)
    return point, (True, is_unbounded) if is_final else None


def _is_scaled_up(objective: Objective, point: Point) -> bool:
    """Whether an unpenalised loss has all but vanished only because the scores are large."""
    return objective.penalty.is_zero and _count_fading(objective, point, point.theta, None)[1] > 0


def _count_fading(
    objective: Objective, point: Point, move: Floats, n_rows: int | None
) -> tuple[int, int]:
    problem = objective.problem
    if problem.loss.is_quadratic:
        return 0, 0
    arguments = problem.loss, point.theta, move
    return problem.sum_curvature(Curvature.count_fading, point.theta, n_rows, *arguments)


def dot(left: Floats, right: Floats) -> float:
    return float(np.vdot(left, right))
