"""A start for the SVM on wide sparse data: dual coordinate descent (Hsieh et al., 2008).

Such data are nearly separable, so many rows sit at the hinge and L-BFGS crawls. With w = X'd, and
softness s_i = lambda2 / (2 * row i's share of the weight), the dual minimises

    |w|^2 / 2 + sum(s_i d_i^2 / 2 - y_i d_i),   where y_i d_i >= 0 and sum(d) = 0.

The intercept is the multiplier of that sum, in an augmented Lagrangian.
"""

import math
from functools import partial
from typing import TypeGuard

import numpy as np

from pyml._core.arrays import Floats
from pyml._core.parallel import map_in_threads
from pyml.linear._problem.class_rows import ClassProblem
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.losses import SquaredHinge
from pyml.linear._solvers.dual_sweep import sweep_rows

COUPLING = 0.05  # of the intercept, as a share of a typical row's squared length
SUPPORT_SWEEPS = 3  # between those over all rows
PATIENCE = 25  # rounds in which the error must halve


def suits_dual(problem: Problem) -> TypeGuard[ClassProblem]:
    """Wide, and with a ridge too weak to make L-BFGS quick: a row's |x|^2 exceeds its softness."""
    census, ridge = problem.census, problem.objective.settings.lambda2
    return (
        isinstance(problem, ClassProblem)
        and problem.loss is SquaredHinge
        and not census.is_dense
        and census.n_rows <= len(census.mean)
        and 0 < ridge * census.n_rows / 2 < census.variance.sum()
    )


class Dual:
    """What the outputs share."""

    def __init__(self, problem: ClassProblem) -> None:
        self.problem, self.settings = problem, problem.objective.settings
        X, self.lever = problem.stored_rows()
        X = X.astype(np.float64, copy=False)
        columns = np.ascontiguousarray(X.indices, np.int32)
        self.csr = X.indptr.astype(np.int64), columns, np.ascontiguousarray(X.data)
        counts = problem.rows.counts()
        self.rows, self.softness = np.flatnonzero(counts), np.ones(len(counts))
        self.softness[self.rows] = self.settings.lambda2 / 2 * counts.sum() / counts[self.rows]
        self.curvatures = self.softness + X.power(2).sum(axis=1)
        typical = float(np.median(self.curvatures[self.rows]))
        self.coupling = COUPLING * typical if self.settings.fit_intercept else 0.0
        self.curvatures += self.coupling

    def solve(self) -> tuple[Floats, int]:
        """Theta and the most rounds that an output took. It may give up early on hard scales."""
        outputs = range(len(self.problem.objective.unit))
        found = map_in_threads(self._solve, outputs, self.problem.threads)
        return np.array([theta for theta, _ in found]), max(n_rounds for _, n_rounds in found)

    def _solve(self, output: int) -> tuple[Floats, int]:
        problem, ridge, rng = self.problem, self.settings.lambda2, np.random.default_rng(0)
        signs = np.where(problem.rows.codes == output + (problem.n_classes == 2), 1.0, -1.0)
        dual, coef = np.zeros(len(signs)), np.zeros(len(self.lever))
        sweep = partial(
            sweep_rows, self.csr, signs, self.softness, self.curvatures, self.coupling, dual, coef
        )
        bias, tol = problem.null_score()[output], self.settings.tol * problem.objective.unit[output]
        milestone, deadline = math.inf, PATIENCE
        for n_rounds in range(1, self.settings.max_iter + 1):
            bias, squares = sweep(rng.permutation(self.rows), bias)
            # The rows' root mean square error bounds the primal's scaled gradient.
            error = math.sqrt(ridge * squares) + ridge * abs(dual.sum()) * bool(self.coupling)
            if error < milestone / 2:
                milestone, deadline = error, n_rounds + PATIENCE
            if not error > tol or n_rounds == deadline:
                break
            support = np.flatnonzero(dual)
            for _ in range(SUPPORT_SWEEPS):
                bias, _ = sweep(rng.permutation(support), bias + self.coupling * dual.sum())
        return np.append(coef, bias + coef @ self.lever), n_rounds
