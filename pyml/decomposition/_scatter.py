"""All that PCA and SVD need to know of some rows, in a size that does not grow with them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._moments.sketch import Sketch
from pyml._moments.triangle import gram_of, triangularize_rows
from pyml.decomposition._subspaces import orthonormal_beyond, singular_axes

MAX_EXACT_VALUES = 2**22  # a whole factor of up to 2,048 columns is kept


@dataclass(frozen=True)
class Scatter:
    """root' root is the covariance, or for wide data its part along the leading directions.

    It divides by the total weight, and so does `variance`, which is always that of whole columns.
    """

    total_weight: float
    n_rows: int
    origin: Floats  # the mean is origin + offset, kept apart so that merging loses no digits
    offset: Floats
    variance: Floats
    root: Floats
    precision: float  # the relative rounding of the data

    @classmethod
    def of_sketch(cls, sketch: Sketch, n_rows: int, precision: float) -> Self:
        """The sketch's one target is left out."""
        variance, root = np.maximum(sketch.gram.diagonal(), 0), sketch.triangle.root()
        columns = sketch.origin[:-1], sketch.offset[:-1], variance[:-1], root[:, :-1]
        return cls(sketch.total_weight, n_rows, *columns, precision)

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def merge(self, other: Self, n_axes: int, threads: int) -> Self:
        """The scatter of both sets of rows, good for at least `n_axes` axes."""
        total = self.total_weight + other.total_weight
        mine, theirs = self.total_weight / total, other.total_weight / total
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        between = np.sqrt(mine * theirs) * gap
        root = np.vstack([np.sqrt(mine) * self.root, np.sqrt(theirs) * other.root, between])
        n_columns = len(gap)
        if len(root) > n_columns:
            gram = gram_of(root, threads)
            root = triangularize_rows(root, gram, n_columns, 0.0, 1e-12, threads).root()
        merged = type(self)(
            total,
            self.n_rows + other.n_rows,
            self.origin,
            self.offset + theirs * gap,
            mine * self.variance + theirs * other.variance + between**2,
            root,
            max(self.precision, other.precision),
        )
        if root.size <= MAX_EXACT_VALUES or len(root) <= with_spares(n_axes):
            return merged
        return merged.within(singular_axes(root, with_spares(n_axes), threads)[1], threads)

    def axes(self, count: int, centred: bool, threads: int) -> tuple[Floats, Floats]:
        """Up to `count` root mean squares, about the mean or zero, and their directions."""
        rows = self.root if centred else np.vstack([self.mean, self.root])
        return singular_axes(rows, count, threads)

    def within(self, axes: Floats, threads: int) -> Self:
        """Forget all that lies outside these axes and the direction of the mean."""
        basis = with_direction(axes, self.mean, threads)
        return replace(self, root=np.linalg.qr(self.root @ basis.T, mode="r") @ basis)


def with_spares(n_axes: int) -> int:
    """How many directions to keep, so that later rows can still promote one."""
    return 2 * n_axes + 10


def with_direction(axes: Floats, direction: Floats, threads: int) -> Floats:
    """Orthonormal axes that span one more direction, if there is room for it."""
    if len(axes) == axes.shape[1]:
        return axes
    return np.vstack([axes, orthonormal_beyond(direction[None], axes, threads)])
