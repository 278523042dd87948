"""The rows that k-means and mixtures are fitted to."""

from functools import cached_property
from typing import Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Matrix, for_many_passes
from pyml._distances import Centres, Points
from pyml._errors import require_finite
from pyml._source import Block, ColumnSummary, Source


class WeightedPoints:
    """A block's rows of positive weight, at unit length if `normalized`, and its number."""

    def __init__(
        self, points: Points, weights: Floats | None, threads: int, number: int = 0
    ) -> None:
        self.points, self.weights, self.threads, self.number = points, weights, threads, number

    @classmethod
    def of(cls, block: Block, normalized: bool) -> Self | None:
        weights = block.weights
        if weights is None or weights.all():
            return cls(Points(block.X, None, normalized), weights, block.threads, block.number)
        rows = np.flatnonzero(weights)
        if not len(rows):
            return None
        return cls(Points(block.X, rows, normalized), weights[rows], block.threads, block.number)

    @cached_property
    def masses(self) -> Floats:
        """The weights, or ones."""
        return np.ones(self.points.n_rows) if self.weights is None else self.weights

    def nearest(self, centres: Floats) -> Codes:
        """The nearest centre of each point."""
        return Centres(centres, self.points.is_wide).nearest(self.points, self.threads)

    def nearest_with_squares(self, centres: Floats) -> tuple[Codes, Floats]:
        """Each point's nearest centre, and its squared distance to that."""
        squares = np.empty(self.points.n_rows)
        labels = Centres(centres, self.points.is_wide).nearest(self.points, self.threads, squares)
        return labels, squares

    def total(self, values: Floats) -> float:
        """The weighted sum of a value for each point."""
        return float(values.sum() if self.weights is None else values @ self.weights)


class TrainingSet:
    """A numeric source whose values have been checked, as `rows` and as weighted `points`.

    `whole` holds all points, if they are in this process. `threads` are for work in this process.
    """

    def __init__(self, source: Source, normalized: bool, threads: int) -> None:
        rows = source.blocks.map(_for_many_passes)
        self.summary = rows.map(ColumnSummary.of).reduce(ColumnSummary.merge)
        self.rows, self.normalized = rows.kept(self.summary.n_bytes), normalized
        self.points = self.rows.map(WeightedPoints.of, normalized)
        self.threads = threads
        self.whole = None if source.whole is None else self.points.collect()[0]

    def is_all(self, points: WeightedPoints) -> bool:
        """Whether these are all the training points of this process, and not a sample."""
        return self.whole is not None and points.points.n_rows == self.summary.n_counted

    def all_labels(self, centres: Floats, known: Codes) -> Codes:
        """The labels of all rows. Those `known` in this process lack the rows of weight zero."""
        if self.whole is None or len(known) == self.summary.n_rows:
            return known
        return self.rows.map(label_block, centres, self.normalized).concatenate()


def label_block(block: Block, centres: Floats, normalized: bool) -> Codes:
    return label_points(Points(block.X, None, normalized), None, centres, block.threads)


def label_points(
    points: Points,
    names: list[str] | None,
    centres: Floats,
    threads: int,
    squares: Floats | None = None,
) -> Codes:
    """The nearest centre of each point, the first of equals. `squares` gets their distances."""
    labels = Centres(centres, points.is_wide).nearest(points, threads, squares)
    if labels.min() < 0:
        refuse_overflow(points.matrix, names)
    return labels


def refuse_overflow(matrix: Matrix, names: list[str] | None) -> None:
    """Say why some distance was not finite."""
    require_finite(matrix, names)
    raise ValueError("X holds values so large that their distances overflow.")


def _for_many_passes(block: Block) -> Block:
    matrix = for_many_passes(block.X, block.threads)
    return block if matrix is block.X else block._replace(X=matrix)
