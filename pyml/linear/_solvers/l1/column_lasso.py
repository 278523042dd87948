"""A weighted least-squares model plus an L1 term, on the columns of a sparse matrix.

Coordinate descent, with Anderson extrapolation every few sweeps (Bertrand and Massias, 2021).
"""

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml.linear._settings import Settings
from pyml.linear._solvers.l1.coordinate_sweeps import sweep_columns, weighted_column_sums

MAX_SWEEPS = 200
ANDERSON_DEPTH = 5


class SparseColumns:
    """Solves subproblems on chosen columns of one matrix."""

    def __init__(self, matrix: Matrix, settings: Settings) -> None:
        by_column = matrix.tocsc()
        starts, rows = by_column.indptr.astype(np.int64), by_column.indices
        self.arrays = starts, rows.astype(np.int32, copy=False), by_column.data
        self.settings = settings

    def moments(self, columns: Indices, weights: Floats) -> tuple[Floats, Floats]:
        """The weighted mean (zero without an intercept) and the curvature of each column."""
        sums = np.empty((2, len(columns)))
        weighted_column_sums(*self.arrays, columns, weights, sums)
        means = sums[0] * (self.settings.fit_intercept / weights.sum())
        return means, np.maximum(sums[1] - means * sums[0], 0) + self.settings.lambda2

    def minimize(
        self,
        columns: Indices,
        weights: Floats,
        moments: tuple[Floats, Floats],
        slopes: Floats,
        start: Floats,
        tol: float,
    ) -> Floats:
        """The minimiser of the quadratic that `sweep_columns` defines, plus the L1 term."""
        lambda1, lambda2, total = self.settings.lambda1, self.settings.lambda2, weights.sum()
        problem = (*self.arrays, columns, weights, total, *moments, slopes, start, lambda1, lambda2)
        inverse_weights = np.divide(1, weights, out=np.zeros_like(weights), where=weights > 1e-300)

        def value(coef: Floats, moved: Floats) -> float:
            d = coef - start
            squares = (moved * inverse_weights) @ moved - total * (moments[0] @ d) ** 2
            shrinkage = lambda1 * np.sum(np.abs(coef) - np.abs(start))
            return float(slopes @ d + (squares + lambda2 * (d @ d)) / 2 + shrinkage)

        coefs = np.empty((ANDERSON_DEPTH + 1, len(start)))
        moves = np.empty((ANDERSON_DEPTH + 1, len(weights)))
        coef, moved = start.copy(), np.zeros_like(weights)
        for sweep in range(MAX_SWEEPS):
            if sweep_columns(*problem, coef, moved) <= tol:
                break
            slot = sweep % len(coefs)
            coefs[slot], moves[slot] = coef, moved
            if slot == ANDERSON_DEPTH:
                shares = _anderson_shares(np.diff(coefs, axis=0) * np.sqrt(moments[1]))
                extrapolated = shares @ coefs[1:], shares @ moves[1:]
                if value(*extrapolated) < value(coef, moved):
                    coef, moved = extrapolated
        return coef


def _anderson_shares(steps: Floats) -> Floats:
    """The combination of the steps, summing to 1, that is shortest."""
    products = steps @ steps.T
    products += (1e-12 * products.trace() + 1e-300) * np.eye(len(steps))
    shares = np.linalg.solve(products / products.trace(), np.ones(len(steps)))
    return np.asarray(shares / shares.sum())
