"""What follows the folds' models from one strength to the next."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.linear._path.folds import Fits
from pyml.linear._problem import Regularizer
from pyml.linear._solvers.l1.active_set import minimize_in_turn

SOLVES_PER_MODEL = 16  # triangular ones in the active-set method, roughly


class Stretch(NamedTuple):
    """For some strengths, the models of all rows, and each fold's held-out loss.

    The training loss and its gradient are those of the last of these models.
    """

    thetas: Floats
    held_out_losses: Floats
    training_loss: float
    gradient: Floats

    @classmethod
    def of(cls, fits: Fits, n_folds: int) -> Self:
        """From models in the order of their folds, and then of their strengths."""
        losses = fits.held_out_losses.reshape(n_folds, -1)[:-1].T
        thetas = fits.thetas[-len(losses) :]
        return cls(thetas, losses, fits.training_losses[-1], fits.gradients[-1])


class Tracer(Protocol):
    def advance(self, strengths: Floats) -> Stretch:
        """Go on to each row (lambda1, lambda2) in turn."""


@dataclass(frozen=True)
class UnitPenalty:
    """The penalty at strengths of 1. `factors` has a row for L1 and one for L2, as theta's."""

    regularizer: Regularizer
    factors: Floats

    @classmethod
    def of(cls, regularizer: Regularizer, n_columns: int) -> Self:
        return cls(regularizer, np.pad(regularizer.strengths(n_columns), [(0, 0), (0, 1)]))

    def at(self, lambda1: float, lambda2: float) -> Regularizer:
        unit = self.regularizer
        first, second = (
            strength * factors if strength else 0.0
            for strength, factors in ((lambda1, unit.lambda1), (lambda2, unit.lambda2))
        )
        return replace(unit, lambda1=first, lambda2=second)

    def narrowed(self, entries: Indices) -> Self:
        """For some entries of each row of theta, which end with the intercept."""
        return replace(self, factors=self.factors[:, entries])

    def values(self, thetas: Floats, strengths: Floats) -> Floats:
        """Of each model at its strengths."""
        first = np.abs(thetas).sum(axis=1) @ self.factors[0]
        second = (thetas * thetas).sum(axis=1) @ self.factors[1] / 2
        values: Floats = strengths[:, 0] * first + strengths[:, 1] * second
        return values

    def minimize(
        self, hessian: Floats, linear: Floats, strengths: Floats, entries: Indices, start: Floats
    ) -> Floats:
        """For each row of strengths, the least of linear'w + w'Hw / 2 + the penalty.

        `entries` tells where in its row of theta each weight of w lies.
        """
        lambda1, lambda2 = np.ascontiguousarray(
            strengths.T[..., None] * self.factors[:, None, entries]
        )
        is_positive = (entries < self.factors.shape[1] - 1) & self.regularizer.positive
        linear = np.ascontiguousarray(np.broadcast_to(linear, lambda1.shape))
        return minimize_in_turn(hessian, linear, lambda1, lambda2, is_positive, start)
