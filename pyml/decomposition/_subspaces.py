"""Linear algebra on a few long vectors, held as rows, in slices that ignore the thread count."""

import numpy as np
from scipy.linalg import lapack

from pyml._core.arrays import Floats
from pyml._core.parallel import map_in_threads
from pyml._linalg.strips import row_products, strip_product
from pyml.decomposition._goal import count_reaching
from pyml.decomposition._tridiagonal import Tridiagonal

SLICE = 8192
SMALL_SIDE = (
    32  # up to here, LAPACK's whole decomposition costs no more than the calls that avoid it
)
# A Gram matrix squares the singular values, so it resolves only the larger ones.
GRAM_SHARE = 1e-6
LEAST_GAP = 1e-9  # between eigenvalues, over the norm, for vectors that are found one by one


def overlaps(left: Floats, right: Floats, threads: int) -> Floats:
    """left @ right.T"""
    if left.shape[1] <= SLICE:
        return left @ right.T
    parts = _slices(left, max(SLICE, left.shape[1] // 16 if len(left) > 64 else 0))
    first, *others = map_in_threads(lambda part: left[:, part] @ right[:, part].T, parts, threads)
    total: Floats = sum(others, first)
    return total


def combine(mixtures: Floats, rows: Floats, threads: int) -> Floats:
    """mixtures @ rows"""
    if rows.shape[1] <= SLICE:
        return np.ascontiguousarray(mixtures) @ rows
    out, mixtures = np.empty((len(mixtures), rows.shape[1])), np.ascontiguousarray(mixtures)
    map_in_threads(
        lambda part: np.matmul(mixtures, rows[:, part], out=out[:, part]), _slices(rows), threads
    )
    return out


def project_out(rows: Floats, basis: Floats, threads: int) -> Floats:
    """Remove from `rows` their parts along an orthonormal basis, and return the coefficients."""
    if not len(basis):
        return np.empty((len(rows), 0))
    coefficients = overlaps(rows, basis, threads)
    subtract(rows, coefficients, basis, threads)
    return coefficients


def subtract(rows: Floats, mixtures: Floats, others: Floats, threads: int) -> None:
    """rows -= mixtures @ others"""
    if rows.shape[1] <= SLICE:
        rows -= mixtures @ others
        return

    def on_slice(part: slice) -> None:
        rows[:, part] -= mixtures @ others[:, part]

    map_in_threads(on_slice, _slices(rows), threads)


def scaled(rows: Floats, factors: Floats, threads: int) -> Floats:
    """rows * factors"""
    out = np.empty(rows.shape)
    map_in_threads(
        lambda part: np.multiply(rows[:, part], factors[part], out[:, part]), _slices(rows), threads
    )
    return out


def orthonormal_beyond(rows: Floats, basis: Floats, threads: int) -> Floats:
    """Orthonormal rows that add to the basis what `rows` do, and any others if that is too few."""
    rng = None
    while True:
        rows = _orthonormal(rows, overlaps(rows, rows, threads), threads)
        project_out(rows, basis, threads)
        gram = overlaps(rows, rows, threads)
        if len(rows) - gram.trace() < 0.75:  # so no direction has lost half of its length
            return _orthonormal(rows, gram, threads)
        spent, rng = gram.diagonal() < 1e-20, rng or np.random.default_rng(len(basis))
        rows[spent] = rng.standard_normal((np.count_nonzero(spent), rows.shape[1]))


def completed(axes: Floats, count: int, threads: int) -> Floats:
    """`axes`, then further orthonormal rows that depend only on the space that they span."""
    if len(axes) >= count:
        return axes
    others = np.random.default_rng(0).standard_normal((count - len(axes), axes.shape[1]))
    project_out(others, axes, threads)
    return np.vstack([axes, orthonormal_beyond(others, axes, threads)])


def leading_eigenpairs(
    gram: Floats, count: int, threads: int, total: float = np.inf
) -> tuple[Floats, Floats]:
    """The largest eigenvalues, or as many as reach a `total`, and their vectors as rows.

    Only the upper triangle is read.
    """
    if len(gram) > SMALL_SIDE:
        reduced = Tridiagonal(gram)
        values = reduced.eigenvalues(min(count, len(gram)), threads)
        values = values[: count_reaching(values, total)]
        if values[0] > 0 and (values[:-1] - values[1:] > LEAST_GAP * reduced.norm).all():
            vectors = reduced.eigenvectors(values, threads)
            # A Newton step toward orthogonality squares their overlaps: V <- (3 I - V V') V / 2
            step = 1.5 * np.eye(len(values)) - 0.5 * row_products(vectors, None, threads)
            return values, strip_product(vectors.T, step, threads)[0].T
    values, vectors, status = lapack.dsyevd(gram.T, lower=1)
    if status:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    values = values[::-1][:count]
    values = values if total == np.inf else values[: count_reaching(values, total)]
    return values, vectors.T[::-1][: len(values)]


def singular_axes(rows: Floats, count: int, threads: int) -> tuple[Floats, Floats]:
    """Up to `count` leading singular values, and their right vectors."""
    if rows.size > SMALL_SIDE**2:
        is_wide = len(rows) < rows.shape[1]
        short = rows if is_wide else rows.T
        squares, vectors = leading_eigenpairs(row_products(short, None, threads), count, threads)
        if squares[-1] > GRAM_SHARE * squares[0]:
            values = np.sqrt(squares)
            return values, combine(vectors / values[:, None], rows, threads) if is_wide else vectors
    _, values, vectors = np.linalg.svd(rows, full_matrices=False)
    return values[:count], vectors[:count]


def _orthonormal(rows: Floats, gram: Floats, threads: int) -> Floats:
    """L^-1 rows, for gram = L L', unless the rows are so near dependence that it would be rough."""
    lower, has_failed = lapack.dpotrf(gram, lower=1)
    if not has_failed:
        inverse = lapack.dtrtri(lower, lower=1)[0]
        # At unit lengths, the trace of the inverse of gram bounds its least eigenvalue.
        if np.square(inverse * np.sqrt(gram.diagonal())).sum() < 1 / GRAM_SHARE:
            return combine(inverse, rows, threads)
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)


def _slices(rows: Floats, length: int = SLICE) -> list[slice]:
    return [slice(start, start + length) for start in range(0, rows.shape[1], length)]
