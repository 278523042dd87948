"""Everything that is added to the mean loss."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from pyml._core.arrays import Floats
from pyml._state import Record, record
from pyml.linear._protocols import Penalty

DIFFERENCE_STEP = 1e-6  # of the largest weight: far above rounding, far below any bend


@record("linear.anchor")
class Anchor(Record):
    """A quadratic with a diagonal Hessian around a `theta` that has its own `centre`."""

    centre: Annotated[Floats, "finite[d]"]
    theta: Annotated[Floats, "finite[k, d+1]"]
    value: float
    gradient: Annotated[Floats, "finite[k, d+1]"]
    stiffness: Annotated[Floats, "finite[d+1]"]

    def evaluate(self, theta: Floats, centre: Floats) -> tuple[float, Floats]:
        """The value and the gradient at a theta with another centre."""
        offset = self.centre - centre
        move = theta - self.theta
        move[:, -1] += theta[:, :-1] @ offset
        gradient = self.gradient + self.stiffness * move
        value = self.value + float(np.vdot(self.gradient + gradient, move)) / 2
        gradient[:, :-1] += gradient[:, -1:] * offset
        return value, gradient


@dataclass(frozen=True)
class Regularizer:
    """lambda1 |w|_1 + sum(lambda2 w^2) / 2 + the user's penalty + an anchor.

    Each strength is one number, or one for each column. If `positive`, no weight may be negative.
    """

    lambda1: float | Floats = 0.0
    lambda2: float | Floats = 0.0
    custom: Penalty | None = None
    anchor: Anchor | None = None
    positive: bool = False

    @cached_property
    def has_ridge(self) -> bool:
        """Whether it curves the objective along every weight."""
        return _all_positive(self.lambda2)

    @cached_property
    def has_lasso(self) -> bool:
        """Whether it holds back every weight by an L1 term."""
        return _all_positive(self.lambda1)

    @cached_property
    def is_smooth(self) -> bool:
        return not (self.positive or np.count_nonzero(self.lambda1))

    @property
    def is_elastic_net(self) -> bool:
        return self.custom is None and self.anchor is None

    @cached_property
    def is_zero(self) -> bool:
        return self.is_elastic_net and self.is_smooth and not np.count_nonzero(self.lambda2)

    def strengths(self, n_columns: int) -> tuple[Floats, Floats]:
        """lambda1 and lambda2 for each column."""
        return np.full(n_columns, self.lambda1, float), np.full(n_columns, self.lambda2, float)

    def l1_term(self, theta: Floats) -> float:
        return 0.0 if self.is_smooth else float((self.lambda1 * np.abs(theta[:, :-1])).sum())

    def pull(self, gradient: Floats) -> Floats:
        """How hard a gradient pulls weights away from zero, in a direction that they may take."""
        return -gradient if self.positive else np.abs(gradient)

    def feasible(self, theta: Floats) -> Floats:
        """Theta, after its weights have been raised to zero where they must be."""
        if self.positive:
            np.maximum(theta[:, :-1], 0, out=theta[:, :-1])
        return theta

    def add_smooth(self, theta: Floats, centre: Floats, gradient: Floats) -> float:
        """Add the gradient of all terms but the L1 term, and return their value."""
        coef, value = theta[:, :-1], 0.0
        if not self.is_zero:
            pull = self.lambda2 * coef
            gradient[:, :-1] += pull
            value += float(np.vdot(pull, coef)) / 2
        if self.custom is not None:
            gradient[:, :-1] += _custom_gradient(self.custom, coef)
            value += float(self.custom.value(coef.copy()))
        if self.anchor is not None:
            anchor_value, anchor_gradient = self.anchor.evaluate(theta, centre)
            gradient += anchor_gradient
            value += anchor_value
        return value

    def curvature(self, theta: Floats) -> Floats:
        """A diagonal for the Hessian: exact for a ridge, and for a sum of terms in one weight."""
        diagonal, coef = np.zeros(theta.shape), theta[:, :-1]
        diagonal[:, :-1] = self.lambda2
        if self.custom is not None:
            step = DIFFERENCE_STEP * (np.abs(coef).max() or 1.0)
            rise = _custom_gradient(self.custom, coef + step) - _custom_gradient(self.custom, coef)
            diagonal[:, :-1] += np.fmax(rise / step, 0)
        return diagonal if self.anchor is None else diagonal + self.anchor.stiffness


def _all_positive(strength: float | Floats) -> bool:
    return bool(strength.all() if isinstance(strength, np.ndarray) else strength)


def _custom_gradient(penalty: Penalty, coef: Floats) -> Floats:
    gradient = np.asarray(penalty.gradient(coef.copy()), dtype=np.float64)
    if gradient.shape != coef.shape:
        raise ValueError(f"penalty.gradient must return shape {coef.shape}, not {gradient.shape}.")
    return gradient
