"""A problem plus its penalty, and cheap measures of how far a point is from their minimum."""

import math
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.linear._problem.penalty import Regularizer
from pyml.linear._problem.row_problem import RowProblem

# A curvature that has faded to this share of one row's would let a step run off without limit.
FADED = 1e-13
PERFECT_FIT = 1e-8  # of what fitting can gain: `tol` of less would be lost in rounding


class Point(NamedTuple):
    """The whole objective at theta, the gradient of its smooth part, and the mean loss."""

    theta: Floats
    value: float
    gradient: Floats
    mean_loss: float


class Objective:
    """`diagonal` is a typical diagonal of the Hessian in centred columns, and never zero."""

    def __init__(self, problem: RowProblem, penalty: Regularizer) -> None:
        self.problem, self.penalty = problem, penalty
        _, unit, curvature, floor = problem.null
        typical = curvature * problem.spread + penalty.lambda2
        self.diagonal = np.append(np.where(typical > 0, typical, 1.0), curvature)
        # Divides out the units of X and y, so that one tolerance serves all data.
        self.gradient_scale = np.outer(1 / np.where(unit > 0, unit, 1.0), self.diagonal**-0.5)
        self.null_gain = float(unit @ unit) or 1.0
        self.floor = floor if penalty.is_elastic_net else -math.inf
        self.is_quadratic = problem.loss.is_quadratic and penalty.custom is None
        # Adding one vector to all outputs of a coupled loss can only add to a ridge.
        self.has_zero_sum = problem.loss.is_coupled and penalty.is_elastic_net

    def at(self, theta: Floats) -> Point:
        mean_loss, gradient = self.problem.evaluate(theta)
        value = mean_loss + self.penalty.add_smooth(theta, self.problem.centre, gradient)
        if not self.problem.fit_intercept:
            gradient[:, -1] = 0
        return Point(theta, value + self.penalty.l1_term(theta), gradient, mean_loss)

    def guard(self, diagonal: Floats, columns: Indices, damping: float) -> Floats:
        """What to add to a Hessian's diagonal in these columns of theta, to keep its steps sane.

        Without `damping`, only entries that have all but vanished are raised.
        """
        typical = self.diagonal[columns]
        if damping:
            return np.asarray(damping * typical)
        # With no curvature at all, take a gradient step; but an L1 term then slopes on to zero.
        guard = np.where((diagonal > 0) | (not self.penalty.is_smooth), 0.0, typical)
        # The typical curvature may be that of one wild value, so the smallest value sets the floor.
        if np.any(diagonal + guard < FADED * typical):
            one_row = self.problem.null.curvature / self.problem.columns.n_counted
            least = np.minimum(one_row * self.problem.smallest_values[columns] ** 2, typical)
            guard += np.maximum(FADED * least - diagonal, 0)
        return guard

    def subgradient(self, point: Point) -> Floats:
        """With sign(w) as the gradient of |w|."""
        gradient = point.gradient.copy()
        gradient[:, :-1] += self.penalty.lambda1 * np.sign(point.theta[:, :-1])
        return gradient

    def centred_gradient(self, point: Point) -> Floats:
        """The smooth gradient if the last column of theta were the score at the rows' mean."""
        gradient = point.gradient.copy()
        gradient[:, :-1] -= gradient[:, -1:] * self.problem.offset
        return gradient

    def slope(self, point: Point) -> Floats:
        """The shortest centred subgradient. It is zero only at the optimum."""
        slope, coef = self.centred_gradient(point), point.theta[:, :-1]
        if not self.penalty.is_smooth:
            lambda1, gradient = self.penalty.lambda1, slope[:, :-1]
            at_zero = np.sign(gradient) * np.maximum(self.penalty.pull(gradient) - lambda1, 0)
            slope[:, :-1] = np.where(coef == 0, at_zero, gradient + lambda1 * np.sign(coef))
        return slope

    def violation(self, point: Point) -> float:
        """The largest slope, with X and y scaled to about unit variance."""
        return float((np.abs(self.slope(point)) * self.gradient_scale).max())

    def size(self, point: Point) -> float:
        """What `tol` is a share of: the objective's height over its floor, if it has one."""
        if self.floor == -math.inf or (self.penalty.is_zero and not self.is_quadratic):
            return self.null_gain  # the floor is unknown, or may be approached for ever
        return max(point.value - self.floor, PERFECT_FIT * self.null_gain)

    def duality_gap(self, point: Point) -> float:
        """A bound on the distance to the minimum, from the rows' gradients as a dual point."""
        coef, penalty, height = point.theta[:, :-1], self.penalty, point.value - self.floor
        gradient, gap = self.centred_gradient(point), math.inf
        if penalty.has_ridge:
            # gap = |slope|^2 / (2 lambda2)
            gap = float((self.slope(point)[:, :-1] ** 2 / penalty.lambda2).sum()) / 2
        if penalty.has_lasso and height < math.inf:
            # Scaled by s, the dual point is valid: gap = c smooth + lambda1 |w|_1 + s w'gradient.
            # c is (1 - s)^2 for a quadratic. It is near that for other losses, and reaches 1 - s
            # only in rows far out on a straight tail, so they get the mean of the two powers.
            s = 1 / max(1.0, float((penalty.pull(gradient[:, :-1]) / penalty.lambda1).max()))
            l1_term = penalty.l1_term(point.theta)
            smooth = (1 - s) ** (2 if self.is_quadratic else 1.5) * (height - l1_term)
            gap = min(gap, smooth + l1_term + s * float(np.vdot(coef, gradient[:, :-1])))
        # The free intercepts add slope^2 / (2 curvature), which a nearly vanished loss may lack.
        curvature = self.diagonal[-1] * min(self.size(point) / self.null_gain, 1)
        gap += float(gradient[:, -1] @ gradient[:, -1]) / (2 * curvature)
        return max(min(gap, height), 0.0)


class OneOutput(Objective):
    """The same objective with a slope in one output alone, so that steps leave the others be."""

    def __init__(self, whole: Objective, output: int) -> None:
        super().__init__(whole.problem, whole.penalty)
        self.is_held = np.arange(whole.problem.loss.n_outputs) != output

    def at(self, theta: Floats) -> Point:
        point = super().at(theta)
        point.gradient[self.is_held] = 0
        return point


def evaluate_objective(
    problem: RowProblem, penalty: Regularizer, coef: Floats, intercept: Floats
) -> tuple[float, Floats]:
    """The objective, and its subgradient by the weights and, last, the intercept at zero."""
    objective = Objective(problem, penalty)
    point = objective.at(problem.theta(coef, intercept))
    gradient = objective.subgradient(point)
    gradient[:, :-1] += gradient[:, -1:] * problem.centre
    return point.value, gradient
