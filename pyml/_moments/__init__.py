"""Weighted means, variances and covariances, accurate however far the data lie from zero.

Each pass works on X - shift, with a shift near the mean, so the `offset` that is left to subtract
afterwards cancels few digits. The same pass finds NaN and infinity.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Matrix
from pyml._errors import OUT_OF_RANGE, ColumnError, require_finite
from pyml._linalg import CodedMatrix, DenseDesign, Design, compact_design, make_design
from pyml._moments.shifts import median_of_rows, review_offsets

MAX_PASSES = 5  # each new shift gains about 15 digits
SMALLEST_EXTENT = 1e-150  # its square is near the smallest float
ROUNDING_SPREAD = 2.0**-51  # of the mean: the deviation of values such as 0.1 + 0.2 and 0.3


@dataclass(frozen=True)
class ColumnMoments:
    """The mean of a column is `design.shift + offset`. Variances divide by the total weight."""

    design: Design
    total_weight: float
    offset: Floats
    variance: Floats
    extent: Floats  # maximum less minimum, for dense data

    @property
    def mean(self) -> Floats:
        return self.design.shift + self.offset


@dataclass(frozen=True)
class Covariance:
    """Moments of the columns of [X, Y]. `matrix` divides by the total weight."""

    design: Design
    extra: Design
    total_weight: float
    offset: Floats
    matrix: Floats


def column_moments(X: Matrix, weights: Floats | None, threads: int) -> ColumnMoments:
    """Mean, variance and extent of each column, usually in one pass."""
    total = float(X.shape[0] if weights is None else weights.sum())
    shift = first_shift(X, weights)
    for _ in range(MAX_PASSES):
        design = make_design(X, threads, shift)
        with np.errstate(invalid="ignore", over="ignore"):
            sums, squares, low, high = design.column_sums(weights)
            offset, mean_square = sums / total, squares / total
        correction = _shift_correction(X, offset, mean_square)
        if correction is None:
            break
        shift = shift + correction
    extent = high - low
    is_tiny = (extent > 0) & (extent < SMALLEST_EXTENT)  # its squares were all zero
    if np.count_nonzero(is_tiny):
        raise ColumnError(int(is_tiny.argmax()), OUT_OF_RANGE)
    return ColumnMoments(design, total, offset, np.maximum(mean_square - offset**2, 0), extent)


def covariance(X: Matrix, Y: Floats, weights: Floats | None, threads: int) -> Covariance:
    """Means and covariance matrix of X beside the dense, finite Y, usually in one pass."""
    x_shift, y_shift = first_shift(X, weights), first_shift(Y, weights)
    for _ in range(MAX_PASSES):
        design, extra = compact_design(X, threads, x_shift), DenseDesign(Y, threads, y_shift)
        gram = design.gram(weights, extra)
        total = float(gram[-1, -1])
        with np.errstate(over="ignore"):
            offset, matrix = gram[-1, :-1] / total, gram[:-1, :-1] / total
        correction = _shift_correction(X, offset, matrix.diagonal())
        if correction is None:
            break
        x_shift, y_shift = x_shift + correction[: X.shape[1]], y_shift + correction[X.shape[1] :]
    matrix -= offset[:, None] * offset
    constant = np.flatnonzero(is_rounding(matrix.diagonal()[: len(x_shift)], x_shift))
    matrix[constant], matrix[:, constant] = 0, 0
    return Covariance(design, extra, total, offset, matrix)


def is_rounding(variance: Floats, mean: Floats) -> NDArray[np.bool_]:
    """Whether each column is constant, or would be but for the last bits of its values."""
    return np.less_equal(np.sqrt(np.maximum(variance, 0)), ROUNDING_SPREAD * np.abs(mean))


def count_rows(n_rows: int, weights: Floats | None) -> tuple[int, float]:
    """The rows of positive weight, and the sum of the squared weights."""
    if weights is None:
        return n_rows, float(n_rows)
    return int(np.count_nonzero(weights)), float(weights @ weights)


def first_shift(X: Matrix, weights: Floats | None) -> Floats:
    """The median of three rows: seldom an outlier, and exact for a constant column."""
    if not isinstance(X, np.ndarray):
        shift = np.zeros(X.shape[1])
        if isinstance(X, CodedMatrix):
            shift[X.positions] = first_shift(X.numbers, weights)
        return shift
    rows = range(len(X)) if weights is None or weights.all() else np.flatnonzero(weights)
    n = len(rows)
    return median_of_rows(X, rows[n // 6], rows[n // 2], rows[n * 5 // 6])


def _shift_correction(X: Matrix, offset: Floats, mean_square: Floats) -> Floats | None:
    """What to add to the shift, or None if it was good enough."""
    column, correction = review_offsets(offset, mean_square)
    if column is not None:
        require_finite(X)
        if column < X.shape[1]:
            raise ColumnError(column, OUT_OF_RANGE)
        raise ValueError(f"y {OUT_OF_RANGE}.")
    return correction
