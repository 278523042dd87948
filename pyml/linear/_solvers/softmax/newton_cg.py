"""Newton's method, with each step from conjugate gradients on a thinned Hessian.

The steps are solved along the principal axes of the rows, where a diagonal is a good
preconditioner. Values and gradients come from the rows as they are, in float64.
"""

import numpy as np

from pyml._core.arrays import Floats
from pyml._linalg.strips import strip_covariance, strip_product
from pyml.linear._problem.objective import Objective, Point
from pyml.linear._problem.row_block import RowBlock
from pyml.linear._solvers.inverses import eigenpairs
from pyml.linear._solvers.lbfgs import MEMORY, Lbfgs
from pyml.linear._solvers.line_search import wolfe_search
from pyml.linear._solvers.preconditioner import (
    MAX_COUPLED_SIZE,
    MAX_DENSE_WIDTH,
    Preconditioner,
    damping,
)
from pyml.linear._solvers.softmax.thinned_hessian import ThinnedHessian
from pyml.linear._solvers.stopping import Method, dot

FEWEST_WEIGHTS = 450  # the factor of a smaller Hessian costs less than the products
# Rows for each weight, beyond which L-BFGS wins: with a factor for each class; with the dearer one
# for all classes; and among many classes, where a product is far cheaper than a pass.
MAX_ROWS_BY_CLASS, MAX_ROWS_COUPLED, MAX_ROWS_MANY_CLASSES = 1, 3, 10
MANY_CLASSES = 20
MAX_COPIED_VALUES = 2**26  # 256 MB for the rotated rows
MAX_VALUE = 1e15  # float32 can hold the sums of such squares
MAX_RANGE = 1e15  # of a variance over the ridge; beyond it, rounding hides the weak axes
GRAIN = 0.03  # of the mean row's curvature
COARSE_STEPS = 12  # needing more hints at a ridge too weak to hide the grain, so each halves it
RESIDUAL_SHARE = 0.4  # of the gradient: a closer solve saves fewer steps than it costs
# Few rows curve each class, so most directions have the ridge alone. Scaling weak axes apart would
# spread those equal eigenvalues, so the preconditioner counts the ridge this many times.
LEVELLING = 5
FEWEST_PRODUCTS = 6  # they cost as much as a step's passes, so only a close solve takes fewer
MAX_PRODUCTS = 100  # the next step goes on from there
PASSES_PER_STEP = 4  # roughly, with the products
VECTOR_LENGTH = 32  # BLAS takes what is left of a row one value at a time


def suits_newton_cg(objective: Objective) -> bool:
    """A softmax with a ridge and many weights, on dense rows that are at hand."""
    problem, columns = objective.problem, objective.problem.columns
    n_classes, width = problem.shape
    if n_classes * width <= MAX_COUPLED_SIZE:
        rows_per_weight = MAX_ROWS_COUPLED
    else:
        rows_per_weight = MAX_ROWS_MANY_CLASSES if n_classes > MANY_CLASSES else MAX_ROWS_BY_CLASS
    return (
        problem.loss.is_coupled
        and problem.whole is not None
        and problem.whole.rows.offsets is None
        and objective.penalty.has_ridge
        and columns.is_dense
        and n_classes * width >= max(FEWEST_WEIGHTS, columns.n_rows / rows_per_weight)
        and width <= MAX_DENSE_WIDTH
        and columns.n_stored <= MAX_COPIED_VALUES
        and bool(np.max(columns.extent + np.abs(columns.mean)) < MAX_VALUE)
        and bool(np.all(problem.spread / MAX_RANGE < objective.penalty.lambda2))
    )


class NewtonCg(Method):
    """A move m along the `axes` changes theta by m @ axes, and the ridge by `ridges` m^2 / 2."""

    name = "Newton-CG"
    usual_steps = 40

    def __init__(self, objective: Objective, block: RowBlock, tol: float) -> None:
        self.objective, self.problem, self.block = objective, objective.problem, block
        self.finisher = Lbfgs(objective, Preconditioner(objective, tol), MEMORY)
        problem, X, self.n_steps = self.problem, block.design.matrix, 0
        self.axes, self.ridges = _principal_axes(objective, block)
        vectors, bias = self.axes[:, :-1].astype(X.dtype), self.axes[:, -1].copy()
        rows, _ = strip_product(X, vectors, problem.threads, problem.centre, bias)
        weights = block.rows.full_weights() / problem.columns.total_weight
        self.hessian = ThinnedHessian(
            rows.astype(np.float32, copy=False), weights, problem.loss.n_outputs, problem.threads
        )

    def advance(self, point: Point, violation: float) -> Point | None:
        # The last pass noted the curvatures. It was at this point or near it.
        mean_curvature = self.block.step.row_curvature.mean() / self.problem.columns.total_weight
        self.n_steps += 1
        fineness = 2.0 ** np.clip(self.n_steps - COARSE_STEPS, 0, 20)
        self.hessian.grain = GRAIN * mean_curvature / fineness
        coef, bias = point.theta[:, :-1], point.theta[:, -1].copy()
        self.block.design.sweep(coef, bias, self.hessian, backward=False)
        added = self.ridges + damping(violation) * self.problem.null.curvature
        move = self._solve(-point.gradient @ self.axes.T, added)
        return wolfe_search(self.objective, point, move @ self.axes)

    def refined(self, point: Point) -> Lbfgs:
        return self.finisher

    def newton_cost(self, point: Point) -> float:
        return self.finisher.newton_cost(point) / PASSES_PER_STEP

    def _solve(self, right: Floats, added: Floats) -> Floats:
        """Roughly solve (H + diag(added)) move = right, among moves that sum to zero."""
        sums, squares = self.hessian.column_sums()
        # Each class is centred on the rows that curve it: diagonal = sum h (a - mean)^2.
        means = sums / (sums[:, -1:] + added[-1]) * self.problem.fit_intercept
        means[:, -1] = 0
        diagonal = np.maximum(squares - means * sums, 0) + LEVELLING * added

        def precondition(residual: Floats) -> Floats:
            step = (residual - residual[:, -1:] * means) / diagonal
            step[:, -1] -= np.einsum("kj,kj->k", step, means)
            return np.asarray(step - step.mean(axis=0))

        move, residual = np.zeros(right.shape), right - right.mean(axis=0)
        direction = precondition(residual)
        size = first_size = dot(residual, direction)
        for n_products in range(1, MAX_PRODUCTS + 1):
            change = self.hessian.times(direction) + added * direction
            if not (curvature := dot(direction, change)) > 0:
                break
            move += size / curvature * direction
            residual -= size / curvature * change
            step = precondition(residual)
            last_size, size = size, dot(residual, step)
            share = RESIDUAL_SHARE if n_products >= FEWEST_PRODUCTS else RESIDUAL_SHARE**3
            if not size > share**2 * first_size:
                break
            direction = step + size / last_size * direction
        return move


def _principal_axes(objective: Objective, block: RowBlock) -> tuple[Floats, Floats]:
    """Directions of theta that the ridge and the covariance leave uncoupled, and the ridge on each.

    They are scaled to the intercept's curvature. Its own axis is last, after some of no length.
    """
    problem, weights, threads = objective.problem, block.rows.weights, objective.problem.threads
    n_columns, total = len(problem.centre), problem.columns.total_weight
    roots = None if weights is None else np.sqrt(weights / total)
    offset, covariance = strip_covariance(
        block.design.matrix, problem.centre, roots, total if roots is None else 1.0, False, threads
    )
    if not problem.fit_intercept:
        covariance += np.outer(offset, offset)
    # In these units the ridge is the identity, which a rotation keeps.
    scale = objective.penalty.strengths(n_columns)[1] ** -0.5
    variances, vectors = eigenpairs(covariance * scale * scale[:, None], problem.null.curvature)
    ridges = np.zeros(-(-(n_columns + 1) // VECTOR_LENGTH) * VECTOR_LENGTH)
    ridges[:n_columns] = 1 / (variances + 1 / problem.null.curvature)
    axes = np.zeros((len(ridges), n_columns + 1))
    axes[:n_columns, :-1] = vectors.T * scale * np.sqrt(ridges[:n_columns, None])
    axes[-1, -1] = problem.fit_intercept
    return axes, ridges
