"""Approximate inverses of a classifier's Hessian, from the cheapest to the exact one."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import eigh

from pyml._core.arrays import Floats
from pyml._linalg import Design
from pyml._linalg.blas import pivoted_cholesky
from pyml._moments.triangle import solve_upper
from pyml._sampling import sample_rows
from pyml.linear._problem.class_rows import ClassProblem
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.hessian import hessian_diagonal, sampled_hessian, weighted_gram
from pyml.linear._solvers.iterative import levelled


class Inverse(ABC):
    """Built from about `n_rows` rows per output, with `damping` added to the diagonal."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.census = problem, problem.census
        self.n_outputs, self.width = len(problem.objective.unit), len(problem.objective.diagonal)
        self.row_length = self.census.n_stored / self.census.n_rows + 1

    @abstractmethod
    def cost(self, n_rows: int) -> float:
        """The multiplications in `build`."""

    @abstractmethod
    def build(self, theta: Floats, n_rows: int, damping: Floats) -> bool:
        """Factor the Hessian at theta, and return whether nothing of it was left out."""

    @abstractmethod
    def solve(self, gradient: Floats) -> Floats:
        """Apply the inverse."""


class DiagonalInverse(Inverse):
    """The diagonal, on all rows."""

    def cost(self, n_rows: int) -> float:
        return 100.0 * self.census.n_stored * self.n_outputs

    def build(self, theta: Floats, n_rows: int, damping: Floats) -> bool:
        diagonal = self.problem.total(hessian_diagonal, theta)
        ridge = self.problem.objective.settings.lambda2
        if ridge and not self.census.is_dense:
            diagonal[:, :-1] = [levelled(row, self.census.n_rows) for row in diagonal[:, :-1]]
        elif ridge and self.census.n_stored > self.census.n_rows**2 / 4:
            # Few, long rows leave most directions to the ridge alone, where scaling by the diagonal
            # only does harm. Columns far out of scale still need it.
            diagonal[:, :-1] = np.maximum(
                diagonal[:, :-1], 100 * np.median(diagonal, axis=1)[:, None]
            )
            diagonal[:, :-1] /= 100
        self.diagonal = diagonal + damping
        return False

    def solve(self, gradient: Floats) -> Floats:
        return gradient / self.diagonal


class KroneckerInverse(Inverse):
    """A softmax's Hessian as (curvature between classes) x (one covariance of the rows)."""

    def cost(self, n_rows: int) -> float:
        return n_rows * self.row_length**2 / 2 + 10 * self.width**3

    def build(self, theta: Floats, n_rows: int, damping: Floats) -> bool:
        within, trace, between = self.problem.total(_kronecker_factors, theta, n_rows)
        scale = 1 / np.sqrt(damping)
        within = within / max(trace, 1e-300) * scale * scale[:, None]
        class_values, self.class_axes = np.linalg.eigh(between)
        values, axes = eigh(within, driver="evd")
        self.axes = axes * scale[:, None]
        self.values = 1 + np.outer(np.maximum(class_values, 0), np.maximum(values, 0))
        return False

    def solve(self, gradient: Floats) -> Floats:
        rotated = self.class_axes.T @ gradient @ self.axes / self.values
        return np.asarray(self.class_axes @ rotated @ self.axes.T)


class BlockInverse(Inverse):
    """One Gram matrix per output: the whole Hessian, where the outputs are independent."""

    def cost(self, n_rows: int) -> float:
        return self.n_outputs * (n_rows * self.row_length**2 / 2 + self.width**3 / 2)

    def build(self, theta: Floats, n_rows: int, damping: Floats) -> bool:
        grams, self.blocks = self.problem.total(_output_grams, theta, n_rows), []
        while grams:  # each is freed as its factor takes its place
            self.blocks.append(_Factored(grams.pop(0), damping, self.problem.threads))
        return n_rows >= self.census.n_rows and not self.problem.is_softmax

    def solve(self, gradient: Floats) -> Floats:
        return np.array(
            [block.solve(row) for block, row in zip(self.blocks, gradient, strict=True)]
        )


class FullInverse(Inverse):
    """The whole Hessian of a softmax."""

    def cost(self, n_rows: int) -> float:
        size = self.n_outputs * self.width
        return (n_rows + size) * size**2 / 2

    def build(self, theta: Floats, n_rows: int, damping: Floats) -> bool:
        self.chosen = np.ones(theta.shape, bool)
        self.chosen[:, -1] = self.problem.objective.settings.fit_intercept
        matrix = self.problem.total(sampled_hessian, theta, n_rows, self.chosen)
        damping = np.broadcast_to(damping, theta.shape)[self.chosen]
        self.factored = _Factored(matrix, damping, self.problem.threads)
        return n_rows >= self.census.n_rows

    def solve(self, gradient: Floats) -> Floats:
        step = np.zeros_like(gradient)
        step[self.chosen] = self.factored.solve(gradient[self.chosen])
        return step


def _gram(problem: ClassProblem, design: Design, weights: Floats) -> Floats:
    gram = weighted_gram(design, weights, problem.mean_loss.lever)
    if not problem.objective.settings.fit_intercept:
        gram[-1, :-1] = gram[:-1, -1] = 0
    return gram


def _kronecker_factors(
    problem: ClassProblem, theta: Floats, n_rows: int
) -> tuple[Floats, float, Floats]:
    """The Gram matrix under the rows' traces, their sum, and the curvature between classes."""
    design, diagonal, coupling, _ = curvature = problem.sampled_curvature(theta, n_rows)
    assert coupling is not None
    traces = curvature.by_output().sum(axis=1)
    between = np.diag(diagonal.sum(axis=0)) - coupling.T @ coupling
    return _gram(problem, design, traces), traces.sum(), between


def _output_grams(problem: ClassProblem, theta: Floats, n_rows: int) -> list[Floats]:
    curvature = problem.sampled_curvature(theta, n_rows * len(theta))
    quota, grams = problem.quota(n_rows), []
    for weights in curvature.by_output().T:
        design = curvature.design
        if design.n_rows > 1.5 * quota and weights.any():
            # Each output has its curvature in other rows: those near its own boundary.
            rarity = np.broadcast_to(problem.rarity, len(problem.rows.codes))
            drawn, boost = sample_rows(weights * rarity[curvature.rows], quota)
            design, weights = design.take_rows(drawn), weights[drawn] * boost
        grams.append(_gram(problem, design, weights))
    return grams


class _Factored:
    """Solves with a positive definite matrix."""

    def __init__(self, matrix: Floats, damping: Floats, threads: int) -> None:
        self.scale = 1 / np.sqrt(np.maximum(matrix.diagonal(), 0) + damping)
        factor = matrix * self.scale
        factor *= self.scale[:, None]
        np.fill_diagonal(factor, 1)
        rank, order, _ = pivoted_cholesky(factor, len(factor), 1e-14, threads)
        self.factor, self.order = np.ascontiguousarray(factor[:rank, :rank]), order[:rank]

    def solve(self, right: Floats) -> Floats:
        half = solve_upper(self.factor, (right * self.scale)[self.order], transposed=True)
        solution = np.zeros(len(right))
        solution[self.order] = solve_upper(self.factor, half)
        return solution * self.scale
