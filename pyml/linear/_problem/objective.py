"""The problem that the iterative solvers share: a mean loss plus penalties.

Parameters form an array `theta` of shape (n_outputs, n_features + 1). Its last column is the score
at the centre of the data. Unlike the intercept at zero, that hardly interacts with the weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._linalg import Design, RowStep
from pyml._moments import ColumnMoments
from pyml.linear._history import History
from pyml.linear._protocols import Loss
from pyml.linear._settings import Settings

Differentiable = Callable[[Floats], tuple[float, Floats]]

# Objective values within this share of each other may differ by rounding alone.
ROUNDING = 1e-12


class Point(NamedTuple):
    """Parameters, the whole objective there, and the gradient of its smooth part."""

    theta: Floats
    value: float
    gradient: Floats


@dataclass(frozen=True)
class Solution:
    """Where a solver stopped."""

    theta: Floats
    n_iter: int = 1
    converged: bool = True
    history: History | None = None
    dual_gap: float | None = None
    point: Point | None = None


@dataclass(frozen=True)
class Frame:
    """The centre of the columns (zero without an intercept), and their mean square around it."""

    centre: Floats
    spread: Floats

    @classmethod
    def around(cls, mean: Floats, variance: Floats, fit_intercept: bool) -> Self:
        return cls(mean, variance) if fit_intercept else cls(0 * mean, variance + mean**2)

    def theta(self, coef: Floats, intercept: Floats) -> Floats:
        return np.column_stack([coef, intercept + coef @ self.centre])

    def intercept(self, theta: Floats) -> Floats:
        return theta[..., -1] - theta[..., :-1] @ self.centre


class Start(NamedTuple):
    """The user's starting weights, of shapes (n_outputs, n_features) and (n_outputs,)."""

    coef: Floats | None = None
    intercept: Floats | None = None

    def theta(self, frame: Frame, null_score: Floats, y_origin: Floats | float = 0.0) -> Floats:
        """By default no weights, and `null_score` at the centre of the data."""
        coef = np.zeros((len(null_score), len(frame.centre))) if self.coef is None else self.coef
        if self.intercept is None:
            return np.column_stack([coef, null_score - y_origin])
        return frame.theta(coef, self.intercept - y_origin)


@dataclass(frozen=True)
class Objective:
    """mean_loss + lambda1 * |w|_1 + lambda2 / 2 * |w|^2 + the user's penalty."""

    mean_loss: Differentiable
    frame: Frame
    settings: Settings
    unit: Floats  # per output, the size of the loss's derivative before anything is fitted
    curvature: float = 1.0  # a bound on the loss's second derivative
    is_quadratic: bool = field(default=False, kw_only=True)

    @cached_property
    def diagonal(self) -> Floats:
        """A bound on the Hessian's diagonal; 1 for a coordinate that nothing depends on."""
        bound = self.curvature * self.frame.spread + self.settings.lambda2
        return np.append(np.where(bound > 0, bound, 1.0), self.curvature)

    @cached_property
    def gradient_scale(self) -> Floats:
        """Divides out the units of X and y, so that one tolerance serves all data."""
        return np.outer(1 / np.where(self.unit > 0, self.unit, 1.0), self.diagonal**-0.5)

    def smooth(self, theta: Floats) -> tuple[float, Floats]:
        """Value and gradient of everything but the L1 term."""
        value, gradient = self.mean_loss(theta)
        coef, settings = theta[:, :-1], self.settings
        if settings.lambda2:
            value += settings.lambda2 / 2 * float(np.vdot(coef, coef))
            gradient[:, :-1] += settings.lambda2 * coef
        if settings.penalty is not None:
            value += float(settings.penalty.value(coef.copy()))
            gradient[:, :-1] += _shaped("penalty", settings.penalty.gradient(coef.copy()), coef)
        if not settings.fit_intercept:
            gradient[:, -1] = 0
        return value, gradient

    def at(self, theta: Floats) -> Point:
        value, gradient = self.smooth(theta)
        return Point(theta, value + self.l1_term(theta), gradient)

    def l1_term(self, theta: Floats) -> float:
        lambda1 = self.settings.lambda1
        return lambda1 * float(np.abs(theta[:, :-1]).sum()) if lambda1 else 0.0

    def with_subgradient(self, theta: Floats) -> tuple[float, Floats]:
        """The whole objective, with sign(w) as the gradient of |w|."""
        value, gradient = self.smooth(theta)
        gradient[:, :-1] += self.settings.lambda1 * np.sign(theta[:, :-1])
        return value + self.l1_term(theta), gradient

    def steepest(self, theta: Floats, gradient: Floats) -> Floats:
        """The shortest subgradient, given the smooth gradient. It is zero only at the optimum."""
        lambda1 = self.settings.lambda1
        if not lambda1:
            return gradient
        pull = np.where(theta == 0, np.clip(-gradient, -lambda1, lambda1), lambda1 * np.sign(theta))
        pull[:, -1] = 0
        return gradient + pull

    def violations(self, theta: Floats, gradient: Floats) -> Floats:
        """How far each coordinate is from optimal, in the units of `tol`."""
        return np.abs(self.steepest(theta, gradient)) * self.gradient_scale


class DataLoss:
    """The weighted mean of a built-in loss, from one fused pass over the rows."""

    def __init__(self, moments: ColumnMoments, frame: Frame, step: RowStep) -> None:
        self.design, self.step, self.total_weight = moments.design, step, moments.total_weight
        self.lever = frame.centre - moments.design.shift

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        total, products, sums = self._sums(*self.coef_and_bias(theta))
        gradient = np.empty(theta.shape)
        gradient[:, :-1] = products - sums[:, None] * self.lever
        gradient[:, -1] = sums
        gradient /= self.total_weight
        return total / self.total_weight, gradient

    def scores(self, theta: Floats, rows: Design | None = None) -> Floats:
        """The scores of all rows, or of a part of the design."""
        return (rows or self.design).product(*self.coef_and_bias(theta))

    def coef_and_bias(self, theta: Floats) -> tuple[Floats, Floats]:
        """Theta as the design takes it, with the bias at the design's shift."""
        coef = theta[:, :-1]
        return coef, theta[:, -1] - coef @ self.lever

    def _sums(self, coef: Floats, bias: Floats) -> tuple[float, Floats, Floats]:
        return self.design.sweep(coef, bias, self.step)


class UserLoss(DataLoss):
    """The weighted mean of a user's loss, which is called between two passes over the rows."""

    def __init__(
        self, moments: ColumnMoments, frame: Frame, loss: Loss, y: Floats, weights: Floats | None
    ) -> None:
        super().__init__(moments, frame, RowStep())
        self.loss, self.y = loss, y.view()
        self.y.flags.writeable = False
        self.weights = np.ones(len(y)) if weights is None else weights

    def derivatives(self, scores: Floats) -> Floats:
        """The loss's derivative in each row; zero in rows that do not count, whatever they hold."""
        derivatives = _shaped("loss", self.loss.gradient(self.y, scores), scores)
        return np.where(self.weights[:, None] > 0, derivatives, 0.0)

    def unit(self, theta: Floats) -> Floats:
        """The root mean square derivative of each output."""
        return np.sqrt(self.weights @ self.derivatives(self.scores(theta)) ** 2 / self.total_weight)

    def _sums(self, coef: Floats, bias: Floats) -> tuple[float, Floats, Floats]:
        scores = self.design.product(coef, bias)
        values = np.asarray(self.loss.value(self.y, scores), dtype=np.float64)
        if values.shape not in (scores.shape, scores.shape[:1]):
            raise ValueError(
                f"loss.value must return one number per row, not shape {values.shape}."
            )
        factors = self.derivatives(scores) * self.weights[:, None]
        counted = self.weights > 0
        total = float(np.sum(self.weights[counted] @ values[counted]))
        return total, self.design.transposed_product(factors), factors.sum(axis=0)


def _shaped(part: str, gradient: Floats, argument: Floats) -> Floats:
    gradient = np.asarray(gradient, dtype=np.float64)
    if gradient.shape != argument.shape:
        raise ValueError(
            f"{part}.gradient must return shape {argument.shape}, not {gradient.shape}."
        )
    return gradient
