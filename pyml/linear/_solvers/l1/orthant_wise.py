"""L-BFGS within one orthant at a time, for objectives with an L1 term (Andrew and Gao, 2007).

It works in centred columns, where a weight can stop at zero without upsetting the intercept.
"""

from collections import deque

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.l1.working_set import WorkingSets, fits_hessian, hessian_cost
from pyml.linear._solvers.lbfgs import Pair, remember, two_loop
from pyml.linear._solvers.line_search import MAX_TRIALS, has_fallen
from pyml.linear._solvers.stopping import NewtonStep, RefinedMethod, dot

# A pair is dropped if the free weights had less than this share of its curvature.
KEPT_CURVATURE = 0.1


class OrthantWise(RefinedMethod):
    """Without `memory` it is projected gradient descent."""

    def __init__(self, objective: Objective, tol: float, memory: int) -> None:
        self.objective, self.tol, self.memory = objective, tol, memory
        self.name = "L-BFGS" if memory else "gradient descent"
        self.pairs: deque[Pair] = deque(maxlen=max(memory, 1))

    def advance(self, point: Point, violation: float) -> Point | None:
        objective, slope = self.objective, self.objective.slope(point)
        direction, gradient = self._direction(point, slope), objective.centred_gradient(point)
        for halvings in range(MAX_TRIALS):
            move = self._projected(point, slope, direction / 2**halvings)
            if (descent := dot(slope, move)) < 0:
                trial = objective.at(point.theta + self._uncentred(move))
                change = objective.centred_gradient(trial) - gradient
                if has_fallen(point, trial, descent, descent + dot(change, move)):
                    remember(self.pairs, move, change)
                    return trial
        had_pairs = bool(self.pairs)
        self.pairs.clear()
        return point if had_pairs else None

    def refined(self, point: Point) -> RefinedMethod:
        if fits_hessian(self.objective, point):
            return WorkingSets(self.objective, self.tol).refined(point)
        return self

    def newton_cost(self, point: Point) -> float:
        return hessian_cost(self.objective, point)

    def newton_step(self, point: Point) -> NewtonStep:
        slope = self.objective.slope(point)
        move = self._projected(point, slope, -slope / self.objective.diagonal)
        return NewtonStep(self._uncentred(move), -dot(slope, move) / 2, None, False)

    def _direction(self, point: Point, slope: Floats) -> Floats:
        """Weights that stay at zero are left out of the model of the curvature too."""
        free = (point.theta != 0) | (slope != 0)
        changes = [pair.change * free for pair in self.pairs]
        pairs = [
            Pair(pair.move * free, change, curvature)
            for pair, change in zip(self.pairs, changes, strict=True)
            if (curvature := dot(pair.move, change)) > KEPT_CURVATURE * pair.curvature
        ]
        diagonal = self.objective.diagonal
        direction = two_loop(slope, pairs, self.memory, lambda gradient: gradient / diagonal)
        return np.where(free, direction, 0.0)

    def _projected(self, point: Point, slope: Floats, move: Floats) -> Floats:
        """Stop at zero any weight that would leave its orthant."""
        orthant = np.where(point.theta == 0, -np.sign(slope), np.sign(point.theta))
        orthant[:, -1] = 0
        return np.where((point.theta + move) * orthant < 0, -point.theta, move)

    def _uncentred(self, move: Floats) -> Floats:
        return np.column_stack([move[:, :-1], move @ np.append(-self.objective.problem.offset, 1)])
