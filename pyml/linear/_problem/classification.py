"""What a linear classifier's solvers know of their problem, wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from pyml._core.arrays import Floats
from pyml.linear._problem.losses import ClassLoss, LogLoss, SquaredHinge
from pyml.linear._problem.objective import Differentiable, Frame, Objective
from pyml.linear._settings import Settings

Sums = TypeVar("Sums")


class Census(NamedTuple):
    """The size of all the rows, the weight of each class, and the moments of each column."""

    n_rows: int
    n_stored: float
    is_dense: bool
    class_totals: Floats
    total_weight: float
    mean: Floats
    variance: Floats

    def objective(
        self, mean_loss: Differentiable, loss: type[ClassLoss], frame: Frame, settings: Settings
    ) -> Objective:
        is_binary = len(self.class_totals) == 2
        shares = self.class_totals[is_binary:] / self.total_weight
        # A rare class has small gradients, and deserves as many digits as a common one.
        unit = 2 * np.sqrt(shares * np.abs(1 - shares))
        curvature = 2.0 if loss is SquaredHinge else 0.25 if is_binary else 0.5
        return Objective(mean_loss, frame, settings, unit, curvature)


@dataclass(frozen=True)
class Problem(ABC):
    """Two classes have one score, that of the second. More have one each."""

    census: Census
    loss: type[ClassLoss]
    objective: Objective
    threads: int

    # Where `total` must read all the rows to sample some, Hessians should be fewer and better.
    is_sampling_a_pass: ClassVar[bool] = False

    @abstractmethod
    def total(self, statistic: Callable[..., Sums], theta: Floats, *arguments: Any) -> Sums:
        """The sum of `statistic(block, theta, *arguments)` over blocks, each a `ClassProblem`.

        A statistic is a number, an array, or a tuple or list of them.
        """

    @abstractmethod
    def sample(self, size: int, settings: Settings) -> "Problem":
        """The problem on about `size` reweighted rows in memory, favouring rare classes."""

    @property
    @abstractmethod
    def largest_sample(self) -> int:
        """The most rows to ask `sample` for."""

    @property
    @abstractmethod
    def summed_curvature(self) -> float:
        """Over all rows and outputs, at the point evaluated last."""

    @property
    def n_classes(self) -> int:
        return len(self.census.class_totals)

    @property
    def is_softmax(self) -> bool:
        return self.n_classes > 2 and self.loss is LogLoss

    def null_score(self) -> Floats:
        """The best scores without any feature."""
        totals = self.census.class_totals
        shares = np.maximum(totals / totals.sum(), 1e-12)
        if self.loss is SquaredHinge:
            scores = 2 * shares - 1
        else:
            scores = np.log(shares) - np.log(shares[0] if self.n_classes == 2 else shares).mean()
        return np.where(self.objective.settings.fit_intercept, scores[self.n_classes == 2 :], 0.0)

    def damping(self, violation: float) -> Floats:
        """What to add to a Hessian's diagonal: the ridge, and a guard that fades at the optimum."""
        guard = max(1e-3 * min(violation, 1), 1e-10) * self.objective.diagonal
        guard[:-1] += self.objective.settings.lambda2
        return guard
