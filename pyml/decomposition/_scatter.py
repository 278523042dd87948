"""All that PCA and SVD need to know of some rows, in a size that does not grow with them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._moments.pooling import Pool
from pyml._moments.sufficient import noise_level
from pyml._moments.triangle import gram_of, triangularize_rows
from pyml._state import Record, Sizes, record
from pyml.decomposition._goal import Goal
from pyml.decomposition._subspaces import orthonormal_beyond, overlaps, singular_axes

MAX_EXACT_COLUMNS = 2048  # up to here a whole factor is kept, in at most 32 MiB
MAX_KEPT_COLUMNS = 512  # and up to here `fit` keeps it for a later `partial_fit`, in 2 MiB


@record("decomposition.scatter")
class Scatter(Record):
    """root' root is the covariance, or for wide data its part along the leading directions.

    It divides by the total weight, and so does `variance`, which is always that of whole columns.
    """

    total_weight: float
    n_rows: int
    # The mean is origin + offset, kept apart so that merging loses no digits.
    origin: Annotated[Floats, "finite[d]"]
    offset: Annotated[Floats, "finite[d]"]
    variance: Annotated[Floats, "finite[d]"]
    root: Annotated[Floats, "finite[*, d]"]
    precision: float  # the relative rounding of the data

    @classmethod
    def merged(cls, parts: Sequence[Self], threads: int) -> Self:
        """The scatter of all the parts' rows."""
        pool = Pool.of(parts)
        root, n_columns = pool.root([part.root for part in parts]), len(pool.origin)
        if len(root) > n_columns:
            gram = gram_of(root, threads)
            root = triangularize_rows(root, gram, n_columns, 0.0, noise_level(root), threads).root()
        n_rows = sum(part.n_rows for part in parts)
        variance = pool.variance([part.variance for part in parts])
        precision = max(part.precision for part in parts)
        return cls(pool.total_weight, n_rows, pool.origin, pool.offset, variance, root, precision)

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def is_sound(self, sizes: Sizes) -> bool:
        return self.n_rows > 0 and 0 < self.total_weight < np.inf

    def left_by(self, axes: Floats, variances: Floats) -> float:
        """The variance outside some principal axes."""
        total = self.variance.sum()
        if (left := total - variances.sum()) > 1e-6 * total:
            return float(left)
        # That difference has lost its digits. Taken column by column, a huge one drowns no other.
        outside = self.variance - np.square(self.root).sum(axis=0)
        inside = np.square(self.root - self.root @ axes.T @ axes).sum()
        left = inside + outside[np.abs(outside) > 1e-12 * self.variance].sum()
        return float(left) if left > 1e-28 * total else 0.0

    def within(self, axes: Floats, threads: int) -> Self:
        """Forget all that lies outside these axes and the direction of the mean."""
        basis = with_direction(axes, self.mean, threads)
        inner = overlaps(self.root, basis, threads)
        return replace(self, root=np.linalg.qr(inner, mode="r") @ basis)


class Spectrum(NamedTuple):
    """Leading axes, and the rows' root mean squares along them, about the mean or about zero."""

    scatter: Scatter
    spreads: Floats
    axes: Floats

    @property
    def total_variance(self) -> float:
        return float(self.scatter.variance.sum())

    @classmethod
    def of(cls, scatter: Scatter, goal: Goal, threads: int) -> Self:
        rows = scatter.root if goal.centred else np.vstack([scatter.mean, scatter.root])
        count = goal.most(scatter.n_rows, len(scatter.origin))
        return cls(scatter, *singular_axes(rows, count, threads))


def with_spares(n_axes: int) -> int:
    """How many directions to keep, so that later rows can still promote one."""
    return 2 * n_axes + 10


def with_direction(axes: Floats, direction: Floats, threads: int) -> Floats:
    """Orthonormal axes that span one more direction, if there is room for it."""
    if len(axes) == axes.shape[1]:
        return axes
    return np.vstack([axes, orthonormal_beyond(direction[None], axes, threads)])
