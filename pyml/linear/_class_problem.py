"""A linear classifier's training problem: the rows, the loss, and the loss's curvature."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._design import Design
from pyml._moments import ColumnMoments, column_moments
from pyml._sampling import sample_rows
from pyml.linear._losses import ClassLoss, LogLoss, SquaredHinge
from pyml.linear._objective import DataLoss, Frame, Objective, UserLoss
from pyml.linear._rarity import rarity
from pyml.linear._settings import Settings


class Rows(NamedTuple):
    """Labelled, weighted rows."""

    X: Matrix
    codes: Codes
    weights: Floats | None

    def counts(self) -> Floats:
        return np.ones(len(self.codes)) if self.weights is None else self.weights


class Curvature(NamedTuple):
    """Weighted rows. Row i's Hessian by its scores is diag(diagonal[i]) - outer(coupling[i])."""

    design: Design
    diagonal: Floats
    coupling: Floats | None
    rows: slice | Indices

    def by_output(self) -> Floats:
        """The diagonal of each row's Hessian."""
        if self.coupling is None:
            return self.diagonal
        return np.maximum(self.diagonal - self.coupling**2, 0)


@dataclass(frozen=True)
class ClassProblem:
    """Two classes have one score, that of the second. More have one each."""

    rows: Rows
    n_classes: int
    step: ClassLoss
    moments: ColumnMoments
    mean_loss: DataLoss
    objective: Objective

    @classmethod
    def of(
        cls,
        rows: Rows,
        n_classes: int,
        loss: type[ClassLoss],
        settings: Settings,
        threads: int,
        frame: Frame | None = None,
    ) -> Self:
        moments = column_moments(rows.X, rows.weights, threads)
        frame = frame or Frame.around(moments.mean, moments.variance, settings.fit_intercept)
        step = loss(rows.codes, rows.weights)
        indicated = np.arange(n_classes)[n_classes == 2 :]
        mean_loss = DataLoss(moments, frame, step)
        if settings.loss is not None:
            indicators = (rows.codes[:, None] == indicated).astype(np.float64)
            mean_loss = UserLoss(moments, frame, settings.loss, indicators, rows.weights)
        shares = np.bincount(rows.codes, rows.weights, n_classes)[indicated] / moments.total_weight
        # A rare class has small gradients, and deserves as many digits as a common one.
        unit = 2 * np.sqrt(shares * np.abs(1 - shares))
        curvature = 2.0 if loss is SquaredHinge else 0.25 if n_classes == 2 else 0.5
        objective = Objective(mean_loss, frame, settings, unit, curvature)
        return cls(rows, n_classes, step, moments, mean_loss, objective)

    @property
    def is_softmax(self) -> bool:
        return self.n_classes > 2 and isinstance(self.step, LogLoss)

    @cached_property
    def rarity(self) -> Floats | float:
        return rarity(self.moments)

    def null_score(self) -> Floats:
        """The best scores without any feature."""
        totals = np.bincount(self.rows.codes, self.rows.weights, self.n_classes)
        shares = np.maximum(totals / totals.sum(), 1e-12)
        if isinstance(self.step, SquaredHinge):
            scores = 2 * shares - 1
        else:
            scores = np.log(shares) - np.log(shares[0] if self.n_classes == 2 else shares).mean()
        return np.where(self.objective.settings.fit_intercept, scores[self.n_classes == 2 :], 0.0)

    def damping(self, violation: float) -> Floats:
        """What to add to a Hessian's diagonal: the ridge, and a guard that fades at the optimum."""
        guard = max(1e-3 * min(violation, 1), 1e-10) * self.objective.diagonal
        guard[:-1] += self.objective.settings.lambda2
        return guard

    def sample(self, size: int, settings: Settings) -> Self:
        """The problem on about `size` reweighted rows, favouring rare classes."""
        rows, counts = self.rows, self.rows.counts()
        class_totals = np.maximum(np.bincount(rows.codes, counts), 1e-300)
        drawn, boost = sample_rows(self.rarity * counts * (class_totals**-0.5)[rows.codes], size)
        sample = Rows(rows.X[drawn], rows.codes[drawn], counts[drawn] * boost)
        threads, frame = self.moments.design.threads, self.objective.frame
        return self.of(sample, self.n_classes, type(self.step), settings, threads, frame)

    def curvature(
        self, theta: Floats, rows: slice | Indices, boost: Floats | float = 1
    ) -> Curvature:
        """The curvature at theta in some rows, each counted `boost` times."""
        design, codes = self.moments.design, self.rows.codes[rows]
        if len(codes) < design.n_rows:
            design = design.take_rows(rows)
        weights = np.ones(len(codes)) if self.rows.weights is None else self.rows.weights[rows]
        column = (weights * boost / self.moments.total_weight)[:, None]
        scores = self.mean_loss.scores(theta, design)
        if self.is_softmax:
            probabilities = softmax(scores, axis=1)
            return Curvature(design, column * probabilities, np.sqrt(column) * probabilities, rows)
        if isinstance(self.step, LogLoss):
            probabilities = expit(-np.abs(scores))
            return Curvature(design, column * probabilities * (1 - probabilities), None, rows)
        is_own = codes[:, None] == np.arange(self.n_classes)[self.n_classes == 2 :]
        return Curvature(design, 2 * column * (np.where(is_own, scores, -scores) < 1), None, rows)

    def sampled_curvature(self, theta: Floats, size: int) -> Curvature:
        """The curvature at the last point evaluated, from a sample of about `size` rows."""
        if size >= len(self.rows.codes) or not self.step.row_curvature.any():
            return self.curvature(theta, slice(None))
        return self.curvature(theta, *sample_rows(self.step.row_curvature * self.rarity, size))
