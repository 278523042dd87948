"""Online learning for linear classifiers, in bounded memory.

The model remembers a weighted sample of past rows. When the sample is thinned, a quadratic `Anchor`
takes up the difference, so that the loss and its gradient at the current weights stay exact. What
is lost is curvature alone, which matters little once the weights have settled.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._moments import ColumnMoments
from pyml.linear._problem.class_rows import ClassProblem, Rows
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.objective import Frame, Objective

MIN_KEPT_ROWS, MAX_KEPT_ROWS, KEPT_VALUES = 2_000, 10_000, 2**21
# The share of the dropped rows' curvature that always goes to the anchor. It keeps the objective
# bounded below where the sample alone is separable.
ANCHOR_SHARE = 0.02


@dataclass(frozen=True)
class Anchor:
    """A summed loss as a quadratic with a diagonal Hessian around `theta`, in its own frame."""

    frame: Frame
    theta: Floats
    value: float
    gradient: Floats
    stiffness: Floats

    def evaluate(self, theta: Floats, frame: Frame) -> tuple[float, Floats]:
        """The value and gradient at a theta of another frame."""
        lever = self.frame.centre - frame.centre
        move = theta - self.theta
        move[:, -1] += theta[:, :-1] @ lever
        gradient = self.gradient + self.stiffness * move
        value = self.value + float(np.vdot(self.gradient + gradient, move)) / 2
        gradient[:, :-1] += gradient[:, -1:] * lever
        return value, gradient


@dataclass(frozen=True)
class Memory:
    """The moments of all rows so far, a sample of them, and the anchor that stands for the rest."""

    total_weight: float
    mean: Floats
    variance: Floats
    rows: Rows | None = None
    anchor: Anchor | None = None

    @classmethod
    def of_fit(cls, problem: Problem, theta: Floats, value: float, gradient: Floats) -> Self:
        """After `fit`, which keeps no rows, from the mean loss and its gradient at the solution."""
        census, frame = problem.census, problem.objective.frame
        total = census.total_weight
        stiffness = _mean_curvature(problem) * total * np.append(frame.spread, 1)
        anchor = Anchor(frame, theta, total * value, total * gradient, stiffness)
        return cls(total, census.mean, census.variance, None, anchor)

    def with_batch(self, batch: Rows, moments: ColumnMoments) -> Self:
        total = self.total_weight + moments.total_weight
        share, gap = moments.total_weight / total, moments.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap**2) + share * moments.variance
        rows = Rows.joined([batch] if self.rows is None else [self.rows, batch])
        return type(self)(total, self.mean + share * gap, variance, rows, self.anchor)

    def objective(self, problem: ClassProblem) -> Objective:
        """The objective on all rows so far, given the problem on the remembered ones."""

        def mean_loss(theta: Floats) -> tuple[float, Floats]:
            value, gradient = self._summed_loss(problem, theta)
            return value / self.total_weight, gradient / self.total_weight

        return replace(problem.objective, mean_loss=mean_loss)

    def thinned(self, problem: ClassProblem, theta: Floats) -> Self:
        """Halve the sample if it has outgrown its limit."""
        design, frame = problem.moments.design, problem.objective.frame
        row_length = design.n_stored / design.n_rows + 1
        size = int(np.clip(KEPT_VALUES / row_length, MIN_KEPT_ROWS, MAX_KEPT_ROWS))
        if design.n_rows <= 2 * size:
            return self
        value, gradient = self._summed_loss(problem, theta)
        smaller = problem.sample(size, problem.objective.settings)
        kept_value, kept_gradient = smaller.mean_loss(theta)
        before, after = _summed_squares(problem), _summed_squares(smaller)
        dropped = ANCHOR_SHARE * before * (1 - size / design.n_rows) + np.maximum(before - after, 0)
        stiffness = _mean_curvature(problem) * dropped
        if self.anchor is not None:
            stiffness += self.anchor.stiffness
        kept = smaller.moments.total_weight
        anchor = Anchor(
            frame, theta, value - kept * kept_value, gradient - kept * kept_gradient, stiffness
        )
        return replace(self, rows=smaller.rows, anchor=anchor)

    def _summed_loss(self, problem: ClassProblem, theta: Floats) -> tuple[float, Floats]:
        value, gradient = problem.mean_loss(theta)
        value, gradient = (
            value * problem.moments.total_weight,
            gradient * problem.moments.total_weight,
        )
        if self.anchor is None:
            return value, gradient
        rest_value, rest_gradient = self.anchor.evaluate(theta, problem.objective.frame)
        return value + rest_value, gradient + rest_gradient


def _mean_curvature(problem: Problem) -> float:
    """Per row and output, at the point evaluated last."""
    return problem.summed_curvature / (problem.census.total_weight * len(problem.objective.unit))


def _summed_squares(problem: ClassProblem) -> Floats:
    moments = problem.moments
    spread = moments.variance + (moments.mean - problem.objective.frame.centre) ** 2
    return np.append(moments.total_weight * spread, moments.total_weight)
