"""A quadratic plus an L1 term, given its Hessian.

Coordinate descent finds the signs of the weights. With the signs fixed the problem is a linear
system, so a Cholesky solve then does what would take thousands of sweeps on correlated columns.
"""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._linalg.blas import pivoted_cholesky
from pyml._moments.triangle import solve_upper
from pyml.linear._solvers.l1.coordinate_sweeps import sweep_gram

MAX_ROUNDS = 30
SWEEPS_PER_ROUND = 12
JITTER = 1e-11  # makes a singular system solvable; the step along a flat direction ends at a zero


def minimize_on_gram(
    hessian: Floats, gradient: Floats, start: Floats, lambda1: float, tol: float, threads: int
) -> Floats:
    """Minimise gradient'd + d'Hd / 2 + lambda1 |start + d|_1, and return start + d."""
    coef, gradient = start.copy(), gradient.copy()
    for _ in range(MAX_ROUNDS):
        if sweep_gram(hessian, gradient, coef, lambda1, tol, SWEEPS_PER_ROUND) <= tol:
            break
        support = np.flatnonzero(coef)
        if len(support):
            move = np.zeros_like(coef)
            move[support] = _SignedProblem(
                hessian, gradient, coef, lambda1, support, threads
            ).move()
            coef += move
            gradient += hessian @ move
    return coef


class _SignedProblem:
    """The problem on the non-zero weights, which may not change sign. Columns have unit norm."""

    def __init__(
        self,
        hessian: Floats,
        gradient: Floats,
        coef: Floats,
        lambda1: float,
        support: Indices,
        threads: int,
    ) -> None:
        self.scale = np.sqrt(hessian.diagonal()[support])
        self.unscaled = coef[support]
        self.coef = self.unscaled * self.scale
        self.slope = (gradient[support] + lambda1 * np.sign(self.coef)) / self.scale
        self.factor = hessian.take(support, axis=0).take(support, axis=1)
        self.factor /= self.scale
        self.factor /= self.scale[:, None]
        np.fill_diagonal(self.factor, 1 + JITTER)
        self.rank, self.order, _ = pivoted_cholesky(self.factor, len(support), 0.0, threads)

    def move(self) -> Floats:
        """A move that lowers the objective, and takes the weights it drops exactly to zero."""
        if self.rank < len(self.coef):
            return np.zeros_like(self.coef)
        best = self._drop(all_at_once=True)
        if not self._change(best - self.coef) < 0:
            best = self._drop(all_at_once=False)
        return np.where(best == 0, -self.unscaled, (best - self.coef) / self.scale)

    def _drop(self, all_at_once: bool) -> Floats:
        """Pin weights that would cross zero and solve again, until none would.

        Pinning only the first to cross, and walking up to there, always descends. Pinning all of
        them nearly always does, and takes far fewer solves.
        """
        size = len(self.coef)
        point, free_optimum = self.coef, self.coef - self._solve(self.slope)
        target, pinned, responses = free_optimum, np.empty(0, np.intp), np.empty((size, 0))
        while len(crossing := np.flatnonzero(target * self.coef < 0)):
            if not all_at_once:
                shares = point[crossing] / (point[crossing] - target[crossing])
                point = point + shares.min() * (target - point)
                crossing = crossing[[shares.argmin()]]
            pushes = np.zeros((size, len(crossing)))
            pushes[crossing, np.arange(len(crossing))] = 1
            pinned = np.append(pinned, crossing)
            responses = np.hstack([responses, self._solve(pushes)])
            forces = np.linalg.solve(responses[pinned], free_optimum[pinned])
            target = free_optimum - responses @ forces
            target[pinned] = 0
        return target

    def _solve(self, right: Floats) -> Floats:
        solution = np.empty_like(right)
        half = solve_upper(self.factor, right[self.order], transposed=True)
        solution[self.order] = solve_upper(self.factor, half)
        return solution

    def _change(self, move: Floats) -> float:
        return float(self.slope @ move + np.sum((self.factor @ move[self.order]) ** 2) / 2)
