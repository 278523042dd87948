"""The triangular factor of [X, Y], as accurate as QR's at about the cost of a Gram matrix.

Cholesky loses twice the digits that QR does, so only its large pivots are trusted. Where columns
are left over, their residuals are measured on the data themselves and factored in turn. Well
conditioned data need no second look; dependent columns need one.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from scipy.linalg import lapack, lstsq

from pyml._core.arrays import Floats, Indices
from pyml._linalg.blas import inner_products, pivoted_cholesky
from pyml._state import Record, Sizes, record

# Shares of the largest pivot and of a target's variance. Above them, 9 digits or more are right.
TRUSTED_PIVOT, TRUSTED_RESIDUAL = 1e-5, 1e-7

# Given combinations C of the columns of M = [X, Y], one per row, and E = M C': (E'M, E'E).
Measure = Callable[[Floats], tuple[Floats, Floats]]


@record("moments.triangle")
class Triangle(Record):
    """R with R'R = M'M, but for the part of each target that X leaves `unexplained`.

    `rows` holds R with its columns in pivot `order` and divided by `scale`, which is in that order
    too. A column counts as dependent once its residual is under `noise` times its norm.
    """

    unexplained: Annotated[Floats, "finite[k]"]
    rows: Annotated[Floats, "finite[*, d+k]"]
    order: Annotated[Indices, "index[d+k]"]
    scale: Annotated[Floats, "positive[d+k]"]
    noise: float

    def is_sound(self, sizes: Sizes) -> bool:
        d, size = sizes["d"], len(self.order)
        is_ordered = np.array_equal([*np.sort(self.order[:d]), *self.order[d:]], range(size))
        return is_ordered and self.rank <= d and bool(self.rows.diagonal().all())

    @property
    def rank(self) -> int:
        return len(self.rows)

    @property
    def n_features(self) -> int:
        return len(self.order) - len(self.unexplained)

    def root(self) -> Floats:
        """R in the order and units of M."""
        root = np.empty(self.rows.shape)
        root[:, self.order] = self.rows * self.scale
        return root

    def solve(self) -> Floats:
        """The shortest least-squares coefficients, of shape (n_targets, n_features)."""
        rank, p = self.rank, self.n_features
        basic = solve_upper(self.rows[:, :rank], self.rows[:, p:])
        coef = np.zeros((len(self.unexplained), p))
        coef[:, self.order[:rank]] = basic.T * self.scale[p:, None] / self.scale[:rank]
        return self.shortest(coef)

    def shortest(self, coef: Floats) -> Floats:
        """The shortest coefficients that predict the same as `coef` on the training rows."""
        rank, p = self.rank, self.n_features
        if rank == p:
            return coef
        # Each dependent column as a combination of the pivots. Rounding must not tie a column to
        # unrelated ones, since their scales may be far apart.
        links = solve_upper(self.rows[:, :rank], self.rows[:, rank:p])
        links[np.abs(links) < self.noise] = 0
        links *= self.scale[rank:p] / self.scale[:rank, None]
        pivots, dependent = self.order[:rank], self.order[rank:p]
        basic = coef[:, pivots] + coef[:, dependent] @ links.T
        shared = _share_out(links, basic.T).T
        result = np.empty_like(coef)
        result[:, pivots], result[:, dependent] = basic - shared @ links.T, shared
        return result


def triangularize(
    gram: Floats, n_features: int, measure: Measure, noise: float, threads: int
) -> Triangle:
    """Factor the Gram matrix of [X, Y], pivoting on the columns of X alone."""
    size = len(gram)
    varies = gram.diagonal() > 0
    scale = np.sqrt(np.where(varies, gram.diagonal(), 1.0))
    n_varying = np.count_nonzero(varies[:n_features])
    remainder = gram / scale / scale[:, None]
    order, rows = np.arange(size), np.empty((0, size))
    while True:
        rank, n_free = len(rows), n_features - len(rows)
        before = remainder.diagonal().copy()
        floor = max(TRUSTED_PIVOT * before[:n_free].max(initial=0), noise**2)
        n_new, pivots, left = pivoted_cholesky(remainder, n_free, floor, threads)
        order[rank:], scale[rank:] = order[rank:][pivots], scale[rank:][pivots]
        if rank:
            rows[:, rank:] = rows[:, rank:][:, pivots]
            rows = np.block([[rows], [np.zeros((n_new, rank)), remainder[:n_new]]])
        else:
            rows = remainder[:n_new]
        unexplained = left[n_free - n_new :]
        targets_trusted = (unexplained >= TRUSTED_RESIDUAL * before[n_free:]).all()
        if n_new == 0 or (len(rows) == n_varying and targets_trusted):
            unexplained = np.maximum(unexplained, 0) * scale[n_features:] ** 2
            return Triangle(unexplained, rows, order, scale, noise)
        remainder = _remeasure(rows, order, scale, measure)


def triangularize_rows(
    rows: Floats, gram: Floats, n_features: int, ridge: float, noise: float, threads: int
) -> Triangle:
    """Factor a matrix that is at hand, as if the rows sqrt(ridge) * [I, 0] were added to it."""
    ridges = np.where(np.arange(len(gram)) < n_features, ridge, 0.0)

    def measure(combinations: Floats) -> tuple[Floats, Floats]:
        residuals = combinations @ rows.T
        cross = residuals @ rows + combinations * ridges
        return cross, residuals @ residuals.T + combinations * ridges @ combinations.T

    return triangularize(gram + np.diag(ridges), n_features, measure, noise, threads)


def gram_of(rows: Floats, threads: int) -> Floats:
    """rows' rows."""
    if not len(rows):
        return np.zeros((rows.shape[1], rows.shape[1]))
    columns = np.ascontiguousarray(rows.T)
    return inner_products(columns, columns, threads)


def solve_upper(upper: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Solve with an upper triangle or its transpose, without SciPy's costly argument checks."""
    if not right.size:
        return np.zeros(right.shape)
    solution: Floats = lapack.dtrtrs(upper.T, right, lower=1, trans=int(not transposed))[0]
    return solution


def _remeasure(rows: Floats, order: Indices, scale: Floats, measure: Measure) -> Floats:
    """Correct `rows` in place, and return the Gram matrix of what they leave of each column."""
    rank, size = rows.shape
    combinations = np.empty((size - rank, size))
    links = solve_upper(rows[:, :rank], rows[:, rank:])
    combinations[:, order] = np.hstack([-links.T, np.eye(size - rank)]) / scale
    cross, remainder = measure(combinations)
    overlap = (cross[:, order[:rank]] / scale[:rank]).T
    correction = solve_upper(rows[:, :rank], overlap, transposed=True)
    rows[:, rank:] += correction
    return np.ascontiguousarray(remainder - correction.T @ correction)


def _share_out(links: Floats, basic: Floats) -> Floats:
    """The v that minimises |basic - links v|^2 + |v|^2."""
    shared = np.zeros((links.shape[1], basic.shape[1]))
    used, linked = links.any(axis=1), links.any(axis=0)
    if linked.any():
        n_linked = int(linked.sum())
        stacked = np.vstack([links[used][:, linked], np.eye(n_linked)])
        norms = np.linalg.norm(stacked, axis=0)
        right = np.vstack([basic[used], np.zeros((n_linked, basic.shape[1]))])
        shared[linked] = lstsq(stacked / norms, right, lapack_driver="gelsy")[0] / norms[:, None]
    return shared
