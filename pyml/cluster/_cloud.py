"""The rows that k-means and mixtures are fitted to."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Codes, Floats, Matrix
from pyml._distances import Centres, Points
from pyml._errors import require_finite
from pyml._moments import column_moments
from pyml.cluster._em import Mixture, Moments
from pyml.cluster._expectation import Components
from pyml.cluster._grouping import BoundedGrouping, Grouping
from pyml.cluster._lloyd import Partition, find_start


class Description(NamedTuple):
    """Every row's label under a mixture; the log densities and weights of those that count."""

    labels: Codes
    densities: Floats
    weights: Floats | None
    inertia: float


class Cloud(ABC):
    """Finite rows, wherever they are. The `n_points` of positive weight are its points."""

    n_points: int
    total_weight: float

    @abstractmethod
    def find_start(self, n_centres: int, rng: np.random.Generator) -> Floats:
        """Centres for Lloyd's iterations to start from."""

    @abstractmethod
    def group(self, centres: Floats) -> Grouping:
        """The points, grouped by their nearest centre."""

    @abstractmethod
    def all_labels(self, partition: Partition) -> Codes:
        """The labels of all rows, those of weight zero included."""

    @abstractmethod
    def hard_moments(self, centres: Floats, is_diagonal: bool) -> Moments:
        """See `Expectations`."""

    @abstractmethod
    def soft_moments(self, mixture: Mixture) -> Moments:
        """See `Expectations`."""

    @abstractmethod
    def describe(self, mixture: Mixture) -> Description:
        """What a fitted mixture keeps of its training rows."""


class MatrixCloud(Cloud):
    """Rows in memory, at unit length if `normalized`."""

    def __init__(
        self, matrix: Matrix, weights: Floats | None, normalized: bool, threads: int
    ) -> None:
        self.matrix, self.row_weights, self.threads = matrix, weights, threads
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        self.points = Points(matrix, rows, normalized)
        self.weights = weights if weights is None or rows is None else weights[rows]
        self.n_points = self.points.n_rows
        self.total_weight = float(self.n_points if self.weights is None else self.weights.sum())

    @classmethod
    def checked(
        cls, matrix: Matrix, weights: Floats | None, normalized: bool, threads: int
    ) -> "MatrixCloud":
        """Refuse values that are not finite, or too large to square."""
        column_moments(matrix, weights, threads)
        return cls(matrix, weights, normalized, threads)

    @cached_property
    def counts(self) -> Floats:
        return np.ones(self.n_points) if self.weights is None else self.weights

    def nearest(self, centres: Floats) -> Codes:
        """The nearest centre of each point."""
        return Centres(centres, self.points.is_wide).nearest(self.points, self.threads)

    def find_start(self, n_centres: int, rng: np.random.Generator) -> Floats:
        return find_start(self.points, self.weights, n_centres, rng, self.threads)

    def group(self, centres: Floats) -> Grouping:
        return BoundedGrouping(self.points, self.weights, self.threads, centres)

    def all_labels(self, partition: Partition) -> Codes:
        if len(partition.labels) == self.matrix.shape[0]:
            return partition.labels
        return label_rows(
            self.matrix, None, partition.centres, self.points.normalized, self.threads
        )

    def hard_moments(self, centres: Floats, is_diagonal: bool) -> Moments:
        k, d = centres.shape
        unit = np.ones((k, d)) if is_diagonal else np.zeros((k, d, d))
        components = Components(centres, unit, np.zeros(k))
        return components.moments(self.points, self.counts, self.nearest(centres), self.threads)

    def soft_moments(self, mixture: Mixture) -> Moments:
        return mixture.components.moments(self.points, self.counts, None, self.threads)

    def describe(self, mixture: Mixture) -> Description:
        everyone = Points(self.matrix)
        densities, labels, _ = mixture.components.score(everyone, False, self.threads)
        squares = Centres(mixture.means, False).distances(everyone, labels, self.threads)
        counted = slice(None) if self.row_weights is None else self.row_weights > 0
        inertia = float(np.sum(squares[counted] * self.counts))
        return Description(labels, densities[counted], self.weights, inertia)


def label_rows(
    matrix: Matrix, names: list[str] | None, centres: Floats, is_cosine: bool, threads: int
) -> Codes:
    """The nearest centre of each row, the first of equals."""
    points = Points(matrix, None, is_cosine)
    labels = Centres(centres, points.is_wide).nearest(points, threads)
    if labels.min() < 0:
        refuse_overflow(matrix, names)
    return labels


def refuse_overflow(matrix: Matrix, names: list[str] | None) -> None:
    """Say why some distance was not finite."""
    require_finite(matrix, names)
    raise ValueError("X holds values so large that their distances overflow.")
