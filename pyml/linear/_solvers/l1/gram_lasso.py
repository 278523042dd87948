"""A quadratic model plus an L1 term, solved on the model's Hessian.

Coordinate descent finds the signs of the weights. With the signs fixed the problem is a linear
system, so a Cholesky solve then does what would take thousands of sweeps on correlated columns.
"""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._moments.triangle import solve_upper
from pyml.linear._problem.curvature import Mask
from pyml.linear._problem.hessian import Cholesky, Hessian, hessians, independent_parts
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._solvers.l1.coordinate_sweeps import sweep_gram

MAX_ROUNDS = 30  # the next model goes on from there
SWEEPS_PER_ROUND = 12  # about the price of a factorisation
# Jitter makes a singular system solvable; the step along a flat direction then ends at a zero.
JITTER = 1e-11  # of the diagonal, where the matrix is all that is known
# No weight exceeds objective / lambda1, so a ridge of this share of lambda1^2 / objective leaves
# all steps that matter alone, whatever the units of the columns.
MEASURED_JITTER = 1e-4


def minimize_on_hessian(
    objective: Objective,
    point: Point,
    chosen: Mask,
    n_rows: int | None,
    damping: float,
    tol: float,
) -> tuple[Floats, bool]:
    """The theta that minimises the model over the chosen weights and the intercepts.

    Also whether the sample left some weight without curvature. No `damping` means an exact solve.
    """
    target, is_singular = point.theta.copy(), False
    masks = independent_parts(objective, chosen, objective.problem.loss.is_coupled)
    found = hessians(objective, point.theta, masks, n_rows, damping)
    for mask, (hessian, is_flat) in zip(masks, found, strict=True):
        is_weight = np.nonzero(mask)[1] < mask.shape[1] - 1
        weights, intercepts = np.flatnonzero(is_weight), np.flatnonzero(~is_weight)
        theta, gradient = point.theta[mask], point.gradient[mask]
        # The intercepts are free, so they follow a move d of the weights by -(responses d + own).
        cross, free = hessian.matrix[intercepts][:, weights], hessian.restricted(intercepts)
        solved = _factor(objective, free).solve(np.column_stack([cross, gradient[intercepts]]))
        responses, own = solved[:, :-1], solved[:, -1]
        reduced = _eliminated(hessian, weights, intercepts, responses)
        lasso = _Lasso(objective, point, reduced, gradient[weights] - own @ cross, theta[weights])
        lasso.solve(tol)
        theta[intercepts] -= responses @ (lasso.coef - theta[weights]) + own
        theta[weights] = lasso.coef
        target[mask], is_singular = theta, is_singular or is_flat
    return target, is_singular


def _factor(objective: Objective, hessian: Hessian) -> Cholesky:
    noise = 0.0 if hessian.measure is None else objective.problem.noise
    return Cholesky(hessian, noise, objective.problem.threads)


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
    """Minimises gradient'd + d'Hd / 2 + lambda1 |coef + d|_1, moving `coef` and `gradient` along."""

    def __init__(
        self, objective: Objective, point: Point, hessian: Hessian, gradient: Floats, coef: Floats
    ) -> None:
        self.objective, self.hessian, self.lambda1 = objective, hessian, objective.penalty.lambda1
        self.gradient, self.coef = gradient, coef
        self.jitter = JITTER * hessian.matrix.diagonal()
        if hessian.measure is not None:
            harmless = MEASURED_JITTER * self.lambda1**2 / objective.size(point)
            self.jitter = np.minimum(self.jitter, harmless)

    def solve(self, tol: float) -> None:
        """Short sweeps end a rough solve. An exact one ends when they leave its signs alone."""
        matrix, solved_signs = self.hessian.matrix, None
        for _ in range(MAX_ROUNDS):
            step = sweep_gram(matrix, self.gradient, self.coef, self.lambda1, tol, SWEEPS_PER_ROUND)
            if self.hessian.measure is None and step <= tol:
                break
            if not self.coef.any() or np.array_equal(np.sign(self.coef), solved_signs):
                break
            support, move = np.flatnonzero(self.coef), np.zeros(len(self.coef))
            move[support] = self._signed_move(support)
            self.coef += move
            self.gradient += matrix @ move
            solved_signs = np.sign(self.coef)

    def _signed_move(self, support: Indices) -> Floats:
        """A move that lowers the objective, and takes the weights it drops exactly to zero."""
        coef, hessian = self.coef[support], self.hessian.restricted(support)
        factor = _factor(self.objective, hessian.plus_diagonal(self.jitter[support]))
        slope = self.gradient[support] + self.lambda1 * np.sign(coef)
        move = _keep_signs(factor, coef, slope, all_at_once=True) - coef
        curvature = np.sum((factor.upper @ (move[factor.order] * factor.scale)) ** 2)
        if slope @ move + curvature / 2 < 0:
            return move
        return _keep_signs(factor, coef, slope, all_at_once=False) - coef


def _keep_signs(factor: Cholesky, coef: Floats, slope: Floats, all_at_once: bool) -> Floats:
    """Pin weights that would cross zero and solve again, until none would.

    Pinning only the first to cross, and walking up to there, always descends. Pinning all of them
    nearly always does, and takes far fewer solves.
    """
    point, free_optimum = coef, coef - factor.solve(slope)
    target, pinned, whitened = free_optimum, np.empty(0, np.intp), np.empty((len(coef), 0))
    while len(crossing := np.flatnonzero(target * coef < 0)):
        if not all_at_once:
            shares = point[crossing] / (point[crossing] - target[crossing])
            point = point + shares.min() * (target - point)
            crossing = crossing[[shares.argmin()]]
        pushes = np.zeros((len(coef), len(crossing)))
        pushes[crossing, np.arange(len(crossing))] = 1
        pinned = np.append(pinned, crossing)
        whitened = np.hstack([whitened, factor.whiten(pushes)])
        # The shortest whitened move z with whitened'z = free_optimum[pinned]
        basis, upper = np.linalg.qr(whitened)
        shortest = basis @ solve_upper(upper, free_optimum[pinned], transposed=True)
        target = free_optimum - factor.unwhiten(shortest)
        target[pinned] = 0
    return target
