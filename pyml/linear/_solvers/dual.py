"""Dual coordinate descent for a loss with a margin (Hsieh et al., 2008).

Wide data are nearly separable, so many rows sit at the margin and L-BFGS crawls. With w = X'd, and
softness s_i = lambda2 / (2 * row i's share of the weight), the dual minimises

    |w|^2 / 2 + sum(s_i d_i^2 / 2 - margin y_i d_i),   where y_i d_i >= 0 and sum(d) = 0.

The intercept is the multiplier of that sum, in an augmented Lagrangian. A column far larger than
the others ties all rows together as that sum would, and gets the same cure: it counts only with a
share g, and each round is a proximal step, w <- (1 - g) w + g X'd, whose fixed point is w = X'd.
"""

import math

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._problem.row_block import RowBlock
from pyml.linear._solvers.dual_sweep import sweep_rows
from pyml.linear._solvers.lbfgs import MEMORY, Lbfgs
from pyml.linear._solvers.preconditioner import MAX_SPARSE_WIDTH, Preconditioner
from pyml.linear._solvers.stopping import Method

MAX_ROWS_PER_COLUMN = 3  # at ten, L-BFGS is ten times as fast
COUPLING = 0.05  # of the intercept, as a share of a typical row's squared length
SUPPORT_SWEEPS = 3  # between those over all rows
ROUNDS_PER_STEP = 16  # enough for well scaled columns, and for a step's own pass to cost little
MOST_FLAT_STEPS = 40  # scale alone needs under 20; nearly equal columns need the primal's factor
BALANCING_PASSES = 4  # the shares need only be right to a factor of two


def suits_dual(objective: Objective) -> bool:
    """Wide, and with a ridge too weak to make L-BFGS quick: a row's |x|^2 exceeds its softness."""
    problem, ridge = objective.problem, objective.penalty.lambda2
    return (
        problem.loss.margin is not None
        and np.ndim(ridge) == 0
        and problem.columns.is_sparse
        and problem.columns.n_rows <= MAX_ROWS_PER_COLUMN * len(problem.centre)
        and len(problem.centre) > min(problem.columns.n_rows, MAX_SPARSE_WIDTH)
        and bool(0 < ridge * problem.columns.n_rows / 2 < problem.columns.variance.sum())
    )


class DualDescent(Method):
    """Starts from no weights, whatever the point."""

    name = "dual coordinate descent"

    def __init__(self, objective: Objective, block: RowBlock, tol: float) -> None:
        self.objective, self.problem, self.tol = objective, objective.problem, tol
        self.X = X = block.design.matrix.astype(np.float64, copy=False)
        columns = np.ascontiguousarray(X.indices, np.int32)
        self.csr = X.indptr.astype(np.int64), columns, np.ascontiguousarray(X.data)
        self.squares = sparse.csr_array((X.data**2, X.indices, X.indptr), X.shape)
        weights, self.ridge = block.rows.full_weights(), float(objective.penalty.lambda2)
        self.rows, self.softness = np.flatnonzero(weights), np.ones(len(weights))
        self.softness[self.rows] = self.ridge / 2 * weights.sum() / weights[self.rows]
        signs = 2 * self.problem.loss.target_matrix(block.rows.y).T - 1
        scores = self.problem.theta()[:, -1]
        self.outputs = [_Output(self, *own) for own in zip(signs, scores, strict=True)]
        self.n_steps, self.aim = 0, tol

    def advance(self, point: Point, violation: float) -> Point:
        return self.objective.at(self.next_theta())

    def next_theta(self) -> Floats:
        if self.n_steps:
            self.aim = min(self.aim, max(output.error for output in self.outputs) / 10)
        # The rows at the margin settle early, so the columns are balanced ever more seldom.
        rebalance = self.n_steps > 0 and self.n_steps.bit_count() == 1
        self.n_steps += 1
        aims = self.aim * self.problem.null.unit
        rows = map_in_threads(
            lambda k: self.outputs[k].run(aims[k], rebalance),
            range(len(self.outputs)),
            self.problem.threads,
        )
        return np.array(rows)

    def refined(self, point: Point) -> Lbfgs:
        return Lbfgs(self.objective, Preconditioner(self.objective, self.tol), MEMORY)

    def newton_cost(self, point: Point) -> float:
        return MOST_FLAT_STEPS


class _Output:
    """The dual of one class against the rest."""

    def __init__(self, shared: DualDescent, signs: Floats, bias: float) -> None:
        self.shared, self.bias, self.error = shared, bias, math.inf
        self.targets = np.ascontiguousarray(signs * (shared.problem.loss.margin or 0.0))
        self.dual, self.coef = np.zeros(len(signs)), np.zeros(shared.X.shape[1])
        self.rng, self.csr = np.random.default_rng(0), (*shared.csr, shared.csr[2])
        self.shares = np.ones(len(self.coef))
        self.is_balanced = False
        self._set_curvatures()

    def run(self, aim: float, rebalance: bool) -> Floats:
        """Some rounds, until the rows' root mean square error is within the aim. Returns theta."""
        shared = self.shared
        if rebalance:
            self._balance()
        for _ in range(ROUNDS_PER_STEP):
            if self.is_balanced:
                self.coef += self.shares * (shared.X.T @ self.dual - self.coef)
            squares = self._sweep(self.rng.permutation(shared.rows))
            imbalance = shared.ridge * abs(self.dual.sum()) * shared.problem.fit_intercept
            self.error = math.sqrt(shared.ridge * squares) + imbalance
            if not self.error > aim:
                break
            support = np.flatnonzero(self.dual)
            for _ in range(SUPPORT_SWEEPS):
                self.bias += self.coupling * self.dual.sum()
                self._sweep(self.rng.permutation(support))
        return np.append(self.coef, self.bias)

    def _sweep(self, order: Indices) -> float:
        fixed = self.csr, self.targets, self.shared.softness, self.curvatures, self.coupling
        self.bias, squares = sweep_rows(*fixed, self.dual, self.coef, order, self.bias)
        return squares

    def _balance(self) -> None:
        """Cap a column at one row's worth: g_j sum_i x_ij^2 / curvature_i <= 1, over d_i != 0."""
        starts, columns, values = self.shared.csr
        for _ in range(BALANCING_PASSES):
            lengths = self.shared.softness + self.shared.squares @ self.shares
            self.shares = 1 / np.maximum(self.shared.squares.T @ ((self.dual != 0) / lengths), 1)
        self.csr, self.is_balanced = (starts, columns, values, values * self.shares[columns]), True
        self._set_curvatures()

    def _set_curvatures(self) -> None:
        lengths = self.shared.softness + self.shared.squares @ self.shares
        typical = float(np.median(lengths[self.shared.rows]))
        self.coupling = COUPLING * typical * self.shared.problem.fit_intercept
        self.curvatures = lengths + self.coupling
