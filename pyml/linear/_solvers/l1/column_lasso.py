"""A weighted least-squares model plus an L1 term, on the columns of a sparse matrix.

Coordinate descent, with Anderson extrapolation every few sweeps (Bertrand and Massias, 2021).
"""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._problem.row_block import RowBlock
from pyml.linear._solvers.l1.by_column import by_column
from pyml.linear._solvers.l1.coordinate_sweeps import sweep_columns, weighted_column_sums

MAX_SWEEPS = 200  # the next round goes on from there, with a fresh model
ANDERSON_DEPTH = 5  # as in the paper
LEAST_CURVATURE = 1e-6  # of the typical one, so that a column of saturated rows takes a finite step


class ColumnModel:
    """Solves one output at a time, on columns whose Gram matrix would be far larger than they."""

    def __init__(self, objective: Objective, block: RowBlock) -> None:
        self.arrays = by_column(block.design.matrix, objective.problem.threads)
        self.problem, self.penalty, self.block = objective.problem, objective.penalty, block
        self.lambda1, self.lambda2 = self.penalty.strengths(len(self.problem.centre))
        shares = block.rows.full_weights() / self.problem.columns.total_weight
        self.floor = LEAST_CURVATURE * self.problem.null.curvature * shares

    def minimize(self, point: Point, columns: Indices, tol: Floats) -> Floats:
        """The theta that minimises the model over these columns and the intercepts."""
        target, sums = point.theta.copy(), np.empty((2, len(columns)))
        for k, curvatures in enumerate(self.block.curvature(point.theta).diagonal.T):
            weights = np.maximum(curvatures, self.floor)
            # The intercept drops out of columns that are centred under these weights.
            weighted_column_sums(*self.arrays, columns, weights, sums, self.problem.threads)
            means = sums[0] * (self.problem.fit_intercept / weights.sum())
            moments = means, np.maximum(sums[1] - means * sums[0], 0) + self.lambda2[columns]
            start, gradient = point.theta[k, columns], point.gradient[k]
            slopes = gradient[columns] - means * gradient[-1]
            target[k, columns] = coef = self._descend(
                columns, weights, moments, slopes, start, tol[k]
            )
            target[k, -1] -= gradient[-1] / weights.sum() + means @ (coef - start)
        return target

    def _descend(
        self,
        columns: Indices,
        weights: Floats,
        moments: tuple[Floats, Floats],
        slopes: Floats,
        start: Floats,
        tol: float,
    ) -> Floats:
        """The minimiser of the quadratic that `sweep_columns` defines, plus the L1 term."""
        lambda1, lambda2, total = self.lambda1[columns], self.lambda2[columns], weights.sum()
        quadratic = (*self.arrays, columns, weights, total, *moments, slopes, start)
        problem = (*quadratic, lambda1, lambda2, self.penalty.positive)
        inverse_weights = np.divide(1, weights, out=np.zeros_like(weights), where=weights > 1e-300)

        def value(coef: Floats, moved: Floats) -> float:
            d = coef - start
            squares = (moved * inverse_weights) @ moved - total * (moments[0] @ d) ** 2
            shrinkage = lambda1 @ (np.abs(coef) - np.abs(start))
            return float(slopes @ d + (squares + lambda2 @ d**2) / 2 + shrinkage)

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
                is_allowed = not (self.penalty.positive and (extrapolated[0] < 0).any())
                if is_allowed and value(*extrapolated) < value(coef, moved):
                    coef, moved = extrapolated
        return coef


def _anderson_shares(steps: Floats) -> Floats:
    """The combination of the steps, summing to 1, that is shortest."""
    products = steps @ steps.T
    products += (1e-12 * products.trace() + 1e-300) * np.eye(len(steps))
    shares = np.linalg.solve(products / products.trace(), np.ones(len(steps)))
    return np.asarray(shares / shares.sum())
