"""A quadratic model plus an L1 term, solved on the model's Hessian.

Coordinate descent finds the signs of the weights. With the signs fixed the problem is a linear
system, so a Cholesky solve then does what would take thousands of sweeps on correlated columns.
"""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._moments.triangle import solve_upper
from pyml.linear._problem.curvature import Mask
from pyml.linear._problem.hessian import Cholesky, Hessian, hessians, independent_parts
from pyml.linear._problem.least_squares import LeastSquaresProblem
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._problem.penalty import Regularizer
from pyml.linear._solvers.l1.active_set import minimize_in_turn
from pyml.linear._solvers.l1.coordinate_sweeps import sweep_gram

MAX_ROUNDS = 30  # the next model goes on from there
SWEEPS_PER_ROUND = 12  # about the price of a factorisation
MAX_UPDATED = 512  # weights, up to which dropping one at a time beats factoring again
# Jitter makes a singular system solvable; the step along a flat direction then ends at a zero.
JITTER = 1e-11  # of the diagonal, where the matrix is all that is known
# No weight exceeds objective / lambda1, so a ridge of this share of lambda1^2 / objective leaves
# all steps that matter alone, whatever the units of the columns.
MEASURED_JITTER = 1e-4
MEASURED_NOISE = 1e-12  # of a column's length; the jitter is kept well above its square


def minimize_on_hessian(
    objective: Objective,
    point: Point,
    chosen: Mask,
    n_rows: int | None,
    damping: float,
    tol: float,
) -> Floats:
    """The theta that minimises the model over the chosen weights and the intercepts.

    Without `damping` the solve goes on from `tol` to the exact answer.
    """
    target, threads = point.theta.copy(), objective.problem.threads
    lambda1, _ = objective.penalty.strengths(len(objective.problem.centre))
    masks = independent_parts(objective, chosen, objective.problem.loss.is_coupled)
    found = hessians(objective, point.theta, masks, n_rows, damping)
    for mask, (hessian, _) in zip(masks, found, strict=True):
        columns = np.nonzero(mask)[1]
        is_weight = columns < len(lambda1)
        weights, intercepts = np.flatnonzero(is_weight), np.flatnonzero(~is_weight)
        theta, gradient = point.theta[mask], point.gradient[mask]
        # The intercepts are free, so they follow a move d of the weights by -(responses d + own).
        cross = hessian.matrix[intercepts][:, weights]
        free = Cholesky(hessian.restricted(intercepts), MEASURED_NOISE, threads)
        solved = free.solve(np.column_stack([cross, gradient[intercepts]]))
        responses, own = solved[:, :-1], solved[:, -1]
        reduced = _eliminated(hessian, weights, intercepts, responses)
        slopes = gradient[weights] - own @ cross
        lasso = _Lasso(objective, reduced, slopes, theta[weights], lambda1[columns[weights]])
        if damping:
            lasso.solve_roughly(tol)
        else:
            lasso.solve_exactly(tol, objective.size(point))
        theta[intercepts] -= responses @ (lasso.coef - theta[weights]) + own
        theta[weights] = lasso.coef
        target[mask] = theta
    return objective.penalty.feasible(target)  # against rounding


def solve_on_gram(problem: LeastSquaresProblem, penalty: Regularizer) -> Floats:
    """An elastic net's weights by the active-set method. Mostly only their check remains."""
    moments = problem.statistics.second_moments(problem.fit_intercept)
    p = problem.statistics.n_features
    gram, is_positive = moments[:p, :p].copy(), np.full(p, penalty.positive)
    l1, l2 = (strength[None].copy() for strength in penalty.strengths(p))
    return np.vstack(
        [
            minimize_in_turn(gram, -products[None, :p], l1, l2, is_positive, np.zeros(p))
            for products in moments[p:]
        ]
    )


def _eliminated(
    hessian: Hessian, weights: Indices, intercepts: Indices, responses: Floats
) -> Hessian:
    """The Schur complement: the Hessian in the weights, with the intercepts following."""
    matrix, whole_measure = hessian.restricted(weights).matrix, hessian.measure
    matrix -= hessian.matrix[weights[:, None], intercepts] @ responses
    if whole_measure is None:
        return Hessian(matrix)

    def measure(vectors: Floats) -> tuple[Floats, Floats]:
        moves = np.empty((len(vectors), len(hessian.matrix)))
        moves[:, weights], moves[:, intercepts] = vectors, -vectors @ responses.T
        cross, inner = whole_measure(moves)
        return cross[:, weights] - cross[:, intercepts] @ responses, inner

    return Hessian(matrix, measure)


class _Lasso:
    """Minimises gradient'd + d'Hd / 2 + lambda1 |coef + d|_1; updates `coef` and `gradient`."""

    def __init__(
        self,
        objective: Objective,
        hessian: Hessian,
        gradient: Floats,
        coef: Floats,
        lambda1: Floats,
    ) -> None:
        self.penalty, self.threads, self.lambda1 = (
            objective.penalty,
            objective.problem.threads,
            lambda1,
        )
        self.hessian, self.gradient, self.coef = hessian, gradient, coef

    def solve_roughly(self, tol: float) -> None:
        """Until the sweeps are short, which along nearly equal columns they are too soon."""
        hessian, solved = Hessian(self.hessian.matrix), np.zeros(len(self.coef))
        for _ in range(MAX_ROUNDS):
            if self._sweep(tol, SWEEPS_PER_ROUND) <= tol or not self.coef.any():
                return
            if np.count_nonzero(self.coef) <= MAX_UPDATED and self._finish_by_updates():
                return
            if np.array_equal(np.sign(self.coef), solved):  # only the jitter is left to undo
                return
            support, factor, slope = self._signed(hessian, JITTER * hessian.matrix.diagonal())
            coef = self.coef[support]
            move = _keep_signs(factor, coef, slope, all_at_once=True) - coef
            if not _change(factor, slope, move) < 0:
                move = _keep_signs(factor, coef, slope, all_at_once=False) - coef
            self._move(hessian, support, move)
            solved = np.sign(self.coef)

    def solve_exactly(self, tol: float, objective_size: float) -> None:
        """An active-set method: walk to the optimum for these signs, or to the first zero."""
        coef, gradient = self.coef.copy(), self.gradient.copy()
        self.solve_roughly(tol)
        self.gradient = gradient + self.hessian.times(self.coef - coef)
        diagonal = self.hessian.matrix.diagonal()
        harmless = MEASURED_JITTER * self.lambda1**2 / objective_size
        jitter = np.clip(harmless, (10 * MEASURED_NOISE) ** 2 * diagonal, JITTER * diagonal)
        for _ in range(MAX_ROUNDS):
            while self.coef.any():
                support, factor, slope = self._signed(self.hessian, jitter)
                self._move(self.hessian, support, _walk(factor, self.coef[support], slope))
                if self.coef[support].all():
                    break
            if not np.any((self.penalty.pull(self.gradient) > self.lambda1) & (self.coef == 0)):
                return
            self._sweep(0.0, 1)

    def _finish_by_updates(self) -> bool:
        """Go to the minimum by the active-set method, unless rounding puts that no lower."""
        matrix, coef, lambda1 = self.hessian.matrix, self.coef, self.lambda1
        linear, is_positive = (
            self.gradient - matrix @ coef,
            np.full(len(coef), self.penalty.positive),
        )
        terms = linear[None], lambda1[None], np.zeros((1, len(coef)))
        target = minimize_in_turn(matrix, *terms, is_positive, coef)[0]
        move = target - coef
        change = matrix @ move
        if not (self.gradient + change / 2) @ move + lambda1 @ (abs(target) - abs(coef)) < 0:
            return False
        self.coef, self.gradient = target, self.gradient + change
        return True

    def _sweep(self, tol: float, n_sweeps: int) -> float:
        return sweep_gram(
            self.hessian.matrix,
            self.gradient,
            self.coef,
            self.lambda1,
            self.penalty.positive,
            tol,
            n_sweeps,
        )

    def _signed(self, hessian: Hessian, jitter: Floats) -> tuple[Indices, Cholesky, Floats]:
        """The non-zero weights, the factor of their Hessian, and their slope with the L1 term."""
        support = np.flatnonzero(self.coef)
        own = hessian.restricted(support).plus_diagonal(jitter[support])
        slope = self.gradient[support] + self.lambda1[support] * np.sign(self.coef[support])
        return support, Cholesky(own, MEASURED_NOISE, self.threads), slope

    def _move(self, hessian: Hessian, support: Indices, move: Floats) -> None:
        padded = np.zeros(len(self.coef))
        padded[support] = move
        self.coef += padded
        self.gradient += hessian.times(padded)


def _change(factor: Cholesky, slope: Floats, move: Floats) -> float:
    """slope'move + |R move|^2 / 2"""
    return float(
        slope @ move + np.sum((factor.upper @ (move[factor.order] * factor.scale)) ** 2) / 2
    )


def _walk(factor: Cholesky, coef: Floats, slope: Floats) -> Floats:
    """Newton's move, up to the first zero; or, if that is lower, with all crossings pinned.

    Only the first is sure to keep its digits where a flat direction makes the move vast.
    """
    move = -factor.solve(slope)
    first = int(np.argmin(move / coef))
    if not move[first] / coef[first] < -1:
        return move
    move *= -coef[first] / move[first]
    move[first] = -coef[first]
    pinned = _keep_signs(factor, coef, slope, all_at_once=True) - coef
    return pinned if _change(factor, slope, pinned) < _change(factor, slope, move) else move


def _keep_signs(factor: Cholesky, coef: Floats, slope: Floats, all_at_once: bool) -> Floats:
    """Pin weights that would cross zero and solve again, until none would.

    Pinning only the first to cross, and walking up to there, always descends. Pinning all of them
    nearly always does, and takes far fewer solves.
    """
    point, target = coef, coef - factor.solve(slope)
    pinned, basis = np.zeros(len(coef), bool), np.empty((len(coef), 0))
    while len(crossing := np.flatnonzero(target * coef < 0)):
        if not all_at_once:
            shares = point[crossing] / (point[crossing] - target[crossing])
            point = point + shares.min() * (target - point)
            crossing = crossing[[shares.argmin()]]
        pushes = np.zeros((len(coef), len(crossing)))
        pushes[crossing, np.arange(len(crossing))] = 1
        # In whitened coordinates: the shortest move that pins these and leaves the others pinned.
        normals = factor.whiten(pushes)
        for _ in range(2):  # one round of Gram-Schmidt leaves too much rounding
            normals -= basis @ (basis.T @ normals)
        added, upper = np.linalg.qr(normals)
        target = target - factor.unwhiten(added @ solve_upper(upper, target[crossing], True))
        basis, pinned[crossing] = np.hstack([basis, added]), True
        target[pinned] = 0
    return target
