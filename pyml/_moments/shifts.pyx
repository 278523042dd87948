"""Picks and checks the shift of a pass. In NumPy these few steps would outlast a small fit."""

from cython cimport floating
from libc.math cimport isfinite

import numpy as np

cdef double MAX_OFFSET_SHARE = 0.99  # an offset of about ten standard deviations
cdef double SMALLEST_MEAN_SQUARE = 1e-290


def median_of_rows(matrix, Py_ssize_t first, Py_ssize_t second, Py_ssize_t third):
    """The median of three rows, as float64."""
    median = np.empty(matrix.shape[1])
    if matrix.itemsize == 4:
        fill_median[float](matrix, first, second, third, median)
    else:
        fill_median[double](matrix, first, second, third, median)
    return median


cdef void fill_median(const floating[:, :] matrix, Py_ssize_t first, Py_ssize_t second,
                      Py_ssize_t third, double[::1] out) noexcept:
    cdef Py_ssize_t j
    cdef double a, b
    for j in range(matrix.shape[1]):
        a, b = matrix[first, j], matrix[second, j]
        out[j] = max(min(a, b), min(max(a, b), <double>matrix[third, j]))


def review_offsets(const double[:] offset, const double[:] mean_square):
    """The first column that overflowed, underflowed or held NaN, and any offsets too large.

    Either is None if there is none.
    """
    cdef Py_ssize_t j
    correction = None
    for j in range(offset.shape[0]):
        if not isfinite(mean_square[j]) or (mean_square[j] < SMALLEST_MEAN_SQUARE and offset[j]):
            return j, None
        if offset[j] * offset[j] > MAX_OFFSET_SHARE * mean_square[j]:
            if correction is None:
                correction = np.zeros(offset.shape[0])
            correction[j] = offset[j]
    return None, correction
