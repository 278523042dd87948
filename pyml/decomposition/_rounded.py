"""The covariance of float32 rows from 16-bit products, which is good for the leading axes."""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._moments.pooling import Pool
from pyml._source import Block
from pyml.decomposition._lanczos import leading_eigenvectors
from pyml.decomposition._rounded_gram import rounded_gram
from pyml.decomposition._scatter import Scatter, with_direction
from pyml.decomposition._subspaces import leading_eigenpairs

# From this shape on, rounding averages out and is at least 1.5 times as fast as float64.
FEWEST_ROWS, FEWEST_COLUMNS = 8192, 128
LEAST_SHARE = 1e-4  # of the top variance: the least that rounded sums are trusted with


def suits_rounding(n_rows: float, n_columns: int, n_axes: int) -> bool:
    """For dense float32 data. An unknown number of rows, given as NaN, may suit."""
    is_short = n_rows < max(FEWEST_ROWS, n_columns)
    return not is_short and max(FEWEST_COLUMNS, 2 * n_axes) <= n_columns <= 1200 + 20 * n_axes


class RoundedCovariance(NamedTuple):
    """The mean is origin + offset. `n_rows` counts those of positive weight."""

    total_weight: float
    n_rows: int
    origin: Floats
    offset: Floats
    matrix: Floats

    @classmethod
    def of(cls, block: Block) -> Self | None:
        if not block.has_weight:
            return None
        X, weights = block.X, block.weights
        X = (X if isinstance(X, np.ndarray) else X.toarray()).astype(np.float32, copy=False)
        total = float(len(X) if weights is None else weights.sum())
        counted = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
        sample = counted[:: len(counted) // 200 + 1]
        with np.errstate(all="ignore"):  # faulty data are left for the exact methods to report
            shares = None if weights is None else weights[sample]
            origin = np.average(X[sample].astype(np.float64), axis=0, weights=shares)
            sums, gram = rounded_gram(X, origin, weights, block.threads)
            offset = sums / total
            matrix = gram / total - offset * offset[:, None]
            if offset @ offset > matrix.trace():  # the sample misled, and digits cancelled
                matrix *= np.nan
        return cls(total, len(counted), origin, offset, matrix)

    def merge(self, other: Self) -> Self:
        with np.errstate(all="ignore"):
            pool = Pool.of([self, other])
            matrix = pool.covariance([self.matrix, other.matrix])
        n_rows = self.n_rows + other.n_rows
        return type(self)(pool.total_weight, n_rows, pool.origin, pool.offset, matrix)

    def scatter(self, n_axes: int, centred: bool, threads: int) -> Scatter | None:
        """None where rounding would show, or the data are at fault."""
        total, n_rows, origin, offset, matrix = self
        if not (np.isfinite(matrix).all() and suits_rounding(n_rows, len(origin), n_axes)):
            return None
        mean = origin + offset
        moment = matrix if centred else matrix + mean * mean[:, None]
        axes = np.ascontiguousarray(leading_eigenvectors(moment, n_axes, threads))
        values = np.sum(axes @ moment * axes, axis=1)
        if len(axes) < n_axes or not values[-1] > LEAST_SHARE * values[0]:
            return None
        basis = axes if centred else with_direction(axes, mean, threads)
        values, mixtures = leading_eigenpairs(basis @ matrix @ basis.T, len(basis))
        root = np.sqrt(np.maximum(values, 0))[:, None] * mixtures @ basis
        variance, precision = np.maximum(matrix.diagonal(), 0), float(np.finfo(np.float32).eps)
        return Scatter(total, n_rows, origin, offset, variance, root, precision)
