"""A linear classifier's problem on rows in memory: the loss, and the loss's curvature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._linalg import Design
from pyml._moments import ColumnMoments, column_moments
from pyml._sampling import sample_rows
from pyml.linear._problem.classification import Census, Problem, Sums
from pyml.linear._problem.losses import ClassLoss, LogLoss
from pyml.linear._problem.objective import DataLoss, Frame, UserLoss
from pyml.linear._problem.rare_rows import rarity
from pyml.linear._settings import Settings

FEWEST_SAMPLED = 64  # from one block


class Rows(NamedTuple):
    """Labelled, weighted rows."""

    X: Matrix
    codes: Codes
    weights: Floats | None

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        matrices = [part.X for part in parts]
        all_dense = all(isinstance(X, np.ndarray) for X in matrices)
        return cls(
            np.vstack(matrices)
            if all_dense
            else sparse.vstack([sparse.csr_array(X) for X in matrices], "csr"),
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.counts() for part in parts]),
        )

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
class ClassProblem(Problem):
    """All the rows, or a block that gives a `share` of any sample. `moments` are those of all."""

    rows: Rows
    step: ClassLoss
    moments: ColumnMoments
    mean_loss: DataLoss
    share: float = 1.0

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
        """The problem on these rows alone."""
        moments = column_moments(rows.X, rows.weights, threads)
        census = Census(
            len(rows.codes),
            moments.design.n_stored,
            isinstance(rows.X, np.ndarray),
            np.bincount(rows.codes, rows.weights, n_classes).astype(np.float64),
            moments.total_weight,
            moments.mean,
            moments.variance,
        )
        frame = frame or Frame.around(census.mean, census.variance, settings.fit_intercept)
        return cls.of_block(rows, moments, census, loss, settings, frame)

    @classmethod
    def of_block(
        cls,
        rows: Rows,
        moments: ColumnMoments,
        census: Census,
        loss: type[ClassLoss],
        settings: Settings,
        frame: Frame,
    ) -> Self:
        """The part of a problem that these rows contribute."""
        step, n_classes = loss(rows.codes, rows.weights), len(census.class_totals)
        mean_loss = DataLoss(moments, frame, step)
        if settings.loss is not None:
            indicated = np.arange(n_classes)[n_classes == 2 :]
            indicators = (rows.codes[:, None] == indicated).astype(np.float64)
            mean_loss = UserLoss(moments, frame, settings.loss, indicators, rows.weights)
        objective = census.objective(mean_loss, loss, frame, settings)
        return cls(census, loss, objective, moments.design.threads, rows, step, moments, mean_loss)

    @cached_property
    def rarity(self) -> Floats | float:
        return rarity(self.moments)

    def stored_rows(self) -> tuple[Matrix, Floats]:
        """Sparse rows for a coordinate method, and the frame's centre as seen from their origin.

        Only an intercept can absorb the design's shift.
        """
        if self.objective.settings.fit_intercept:
            return self.moments.design.matrix, self.mean_loss.lever
        return self.rows.X, np.zeros_like(self.mean_loss.lever)

    @property
    def largest_sample(self) -> int:
        return self.census.n_rows

    @property
    def summed_curvature(self) -> float:
        return float(self.step.row_curvature.sum())

    def total(self, statistic: Callable[..., Sums], theta: Floats, *arguments: Any) -> Sums:
        return statistic(self, theta, *arguments)

    def sample(self, size: int, settings: Settings) -> Self:
        frame = self.objective.frame
        return self.of(self.draw(size), self.n_classes, self.loss, settings, self.threads, frame)

    def importance(self) -> Floats:
        """How far `draw` favours each row, apart from rarity."""
        return (
            self.rows.counts()
            * (np.maximum(self.census.class_totals, 1e-300) ** -0.5)[self.rows.codes]
        )

    def draw(self, size: int) -> Rows:
        """These rows' part of a sample."""
        rows = self.rows
        drawn, boost = sample_rows(self.rarity * self.importance(), self.quota(size))
        return Rows(rows.X[drawn], rows.codes[drawn], rows.counts()[drawn] * boost)

    def quota(self, size: int) -> int:
        """How many of a sample's rows come from here."""
        if size >= self.census.n_rows:
            return size
        return max(round(size * self.share), min(size, FEWEST_SAMPLED))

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
        if self.loss is LogLoss:
            probabilities = expit(-np.abs(scores))
            return Curvature(design, column * probabilities * (1 - probabilities), None, rows)
        is_own = codes[:, None] == np.arange(self.n_classes)[self.n_classes == 2 :]
        return Curvature(design, 2 * column * (np.where(is_own, scores, -scores) < 1), None, rows)

    def sampled_curvature(self, theta: Floats, size: int) -> Curvature:
        """The curvature at the last point evaluated, from a sample of about `size` rows."""
        size = self.quota(size)
        if size >= len(self.rows.codes) or not self.step.row_curvature.any():
            return self.curvature(theta, slice(None))
        return self.curvature(theta, *sample_rows(self.step.row_curvature * self.rarity, size))
