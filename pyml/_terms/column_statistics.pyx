"""The weighted mean and deviation of columns that may have gaps, and any range of values."""

from libc.math cimport fabs, frexp, ldexp, sqrt

import numpy as np


def column_statistics(matrix, weights):
    """The mean, deviation and share of the weight of each column's filled cells; its gaps."""
    if not weights.all():
        matrix, weights = matrix[weights > 0], weights[weights > 0]
    cdef Py_ssize_t j, n_rows = matrix.shape[0], n_columns = matrix.shape[1]
    cdef double[:, ::1] out = np.zeros((n_columns, 4))
    cdef const double[::1] shares = weights / weights.sum(), values, masses
    cdef const double[:, ::1] columns
    cdef const Py_ssize_t[::1] starts
    if isinstance(matrix, np.ndarray):
        columns = np.ascontiguousarray(matrix.T, np.float64)
        for j in range(n_columns):
            describe(columns[j], shares, False, &out[j, 0])
    else:
        matrix = matrix.tocsc()
        starts, values = matrix.indptr.astype(np.intp), matrix.data.astype(np.float64)
        masses = shares.base[matrix.indices]
        for j in range(n_columns):
            describe(values[starts[j]:starts[j + 1]], masses[starts[j]:starts[j + 1]],
                     starts[j + 1] - starts[j] < n_rows, &out[j, 0])
    return tuple(out.base.T.copy())


cdef void describe(const double[::1] values, const double[::1] shares, bint has_zeros,
                   double* out) noexcept nogil:
    """With `has_zeros`, zeros take up the rest of the shares."""
    cdef Py_ssize_t i, n_gaps = 0
    cdef double largest = 0, origin = 0, present = 0, of_zeros = 1, offset, squares, gap
    cdef int exponent
    for i in range(values.shape[0]):
        of_zeros -= shares[i]
        if values[i] != values[i]:
            n_gaps += 1
        else:
            largest, origin, present = max(largest, fabs(values[i])), values[i], present + shares[i]
    of_zeros = max(of_zeros, 0) * has_zeros
    out[2], out[3] = present + of_zeros, n_gaps
    if largest == 0 or present == 0:
        return
    # Measuring from one of the values makes a constant column's deviation exactly zero, and the
    # scale keeps squares within range.
    frexp(largest, &exponent)
    cdef double scale = ldexp(1, -max(exponent, -1000)), total = present + of_zeros
    origin *= scale
    offset = -of_zeros * origin
    for i in range(values.shape[0]):
        offset += shares[i] * (values[i] * scale - origin) if values[i] == values[i] else 0
    offset /= total
    squares = of_zeros * (origin + offset) ** 2
    for i in range(values.shape[0]):
        gap = values[i] * scale - origin - offset if values[i] == values[i] else 0
        squares += shares[i] * gap * gap
    out[0], out[1] = (origin + offset) / scale, sqrt(squares / total) / scale
