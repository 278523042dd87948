"""The size of some rows and the moments of their columns, as a statistic that merges."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats
from pyml._linalg import CodedMatrix
from pyml._moments import ColumnMoments, column_moments
from pyml._moments.pooling import Pool
from pyml._source.blocks import Block


class ColumnSummary(NamedTuple):
    """The mean is origin + offset. `low` and `high` are measured from the origin too."""

    n_rows: int
    n_counted: int  # rows of positive weight
    n_stored: float
    n_bytes: float
    is_dense: bool
    is_sparse: bool
    n_coded: int  # the codes in a row of a `CodedMatrix`, which is neither
    total_weight: float
    origin: Floats
    offset: Floats
    variance: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, block: Block, exact_range: bool = False) -> Self | None:
        """Summarise a numeric block, and refuse values that are not finite or too large to square.

        Without a second pass for the `exact_range`, each block's is centred on its mean. The
        extent of a lone block is exact either way.
        """
        if not block.has_weight:
            return None
        moments = column_moments(block.X, block.weights, block.threads)
        summary = cls.of_moments(block, moments)
        if not exact_range:
            return summary
        low, high = moments.design.column_sums(block.weights)[2:]
        return summary._replace(low=low, high=high)

    @classmethod
    def of_moments(cls, block: Block, moments: ColumnMoments) -> Self:
        """For a block whose moments are known already."""
        design, offset, is_dense = moments.design, moments.offset, isinstance(block.X, np.ndarray)
        is_sparse = not is_dense and sparse.issparse(block.X)
        half = 0 if is_sparse else moments.extent / 2
        # A sparse value has a 4-byte index, and a row has its target and its weight.
        n_bytes = design.n_stored * (block.X.dtype.itemsize + 4 * is_sparse)
        return cls(
            design.n_rows,
            block.n_counted,
            design.n_stored,
            n_bytes + 16 * design.n_rows,
            is_dense,
            is_sparse,
            block.X.codes.shape[1] if isinstance(block.X, CodedMatrix) else 0,
            moments.total_weight,
            design.shift,
            offset,
            moments.variance,
            offset - half,
            offset + half,
        )

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def mean_weight(self) -> float:
        """Of the rows that count. Dividing by it frees a weighted sum from the weights' scale."""
        return self.total_weight / self.n_counted

    @property
    def extent(self) -> Floats:
        return self.high - self.low

    def merge(self, other: Self) -> Self:
        pool = Pool.of([self, other])
        mine, theirs = self.origin - pool.origin, other.origin - pool.origin
        return type(self)(
            self.n_rows + other.n_rows,
            self.n_counted + other.n_counted,
            self.n_stored + other.n_stored,
            self.n_bytes + other.n_bytes,
            self.is_dense and other.is_dense,
            self.is_sparse or other.is_sparse,
            self.n_coded,
            pool.total_weight,
            pool.origin,
            pool.offset,
            pool.variance([self.variance, other.variance]),
            np.minimum(self.low + mine, other.low + theirs),
            np.maximum(self.high + mine, other.high + theirs),
        )

    def affordable_rows(self, n_values: int) -> int:
        """How many rows hold about this many values."""
        return int(n_values / (self.n_stored / self.n_rows + 1))
