"""Standard errors that hold whatever unequal weights stand for (HC3; MacKinnon and White, 1985).

With H the Hessian of the mean loss, and g_i and h_i the gradient and the leverage of row i:

    covariance = H^-1 M H^-1,    M = sum g_i g_i' / (1 - h_i)^2
"""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._linalg import Design
from pyml._moments.triangle import Triangle, solve_upper, triangularize
from pyml.linear._problem.curvature import Mask

N_PROBES = 8  # an estimate from so many is 60 times too low for one row in a million
ESTIMATED_LEVERAGE = 0.005  # below this, a row's correction is under 1%
MATRIX_NOISE = 1e-6  # a smaller residual of a column has under four digits in a Hessian
SLICE_SCORES = 2**18  # that stay in the cache


class InverseRoot(NamedTuple):
    """Directions d_m with sum d_m d_m' = H^-1, of shape (rank, n_outputs, n_columns + 1).

    The last entry of each is its score at `centre`.
    """

    directions: Floats
    centre: Floats
    has_intercept: bool

    @classmethod
    def of(cls, triangle: Triangle, chosen: Mask, centre: Floats) -> Self:
        """With H = R'R in the chosen entries, the columns of R^-1. Dependent ones are left out."""
        rank = triangle.rank
        outputs, columns = (positions[triangle.order[:rank]] for positions in np.nonzero(chosen))
        directions = np.zeros((rank, *chosen.shape))
        inverse = solve_upper(triangle.rows[:, :rank], np.eye(rank))
        directions[:, outputs, columns] = inverse.T / triangle.scale[:rank]
        return cls(directions, centre, bool(chosen[-1, -1]))

    @classmethod
    def of_matrix(cls, hessian: Floats, chosen: Mask, centre: Floats, threads: int) -> Self:
        """Without another look at the rows."""

        def measure(vectors: Floats) -> tuple[Floats, Floats]:
            return vectors @ hessian, vectors @ hessian @ vectors.T

        triangle = triangularize(hessian, len(hessian), measure, MATRIX_NOISE, threads)
        return cls.of(triangle, chosen, centre)

    def by_term(self) -> Floats:
        """The directions in the terms of a summary: the intercept, then the weights."""
        weights = self.directions[..., :-1]
        if not self.has_intercept:
            return weights
        intercepts = self.directions[..., -1] - weights @ self.centre
        return np.concatenate([intercepts[..., None], weights], axis=-1)

    def variances(self, middle: Floats | None = None) -> Floats:
        """The diagonal of H^-1 by output and term; or of H^-1 M H^-1, given each d_m' M d_n."""
        terms = self.by_term()
        products = terms if middle is None else np.tensordot(middle, terms, 1)
        variances: Floats = (terms * products).sum(axis=0)
        return np.maximum(variances, 0)

    def leverages(
        self,
        design: Design,
        diagonal: Floats,
        coupling: Floats | None = None,
        is_exact: bool = False,
    ) -> Floats:
        """The trace of H^-1 H_i for each row, whose Hessian H_i is given as in a `Curvature`.

        That costs a product with every direction, so unless it `is_exact`, a few random mixtures
        of them first pick out the rows whose leverage matters.
        """
        directions = self.directions.copy()
        directions[..., -1] += directions[..., :-1] @ (design.shift - self.centre)
        diagonal = diagonal if coupling is None else diagonal + coupling**2
        leverages, rows = np.empty(design.n_rows), np.arange(design.n_rows)
        if len(directions) > 2 * N_PROBES and not is_exact:
            mixtures = np.random.default_rng(0).normal(size=(N_PROBES, len(directions)))
            probes = np.tensordot(mixtures / np.sqrt(N_PROBES), directions, 1)
            leverages = _curvatures(design, rows, probes, diagonal, coupling)
            rows = np.flatnonzero(leverages > ESTIMATED_LEVERAGE)
        leverages[rows] = _curvatures(design, rows, directions, diagonal, coupling)
        return leverages


def _curvatures(
    design: Design, rows: Indices, directions: Floats, diagonal: Floats, coupling: Floats | None
) -> Floats:
    """sum_m d_m' H_i d_m for some rows i, with diag(diagonal[i]) - outer(coupling[i]) by scores."""
    if not len(directions):
        return np.zeros(len(rows))
    flat = directions.reshape(-1, design.n_columns + 1)
    coef, bias = flat[:, :-1], flat[:, -1].copy()
    total, step = np.empty(len(rows)), max(SLICE_SCORES // len(flat), 256)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        taken = part if len(rows) == design.n_rows else rows[part]  # a slice is not copied
        scores = design.take_rows(taken).product(coef, bias).reshape(-1, *directions.shape[:2])
        total[part] = np.einsum("imk,imk,ik->i", scores, scores, diagonal[taken])
        if coupling is not None:
            total[part] -= (np.einsum("imk,ik->im", scores, coupling[taken]) ** 2).sum(axis=1)
    return total
