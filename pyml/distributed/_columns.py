"""The size of some rows and the moments of their columns, as a statistic that merges."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._moments import column_moments
from pyml.distributed._dataset import Block


def pooled_variance(first: Floats, second: Floats, share: Floats | float, gap: Floats) -> Floats:
    """The variance of two sets with means `gap` apart. The second has `share` of the weight."""
    return (1 - share) * (first + share * gap**2) + share * second


@dataclass(frozen=True)
class Columns:
    """The mean is origin + offset, kept apart so that merging loses no digits.

    `low` and `high` are measured from the origin too.
    """

    n_rows: int
    n_counted: int  # rows of positive weight
    n_stored: float
    n_bytes: float
    is_dense: bool
    total_weight: float
    origin: Floats
    offset: Floats
    variance: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, block: Block, exact_range: bool = False) -> Self | None:
        """Without a second pass for the `exact_range`, each block's is centred on its mean."""
        if not block.has_weight:
            return None
        X, weights, is_dense = block.X, block.weights, isinstance(block.X, np.ndarray)
        moments = column_moments(X, weights, 1)
        design, offset = moments.design, moments.offset
        half = moments.extent / 2 if is_dense else 0
        low, high = (
            design.column_sums(weights)[2:] if exact_range else (offset - half, offset + half)
        )
        return cls(
            design.n_rows,
            block.n_counted,
            design.n_stored,
            design.n_stored * (X.dtype.itemsize + 4 * (not is_dense)) + 16 * design.n_rows,
            is_dense,
            moments.total_weight,
            design.shift,
            offset,
            moments.variance,
            low,
            high,
        )

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def extent(self) -> Floats:
        return self.high - self.low

    def merge(self, other: Self) -> Self:
        if other.total_weight > self.total_weight:  # a light block's origin may be far off
            return other.merge(self)
        total = self.total_weight + other.total_weight
        share, step = other.total_weight / total, other.origin - self.origin
        gap = step + (other.offset - self.offset)
        return type(self)(
            self.n_rows + other.n_rows,
            self.n_counted + other.n_counted,
            self.n_stored + other.n_stored,
            self.n_bytes + other.n_bytes,
            self.is_dense and other.is_dense,
            total,
            self.origin,
            self.offset + share * gap,
            pooled_variance(self.variance, other.variance, share, gap),
            np.minimum(self.low, other.low + step),
            np.maximum(self.high, other.high + step),
        )

    def affordable_rows(self, n_values: int) -> int:
        """How many rows hold about this many values."""
        return int(n_values / (self.n_stored / self.n_rows + 1))
