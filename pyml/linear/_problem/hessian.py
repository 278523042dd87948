"""Hessians of an objective, factored as accurately as QR would factor the weighted rows."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._linalg.blas import pivoted_cholesky, solve_factored
from pyml._moments.triangle import Measure, solve_upper, triangularize
from pyml.linear._problem.curvature import Curvature, Mask
from pyml.linear._problem.objective import Objective

MAX_FACTORED = 4096  # parameters: 128 MB, and under a second to factor
ROUNDED_PIVOT = 1e-14  # of a unit diagonal: what is left below this is Cholesky's own rounding


class Hessian(NamedTuple):
    """`measure(V)` gives V H and V H V' from the rows, where the matrix has too few digits.

    Without it, the Hessian can steer a search but not end one.
    """

    matrix: Floats
    measure: Measure | None = None

    def times(self, vector: Floats) -> Floats:
        return self.matrix @ vector if self.measure is None else self.measure(vector[None])[0][0]

    def plus_diagonal(self, added: Floats) -> "Hessian":
        """This one's matrix is reused."""
        matrix, inner_measure = self
        np.fill_diagonal(matrix, matrix.diagonal() + added)
        if inner_measure is None:
            return self

        def measure(vectors: Floats) -> tuple[Floats, Floats]:
            cross, inner = inner_measure(vectors)
            return cross + vectors * added, inner + (vectors * added) @ vectors.T

        return Hessian(matrix, measure)

    def restricted(self, kept: Indices) -> "Hessian":
        """In some of its entries."""
        matrix, inner_measure = self.matrix.take(kept, axis=0).take(kept, axis=1), self.measure
        if inner_measure is None:
            return Hessian(matrix)

        def measure(vectors: Floats) -> tuple[Floats, Floats]:
            padded = np.zeros((len(vectors), len(self.matrix)))
            padded[:, kept] = vectors
            cross, inner = inner_measure(padded)
            return cross[:, kept], inner

        return Hessian(matrix, measure)


class Cholesky:
    """R'R = H, with the columns of R in pivot `order` and scaled to unit length. H is used up.

    A column that depends on the others gets a pivot of 1, so a step along it is a gradient step.
    """

    def __init__(self, hessian: Hessian, noise: float, threads: int) -> None:
        matrix, size = hessian.matrix, len(hessian.matrix)
        if hessian.measure is None:
            scale = np.sqrt(matrix.diagonal())
            matrix /= scale
            matrix /= scale[:, None]
            rank, self.order, _ = pivoted_cholesky(matrix, size, ROUNDED_PIVOT, threads)
            rows, self.scale = matrix[:rank], scale[self.order]
        else:
            triangle = triangularize(matrix, size, hessian.measure, noise, threads)
            rows, self.order, self.scale = triangle.rows, triangle.order, triangle.scale
        self.is_singular = len(rows) < size
        if self.is_singular:
            rows = np.vstack([rows, np.eye(size)[len(rows) :]])
        self.upper = np.ascontiguousarray(rows)

    def solve(self, right: Floats) -> Floats:
        """H^-1 right, for a vector or for each column of a matrix."""
        if right.ndim > 1 or not len(right):
            return self.unwhiten(self.whiten(right))
        ordered, solution = right[self.order] / self.scale, np.empty(len(right))
        solve_factored(self.upper, ordered)
        solution[self.order] = ordered / self.scale
        return solution

    def whiten(self, right: Floats) -> Floats:
        """R'^-1 right."""
        return solve_upper(self.upper, (right[self.order].T / self.scale).T, transposed=True)

    def unwhiten(self, right: Floats) -> Floats:
        """R^-1 right."""
        solution = np.empty(right.shape)
        solution[self.order] = (solve_upper(self.upper, right).T / self.scale).T
        return solution


def independent_parts(objective: Objective, chosen: Mask, is_coupled: bool) -> list[Mask]:
    """The chosen entries of theta that are free, as one mask or as one for each output."""
    chosen = chosen.copy()
    chosen[:, -1] = objective.problem.fit_intercept
    if is_coupled:
        # A shift of all outputs that changes nothing would make the Hessian singular.
        if objective.has_zero_sum:
            chosen[0, 0 if objective.penalty.is_zero else -1 :] = False
        return [chosen] if chosen.any() else []
    outputs = np.arange(len(chosen))[:, None]
    return [chosen & (outputs == k) for k in np.flatnonzero(chosen.any(axis=1))]


def hessians(
    objective: Objective, theta: Floats, masks: list[Mask], n_rows: int | None, damping: float
) -> Iterator[tuple[Hessian, bool]]:
    """The smooth part's Hessian in each mask, and whether some entry needed a guard.

    Each output gets about `n_rows` rows. `damping` is the share of the typical diagonal to add;
    without any, the Hessians can be measured.
    """
    if not masks:
        return
    problem, added = objective.problem, objective.penalty.curvature(theta)
    varies = np.broadcast_to(np.append(problem.spread > 0, True), theta.shape)
    size = None if n_rows is None else n_rows * len(masks)
    share = max(1 / len(masks), n_rows / problem.columns.n_rows) if damping and n_rows else 1.0
    matrices = problem.sum_curvature(Curvature.matrices, theta, size, masks, share)
    for mask in masks:
        matrix = np.require(matrices.pop(0), requirements="W")  # each is freed after its turn
        own = matrix.diagonal() + added[mask]
        measure = partial(problem.sum_curvature, Curvature.products, theta, size, mask)
        hessian = Hessian(matrix, None if damping else measure)
        guard = objective.guard(own, np.nonzero(mask)[1], damping)
        yield hessian.plus_diagonal(added[mask] + guard), bool(guard[varies[mask]].any())
