"""Preconditioned L-BFGS (Liu and Nocedal, 1989). SciPy's takes no preconditioner."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.line_search import exact_search, wolfe_search
from pyml.linear._solvers.preconditioner import Preconditioner
from pyml.linear._solvers.stopping import NewtonStep, RefinedMethod, dot

MEMORY = 12  # more pairs seldom save a pass
NEWTON_LIKE_STEPS = 30  # with a Hessian that follows the weights, more mean too much damping


class Pair(NamedTuple):
    """A step, the change of gradient that it caused, and their inner product."""

    move: Floats
    change: Floats
    curvature: float


class Lbfgs(RefinedMethod):
    """Without `memory` it is gradient descent, at the rate of Barzilai and Borwein (1988)."""

    def __init__(self, objective: Objective, precondition: Preconditioner, memory: int) -> None:
        self.objective, self.precondition, self.memory = objective, precondition, memory
        self.name = "L-BFGS" if memory else "gradient descent"
        if precondition.best.is_complete and not precondition.is_fixed:
            self.usual_steps = NEWTON_LIKE_STEPS
        self.pairs: deque[Pair] = deque(maxlen=max(memory, 1))

    def advance(self, point: Point, violation: float) -> Point | None:
        if self.precondition.prepare(point, violation):
            self.pairs.clear()
        is_conjugate = self.memory and self.objective.is_quadratic and self.precondition.is_fixed
        while is_conjugate and len(self.pairs) > 1:  # the last pair stands for all earlier ones
            self.pairs.popleft()
        direction = two_loop(point.gradient, self.pairs, self.memory, self.precondition)
        reached = (exact_search if is_conjugate else wolfe_search)(self.objective, point, direction)
        if reached is not None:
            remember(self.pairs, reached.theta - point.theta, reached.gradient - point.gradient)
        elif self.pairs:
            self.pairs.clear()
            return point
        return reached

    def refined(self, point: Point) -> Self:
        return self

    def newton_cost(self, point: Point) -> float:
        return self.precondition.refining_cost()

    def expected_fall(self, point: Point) -> float:
        if not (self.precondition.is_fixed or self.precondition.n_builds):
            return math.inf
        return dot(point.gradient, self.precondition(point.gradient)) / 2

    def newton_step(self, point: Point) -> NewtonStep:
        inverse, n_rows = self.precondition.refine(point)
        self.pairs.clear()
        move = -self.precondition(point.gradient)
        fall = -dot(point.gradient, move) / 2
        return NewtonStep(move, fall, n_rows, inverse.is_complete, inverse.is_singular)


def remember(pairs: deque[Pair], move: Floats, change: Floats) -> None:
    if (curvature := dot(move, change)) > 0:
        pairs.append(Pair(move, change, curvature))


def two_loop(
    gradient: Floats, pairs: Sequence[Pair], memory: int, precondition: Callable[[Floats], Floats]
) -> Floats:
    """-H^-1 gradient, where H is the preconditioner's guess, corrected to agree with the pairs."""
    direction, used, shares = -gradient, pairs if memory else (), []
    for pair in reversed(used):
        shares.append(dot(pair.move, direction) / pair.curvature)
        direction -= shares[-1] * pair.change
    direction = precondition(direction)
    if pairs and (guessed := dot(pairs[-1].change, precondition(pairs[-1].change))) > 0:
        direction *= pairs[-1].curvature / guessed
    for pair, share in zip(used, reversed(shares), strict=True):
        direction += (share - dot(pair.change, direction) / pair.curvature) * pair.move
    return direction
