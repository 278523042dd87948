"""The metrics, and the form, origin and unit in which rows are measured.

For rows of unit length, |u - v|^2 / 2 = 1 - u.v, the cosine distance. The correlation distance is
the cosine distance of rows less their own means. A row with no direction (all zeros, or constant
under correlation) gets a 1 in an extra column, which puts it at 1 from all other kinds of row.
"""

from typing import Any

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._core.parallel import map_in_threads
from pyml._core.sparsity import SAMPLED_ROWS, differing_shares
from pyml._moments import column_moments

ANGULAR_METRICS = ("cosine", "correlation")
ROW_METRICS = ("euclidean", "manhattan", *ANGULAR_METRICS)
METRICS = (*ROW_METRICS, "precomputed")
VALUES_AT_ONCE = 2**17  # a block in float64 fits the second cache level
SNAPPING = 1.5 * 2**12  # the floats around it are 2^-40 apart
SPARSE_TERM_COST, FEWEST_SPARSE_COLUMNS = 50, 128  # in dense terms, which go by vectors
MOST_SPARSE_TERMS = 100  # for each query and column; beyond that, visiting a few cells is faster


def prepared(X: Matrix, metric: str, as_sparse: bool, threads: int, dtype: Any = None) -> Matrix:
    """X in the form of the index, once a pass has shown its squares to be finite."""
    column_moments(X, None, threads)
    if as_sparse:
        X = sparse.csr_array(X)
    elif sparse.issparse(X):
        X = X.toarray()
    if metric not in ANGULAR_METRICS:
        return X
    is_centred, dtype = metric == "correlation", dtype or X.dtype
    if as_sparse:
        return _sparse_directions(X, is_centred, dtype)
    return _dense_directions(X, is_centred, dtype, threads)


def _dense_directions(X: Matrix, is_centred: bool, dtype: Any, threads: int) -> Matrix:
    directions = np.empty((len(X), X.shape[1] + 1), dtype)

    def fill(rows: slice) -> None:
        block = X[rows].astype(np.float64, order="C")
        if is_centred:
            block -= block[:, :1].copy()  # so that a constant row becomes exactly zero
            block -= block.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.square(block).sum(axis=1))
        block *= 1 / np.where(lengths > 0, lengths, 1)[:, None]
        directions[rows, :-1], directions[rows, -1] = _snapped(block), lengths == 0

    step = VALUES_AT_ONCE // X.shape[1] + 1
    map_in_threads(fill, [slice(start, start + step) for start in range(0, len(X), step)], threads)
    return directions


def _sparse_directions(X: Matrix, is_centred: bool, dtype: Any) -> Matrix:
    """Subtracting the means would fill in the zeros, so that is left to `PostingSearch`."""
    (n_rows, n_columns), counts = X.shape, np.diff(X.indptr)
    X, owners = X.astype(np.float64), np.repeat(np.arange(n_rows), counts)
    means = np.bincount(owners, X.data, n_rows) / n_columns if is_centred else np.zeros(n_rows)
    # |x - mean|^2 = the sum over the stored values, plus mean^2 for each of the others
    squares = np.bincount(owners, (X.data - means[owners]) ** 2, n_rows)
    lengths = np.sqrt(squares + (n_columns - counts) * means**2)
    is_flat = lengths <= n_columns * np.finfo(float).eps * np.abs(means)  # the mean's rounding
    X.data = _snapped(X.data / np.where(is_flat, np.inf, lengths)[owners])
    return sparse.hstack([X, sparse.csr_array(is_flat[:, None])], "csr", dtype)


def _snapped(values: Floats) -> Floats:
    """Rounded in place to about 1e-12, so that the multiples of a row are exact copies of it."""
    values += SNAPPING
    values -= SNAPPING
    return values


def typical_size(rows: Matrix) -> float:
    """A power of two near the spread of most rows. One far row must not cost the rest digits."""
    if sparse.issparse(rows):
        sizes = np.abs(rows.data[:: rows.nnz // 100 + 1]) if rows.nnz else np.ones(1)
    else:
        sizes = np.abs(_some(rows) - middle(rows)).max(axis=1)
    return float(np.ldexp(1.0, np.frexp(_median(sizes))[1]))


def _some(rows: Matrix) -> Floats:
    return np.asarray(rows[:: len(rows) // 30 + 1], np.float64)


def middle(rows: Matrix) -> Floats:
    """A point among most of these dense rows."""
    return _median(_some(rows))


def usual_row(X: Matrix, rows: Indices) -> Floats | None:
    """The row that these dense rows mostly equal, if searching just their differences would pay."""
    n_rows, n_columns = len(rows), X.shape[1]
    if sparse.issparse(X) or n_columns < FEWEST_SPARSE_COLUMNS:
        return None
    sample = X[rows[:: n_rows // SAMPLED_ROWS + 1]]
    usual = middle(sample)
    shares = differing_shares(sample, usual)
    # A query passes every row, and meets it again in each column where both differ.
    terms = n_rows * (1 + shares @ shares)
    return usual if terms <= n_columns * min(n_rows / SPARSE_TERM_COST, MOST_SPARSE_TERMS) else None


def _median(values: Floats) -> Floats:
    return np.array(np.sort(values, axis=0)[len(values) // 2])
