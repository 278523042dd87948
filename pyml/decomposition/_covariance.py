"""Leading axes from a covariance matrix that is summed in the data's own precision, or in 16 bits.

Such a matrix errs in entry (i, j) by a rounding of the spreads of columns i and j. That is harmless
to an axis unless its variance is what remains after those of its columns have nearly cancelled.
"""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._linalg.blas import pivoted_cholesky
from pyml._linalg.strips import strip_covariance
from pyml._moments.pooling import Pool
from pyml._moments.shifts import median_of_rows
from pyml._source import Block
from pyml.decomposition._goal import Goal, Precision
from pyml.decomposition._lanczos import leading_axes
from pyml.decomposition._scatter import MAX_KEPT_COLUMNS, Scatter, Spectrum, with_direction
from pyml.decomposition._subspaces import leading_eigenpairs

# From this shape on, 16-bit rounding averages out, and the products save more than it costs.
FEWEST_ROWS, FEWEST_COLUMNS = 8192, 128
SAMPLED_ROWS = 128  # whose mean lies within about a tenth of a deviation of the true one


def suits_rounding(n_rows: float, n_columns: int, dtype: np.dtype[np.generic], goal: Goal) -> bool:
    """For dense data. An unknown number of rows, given as NaN, may suit."""
    is_short = n_rows < max(FEWEST_ROWS, n_columns)
    is_narrow = n_columns < max(FEWEST_COLUMNS, 0 if goal.share else 2 * (goal.n_axes or n_columns))
    return dtype == np.float32 and not is_short and not is_narrow


class Covariance(NamedTuple):
    """The mean is origin + offset. `n_rows` counts those of positive weight.

    `squares` has the columns' mean squares as they were summed, which the errors scale with.
    """

    total_weight: float
    n_rows: int
    origin: Floats
    offset: Floats
    matrix: Floats
    squares: Floats
    precision: Precision
    is_rounded: bool

    @classmethod
    def of(cls, block: Block, rounded: bool) -> Self | None:
        """Faulty data give NaN, and are left for the exact methods to report."""
        if not block.has_weight:
            return None
        X, weights = block.X, block.weights
        if rounded:  # a Dask array may have blocks of another kind than it declares
            X = (X if isinstance(X, np.ndarray) else X.toarray()).astype(np.float32, copy=False)
        rows = range(len(X)) if weights is None else np.flatnonzero(weights)
        n_rows = len(rows)
        total = float(n_rows if weights is None else weights.sum())
        roots = None if weights is None else np.sqrt(weights * (n_rows / total))
        origin = median_of_rows(X, rows[n_rows // 6], rows[n_rows // 2], rows[n_rows * 5 // 6])
        with np.errstate(all="ignore"):
            if rounded:  # a repeated value's errors cancel only in columns that are centred
                sample = rows[:: n_rows // SAMPLED_ROWS + 1]
                shares = None if weights is None else weights[sample]
                origin += np.average(X[sample] - origin, axis=0, weights=shares)
                origin = origin.astype(np.float32).astype(np.float64)
            offset, matrix = strip_covariance(X, origin, roots, n_rows, rounded, block.threads)
            squares = matrix.diagonal() + offset * offset
        return cls(total, n_rows, origin, offset, matrix, squares, Precision.of(X), rounded)

    def merge(self, other: Self) -> Self:
        with np.errstate(all="ignore"):
            pool = Pool.of([self, other])
            matrix = pool.covariance([self.matrix, other.matrix])
            squares = pool.variance([self.squares, other.squares])
        n_rows = self.n_rows + other.n_rows
        located = pool.total_weight, n_rows, pool.origin, pool.offset
        return type(self)(*located, matrix, squares, self.precision, self.is_rounded)

    def spectrum(self, goal: Goal, threads: int) -> Spectrum | None:
        """None where the errors would show, or the data are at fault."""
        if not self.squares.sum() < self.precision.most_variance:
            return None
        found = self._whole(goal, threads) if self._keeps_all else self._leading(goal, threads)
        return found if found and self._resolves(found, goal) else None

    @property
    def _keeps_all(self) -> bool:
        return len(self.origin) <= MAX_KEPT_COLUMNS and not self.is_rounded

    def _whole(self, goal: Goal, threads: int) -> Spectrum:
        """With a root of the whole matrix, which also resolves columns of very different scales."""
        scatter = self._scatter(self._root(threads))
        if found := self._eigenpairs(goal, threads):
            return Spectrum(scatter, *found)
        return Spectrum.of(scatter, goal, threads)

    def _leading(self, goal: Goal, threads: int) -> Spectrum | None:
        if not (found := self._eigenpairs(goal, threads)):
            return None
        spreads, basis = found
        if not goal.centred:  # so that the mean's share of the squares can be added back exactly
            basis = with_direction(basis, self.origin + self.offset, threads)
            values, mixtures = leading_eigenpairs(
                basis @ self.matrix @ basis.T, len(basis), threads
            )
            spreads, basis = np.sqrt(np.maximum(values, 0)), mixtures @ basis
        return Spectrum(self._scatter(spreads[:, None] * basis), *found)

    def _eigenpairs(self, goal: Goal, threads: int) -> tuple[Floats, Floats] | None:
        matrix = self.matrix
        if not goal.centred:
            mean = self.origin + self.offset
            with np.errstate(over="ignore"):
                matrix = np.outer(mean, mean)
                matrix += self.matrix
        count = goal.most(self.n_rows, len(matrix))
        return leading_axes(matrix, count, goal.share, self.precision, threads)

    def _resolves(self, found: Spectrum, goal: Goal) -> bool:
        """Whether each variance, and what all of them leave, is well above its error."""
        variances, loads = found.spreads**2, found.axes**2
        if not goal.is_met_by(variances, found.total_variance, self.n_rows, len(self.origin)):
            return False
        bounds = self.precision.least_share * self.squares
        if not (variances > loads @ bounds + self.precision.least_variance).all():
            return False
        if not goal.centred or len(variances) == len(self.origin):
            return True
        return bool(found.scatter.left_by(found.axes, variances) > (1 - loads.sum(axis=0)) @ bounds)

    def _root(self, threads: int) -> Floats:
        """R with R'R = matrix, but for directions that hold nothing except its errors."""
        scale = np.sqrt(self.squares + self.precision.least_variance)
        factor = self.matrix / scale / scale[:, None]
        floor = 8 * self.precision.rounding
        rank, order, _ = pivoted_cholesky(factor, len(scale), floor, threads)
        root: Floats = factor[:rank].take(order.argsort(), axis=1) * scale
        return root

    def _scatter(self, root: Floats) -> Scatter:
        columns = self.origin, self.offset, np.maximum(self.matrix.diagonal(), 0)
        return Scatter(self.total_weight, self.n_rows, *columns, root, self.precision.rounding)
