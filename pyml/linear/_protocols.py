"""The parts of a linear model that users can replace."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from pyml._core.arrays import Floats


@runtime_checkable
class Loss(Protocol):
    """A differentiable loss. Both arguments have shape (n_rows, n_outputs)."""

    def value(self, y: Floats, scores: Floats) -> Floats:
        """The loss of each entry or each row. pyml takes the weighted mean over the rows."""

    def gradient(self, y: Floats, scores: Floats) -> Floats:
        """The derivative of the loss by each score."""


@runtime_checkable
class Penalty(Protocol):
    """A differentiable term added to the objective. `coef` has shape (n_outputs, n_features)."""

    def value(self, coef: Floats) -> float:
        """The penalty."""

    def gradient(self, coef: Floats) -> Floats:
        """Its derivative by each coefficient."""


@runtime_checkable
class Optimizer(Protocol):
    """A minimiser of a function of one vector."""

    def minimize(self, function: Callable[[Floats], tuple[float, Floats]], start: Floats) -> Floats:
        """Return the best point found. `function` gives the value and the gradient at a point.

        The coordinates are centred and scaled already. An L1 term comes as its subgradient.
        """
