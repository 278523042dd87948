"""Approximate inverses of the Hessian, from the cheapest to the exact one."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from scipy.linalg import eigh

from pyml._core.arrays import Floats
from pyml._core.parallel import map_in_threads
from pyml.linear._problem.curvature import Curvature
from pyml.linear._problem.hessian import Cholesky, hessians, independent_parts
from pyml.linear._problem.objective import Objective

DIAGONAL_COST = 100  # per stored value and output: two scattered sums, and the loss
EIGEN_COST = 10  # times width^3, as LAPACK's divide and conquer takes
# A factor of columns that the rest nearly span does harm. These are too large for that.
HEAVY_FACTOR = 1000
MAX_SINGLE_RANGE = 1e6  # float32 errs by 1e-7 of the largest eigenvalue, and is twice as fast
FEWEST_SHARED_VALUES = 2**19  # of factors, whose solves repay waking the threads


class Inverse(ABC):
    """Built from about `n_rows` rows, with `damping` times the typical diagonal added."""

    is_complete = False  # it leaves out no coupling between parameters
    is_singular = False  # the rows of the last build left some direction without curvature

    def __init__(self, objective: Objective) -> None:
        self.objective, self.problem = objective, objective.problem

    @abstractmethod
    def cost(self, n_rows: int) -> float:
        """The multiplications in `build`."""

    @abstractmethod
    def build(self, theta: Floats, n_rows: int | None, damping: float) -> None:
        """Factor the Hessian at theta."""

    @abstractmethod
    def solve(self, gradient: Floats) -> Floats:
        """Apply the inverse."""


class DiagonalInverse(Inverse):
    """The diagonal in columns that are centred on `means`."""

    means: Floats
    diagonal: Floats

    @classmethod
    def typical(cls, objective: Objective) -> Self:
        """One that needs no pass over the rows."""
        inverse, problem, penalty = cls(objective), objective.problem, objective.penalty
        if penalty.is_zero and len(problem.centre) >= problem.columns.n_counted:
            # Many answers fit. Steps from zero reach the shortest only if no column is rescaled.
            diagonal = np.full(len(problem.centre), objective.diagonal[:-1].mean())
        else:
            diagonal = inverse._levelled(problem.null.curvature * problem.spread) + penalty.lambda2
        inverse.diagonal = np.append(np.where(diagonal > 0, diagonal, 1.0), objective.diagonal[-1])
        inverse.means = problem.offset
        return inverse

    def cost(self, n_rows: int) -> float:
        return DIAGONAL_COST * self.problem.columns.n_stored * self.problem.loss.n_outputs

    def build(self, theta: Floats, n_rows: int | None, damping: float) -> None:
        sums, squares = self.problem.sum_curvature(Curvature.column_sums, theta, None)
        # diagonal = sum h (x - mean)^2, with the mean under the rows' curvatures h
        self.means = sums[:, :-1] * (self.problem.fit_intercept / np.fmax(sums[:, -1:], 1e-300))
        centred = np.maximum(squares[:, :-1] - self.means * sums[:, :-1], 0)
        diagonal = np.column_stack([[self._levelled(row) for row in centred], sums[:, -1]])
        diagonal += self.objective.penalty.curvature(theta)
        self.diagonal = diagonal + self.objective.guard(diagonal, np.arange(len(theta.T)), damping)

    def solve(self, gradient: Floats) -> Floats:
        step = gradient.copy()
        step[:, :-1] -= gradient[:, -1:] * self.means
        step /= self.diagonal
        step[:, -1] -= (step[:, :-1] * self.means).sum(axis=1)
        return step

    def _levelled(self, diagonal: Floats) -> Floats:
        """Columns are compared in the units in which the ridge treats them alike."""
        penalty = self.objective.penalty
        units = penalty.lambda2 if penalty.has_ridge and np.ndim(penalty.lambda2) else 1.0
        return self._raised(diagonal / units) * units

    def _raised(self, diagonal: Floats) -> Floats:
        """With more columns than rows, raise the small columns to the size that they share.

        They lie in the few directions that the large ones leave, and the ridge alone curves all
        others, so scaling them apart would spread eigenvalues that are close.
        """
        n_rows = self.problem.columns.n_counted
        if len(diagonal) <= n_rows or not np.any(self.objective.penalty.lambda2):
            return diagonal
        tails = np.cumsum(np.sort(diagonal))[-n_rows:]
        return np.maximum(diagonal, np.min(tails / np.arange(1, n_rows + 1)))


class KroneckerInverse(Inverse):
    """A coupled Hessian as (curvature between outputs) x (one covariance of the rows)."""

    def cost(self, n_rows: int) -> float:
        return n_rows * self.problem.row_length**2 / 2 + EIGEN_COST * self.problem.shape[1] ** 3

    def build(self, theta: Floats, n_rows: int | None, damping: float) -> None:
        within, between = self.problem.sum_curvature(_kronecker_factors, theta, n_rows)
        added = self.objective.penalty.curvature(theta).mean(axis=0)
        # H = D^1/2 (I + between x D^-1/2 within D^-1/2) D^1/2, where D is the added diagonal
        scale = 1 / np.sqrt(added + damping * self.objective.diagonal)
        scale[-1] *= self.problem.fit_intercept
        within = within / max(between.trace(), 1e-300) * scale * scale[:, None]
        output_values, self.output_axes = np.linalg.eigh(between)
        values, axes = eigenpairs(within, max(output_values[-1], 1e-300))
        self.axes = axes * scale[:, None]
        self.values = 1 + np.outer(np.maximum(output_values, 0), values)

    def solve(self, gradient: Floats) -> Floats:
        rotated = self.output_axes.T @ gradient @ self.axes / self.values
        return np.asarray(self.output_axes @ rotated @ self.axes.T)


def eigenpairs(matrix: Floats, factor: float) -> tuple[Floats, Floats]:
    """Of a positive semi-definite matrix, accurate enough to invert I + factor * matrix."""
    precision = np.float32 if factor * matrix.trace() < MAX_SINGLE_RANGE else np.float64
    values, axes = eigh((factor * matrix).astype(precision), driver="evd")
    return np.maximum(values, 0, dtype=np.float64) / factor, axes.astype(np.float64)


def _kronecker_factors(curvature: Curvature) -> tuple[Floats, Floats]:
    """The Gram matrix under the rows' traces, and the sum of the rows' Hessians."""
    design, _, diagonal, coupling = curvature
    assert coupling is not None
    between = -coupling.T @ coupling
    np.fill_diagonal(between, diagonal.sum(axis=0))
    return design.gram(diagonal.sum(axis=1)), between


class CholeskyInverse(Inverse):
    """One factor for each output, or one for all if `is_coupled`.

    With `n_exact` it covers at most so many columns, those that dwarf the others, and a diagonal
    serves the rest.
    """

    def __init__(self, objective: Objective, is_coupled: bool, n_exact: int | None = None) -> None:
        super().__init__(objective)
        self.is_coupled, self.n_exact = is_coupled, n_exact
        self.rest = None if n_exact is None else DiagonalInverse(objective)
        self.is_complete = n_exact is None and is_coupled == self.problem.loss.is_coupled

    def cost(self, n_rows: int) -> float:
        n_outputs, width = self.problem.shape
        if self.rest is not None:  # heavy columns are few
            return self.rest.cost(n_rows)
        if self.is_coupled:
            return (n_rows + n_outputs * width) * (n_outputs * width) ** 2 / 2
        return n_outputs * (n_rows * self.problem.row_length**2 + width**3) / 2

    def build(self, theta: Floats, n_rows: int | None, damping: float) -> None:
        objective, problem, chosen = self.objective, self.problem, np.ones(theta.shape, bool)
        if self.rest is not None and self.n_exact:
            self.rest.build(theta, n_rows, damping)
            sizes = self.rest.diagonal[:, :-1].sum(axis=0)
            chosen[:, :-1] = sizes > HEAVY_FACTOR * np.sort(sizes)[-self.n_exact]
        self.is_exact, self.factors, self.is_singular = chosen, [], False
        self.masks = independent_parts(objective, chosen, self.is_coupled)
        for hessian, is_flat in hessians(objective, theta, self.masks, n_rows, damping):
            factor = Cholesky(hessian, 0.0 if damping else problem.noise, problem.threads)
            self.factors.append(factor)
            self.is_singular |= is_flat or factor.is_singular

    def solve(self, gradient: Floats) -> Floats:
        step = np.zeros(gradient.shape)

        def solve_part(part: int) -> None:
            step[self.masks[part]] = self.factors[part].solve(gradient[self.masks[part]])

        is_large = gradient.size * gradient.shape[1] >= FEWEST_SHARED_VALUES and self.rest is None
        map_in_threads(solve_part, range(len(self.masks)), self.problem.threads if is_large else 1)
        if self.rest is not None:
            others = np.where(self.is_exact, 0, self.rest.solve(gradient))
            others[:, -1] = -(others[:, :-1] * self.rest.means).sum(axis=1)
            step += others
        return step
