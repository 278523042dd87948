"""Linear algebra on a few long vectors, held as rows, in slices that ignore the thread count."""

import numpy as np
from scipy.linalg import eigh

from pyml._core.arrays import Floats
from pyml._core.parallel import map_in_threads

SLICE = 8192
SMALL_SIDE = 32  # up to here, an SVD costs no more than the calls that would avoid it
# A Gram matrix squares the singular values, so it resolves only the larger ones.
GRAM_SHARE = 1e-6


def overlaps(left: Floats, right: Floats, threads: int) -> Floats:
    """left @ right.T"""
    parts = _slices(left, max(SLICE, left.shape[1] // 16 if len(left) > 64 else 0))
    first, *others = map_in_threads(lambda part: left[:, part] @ right[:, part].T, parts, threads)
    total: Floats = sum(others, first)
    return total


def combine(mixtures: Floats, rows: Floats, threads: int) -> Floats:
    """mixtures @ rows"""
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
    rows -= combine(coefficients, basis, threads)
    return coefficients


def orthonormal_beyond(rows: Floats, basis: Floats, threads: int) -> Floats:
    """Orthonormal rows that add to the basis what `rows` do, and any others if that is too few."""
    rng = None
    while True:
        rows = _orthonormal(rows, overlaps(rows, rows, threads), threads)
        project_out(rows, basis, threads)
        gram = overlaps(rows, rows, threads)
        if np.linalg.eigvalsh(gram)[0] > 0.25:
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


def leading_eigenpairs(gram: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of a symmetric matrix, and their vectors as rows."""
    size = len(gram)
    if 5 * count < size:
        values, vectors = eigh(gram, subset_by_index=(size - count, size - 1), check_finite=False)
        if len(values) == count:  # LAPACK can find too few among tied values
            return values[::-1], vectors.T[::-1]
    values, vectors = np.linalg.eigh(gram)
    return values[::-1][:count], vectors.T[::-1][:count]


def singular_axes(rows: Floats, count: int, threads: int) -> tuple[Floats, Floats]:
    """Up to `count` leading singular values, and their right vectors."""
    if min(rows.shape) > SMALL_SIDE or (len(rows) and rows.shape[1] > SLICE):
        is_wide = len(rows) < rows.shape[1]
        short = rows if is_wide else rows.T
        squares, vectors = leading_eigenpairs(overlaps(short, short, threads), count)
        if squares[-1] > GRAM_SHARE * squares[0]:
            values = np.sqrt(squares)
            return values, combine(vectors / values[:, None], rows, threads) if is_wide else vectors
    _, values, vectors = np.linalg.svd(rows, full_matrices=False)
    return values[:count], vectors[:count]


def _orthonormal(rows: Floats, gram: Floats, threads: int) -> Floats:
    norms = np.sqrt(gram.diagonal())
    if norms.all():
        values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
        if values[0] > GRAM_SHARE:
            return combine((vectors / np.sqrt(values)) @ vectors.T / norms, rows, threads)
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)


def _slices(rows: Floats, length: int = SLICE) -> list[slice]:
    return [slice(start, start + length) for start in range(0, rows.shape[1], length)]
