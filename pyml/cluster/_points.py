"""The rows that k-means and mixtures are fitted to."""

from functools import cached_property
from typing import Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Matrix, for_many_passes
from pyml._distances import Centres, Points
from pyml._errors import require_finite
from pyml._source import Block, ColumnSummary, Source


class WeightedPoints:
    """A block's rows of positive weight, at unit length if `normalized`."""

    def __init__(self, points: Points, weights: Floats | None, threads: int) -> None:
        self.points, self.weights, self.threads = points, weights, threads

    @classmethod
    def of(cls, block: Block, normalized: bool) -> Self | None:
        weights = block.weights
        if weights is None or weights.all():
            return cls(Points(block.X, None, normalized), weights, block.threads)
        rows = np.flatnonzero(weights)
        if not len(rows):
            return None
        return cls(Points(block.X, rows, normalized), weights[rows], block.threads)

    @cached_property
    def masses(self) -> Floats:
        """The weights, or ones."""
        return np.ones(self.points.n_rows) if self.weights is None else self.weights

    def nearest(self, centres: Floats) -> Codes:
        """The nearest centre of each point."""
        return Centres(centres, self.points.is_wide).nearest(self.points, self.threads)

    def squares_to(self, centres: Floats, labels: Codes) -> Floats:
        """Each point's squared distance to its own centre."""
        return Centres(centres, self.points.is_wide).distances(self.points, labels, self.threads)

    def total(self, values: Floats) -> float:
        """The weighted sum of a value for each point."""
        return float(values.sum() if self.weights is None else values @ self.weights)


class TrainingSet:
    """A numeric source whose values have been checked, as `rows` and as weighted `points`.

    `whole` holds all points, if they are in this process.
    """

    def __init__(self, source: Source, normalized: bool) -> None:
        rows = source.blocks.map(_for_many_passes)
        self.summary = rows.map(ColumnSummary.of).reduce(ColumnSummary.merge)
        self.rows, self.normalized = rows.kept(self.summary.n_bytes), normalized
        self.points = self.rows.map(WeightedPoints.of, normalized)
        self.whole = None if source.whole is None else self.points.collect()[0]

    def all_labels(self, centres: Floats, known: Codes) -> Codes:
        """The labels of all rows. Those `known` in this process lack the rows of weight zero."""
        if self.whole is None or len(known) == self.summary.n_rows:
            return known
        return self.rows.map(label_block, centres, self.normalized).concatenate()


def label_block(block: Block, centres: Floats, normalized: bool) -> Codes:
    return label_rows(block.X, None, centres, normalized, block.threads)


def label_rows(
    matrix: Matrix, names: list[str] | None, centres: Floats, normalized: bool, threads: int
) -> Codes:
    """The nearest centre of each row, the first of equals."""
    points = Points(matrix, None, normalized)
    labels = Centres(centres, points.is_wide).nearest(points, threads)
    if labels.min() < 0:
        refuse_overflow(matrix, names)
    return labels


def refuse_overflow(matrix: Matrix, names: list[str] | None) -> None:
    """Say why some distance was not finite."""
    require_finite(matrix, names)
    raise ValueError("X holds values so large that their distances overflow.")


def _for_many_passes(block: Block) -> Block:
    matrix = for_many_passes(block.X)
    return block if matrix is block.X else block._replace(X=matrix)
