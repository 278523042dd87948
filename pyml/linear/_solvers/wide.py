"""Least squares and ridge with more columns than rows, solved in the span of the rows."""

import numpy as np
from scipy.linalg import lapack

from pyml._core.arrays import Floats
from pyml._linalg import DenseDesign
from pyml._linalg.blas import pivoted_cholesky
from pyml._moments.triangle import gram_of, solve_upper, triangularize_rows

TRUSTED_PIVOT = 1e-6  # of the largest, which leaves Cholesky ten digits
PANEL = 32  # LAPACK's usual block of reflectors


def solve_wide(
    columns: Floats, Y: Floats, null: Floats | None, ridge: float, noise: float, threads: int
) -> Floats:
    """The shortest W that minimises |A W' - Y|^2 + ridge |W|^2, given `columns` = A'.

    `null` is a unit vector known to be orthogonal to the columns of A and Y, if there is one.
    """
    design, n_rows = DenseDesign(columns, threads), len(Y)
    kernel = design.gram(None)[:n_rows, :n_rows] + ridge * np.eye(n_rows)
    largest = kernel.diagonal().max()
    if null is not None:
        kernel += largest * np.outer(null, null)
    rank, order, _ = pivoted_cholesky(kernel, n_rows, TRUSTED_PIVOT * largest, threads)
    if rank < n_rows:
        return _solve_by_rotation(columns, Y, ridge, noise, threads)
    dual = np.empty((Y.shape[1], n_rows))
    dual[:, order] = solve_upper(kernel, solve_upper(kernel, Y[order], transposed=True)).T
    return np.ascontiguousarray(design.product(dual, np.zeros(len(dual))).T)


def _solve_by_rotation(
    columns: Floats, Y: Floats, ridge: float, noise: float, threads: int
) -> Floats:
    """With A' = QT, the answer is Q z, where z solves the square problem in T'.

    Householder QR keeps each feature's accuracy when the largest come first. It runs one panel at
    a time so that Ctrl-C can land in between.
    """
    n_rows = len(Y)
    norms = np.linalg.norm(columns, axis=1)
    by_size = np.argsort(-norms, kind="stable")
    trailing = np.asfortranarray(columns[by_size])
    upper, panels = np.zeros((n_rows, n_rows)), []
    for start in range(0, n_rows, PANEL):
        width = min(PANEL, n_rows - start)
        reflectors, factor, _ = lapack.dgeqrt(width, trailing[:, :width])
        panels.append((start, reflectors, factor))
        upper[start : start + width, start : start + width] = np.triu(reflectors[:width])
        if start + width < n_rows:
            rest = lapack.dgemqrt(reflectors, factor, trailing[:, width:], trans="T")[0]
            upper[start : start + width, start + width :], trailing = rest[:width], rest[width:]

    tail_norms = np.sqrt(np.cumsum(norms[by_size][::-1] ** 2))[::-1]
    upper[np.linalg.norm(upper, axis=1) <= noise * tail_norms[:n_rows]] = 0
    square = np.hstack([upper.T, Y])
    triangle = triangularize_rows(square, gram_of(square, threads), n_rows, ridge, noise, threads)
    rotated = np.zeros((len(columns), Y.shape[1]))
    rotated[:n_rows] = triangle.solve().T
    for start, reflectors, factor in reversed(panels):
        rotated[start:] = lapack.dgemqrt(reflectors, factor, rotated[start:])[0]
    rotated[norms[by_size] == 0] = 0
    coef = np.empty((Y.shape[1], len(columns)))
    coef[:, by_size] = rotated.T
    return coef
