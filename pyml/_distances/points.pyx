"""Rows of a checked matrix as points, read in place, and scaled to unit length if asked."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

from pyml._core.simd.dispatch cimport kernels

import numpy as np

cdef Py_ssize_t NARROW_COLUMNS = 256
cdef double DENSE_SHARE = 0.2


@cython.final
cdef class Points:
    """A sparse matrix is `wide` where filling in its zeros row by row would cost too much."""

    def __init__(self, matrix, rows=None, bint normalized=False):
        self.matrix, self.n_columns = matrix, matrix.shape[1]
        self.n_rows, self.is_sparse = matrix.shape[0], not isinstance(matrix, np.ndarray)
        self.is_float32 = matrix.dtype == np.float32
        if self.is_sparse:
            self.starts = np.ascontiguousarray(matrix.indptr, np.int64)
            self.indices = np.ascontiguousarray(matrix.indices, np.int32)
            self.values = np.ascontiguousarray(matrix.data, np.float64)
            self.is_wide = (self.n_columns > NARROW_COLUMNS
                            and matrix.nnz < DENSE_SHARE * self.n_rows * self.n_columns)
        elif self.is_float32:
            self.singles = matrix
        else:
            self.doubles = matrix
        self.is_contiguous = not self.is_sparse and matrix.strides[1] == matrix.itemsize
        if normalized:
            self.factors, self.normalized = inverse_lengths(self), True
            self.is_contiguous = False  # so that the values are scaled as they are loaded
        if rows is not None:
            self.row_view = self.rows = rows
            self.n_rows, self.has_rows = len(rows), True

    def take(self, rows):
        """Some of these points, without a copy of the matrix."""
        cdef Points part = Points.__new__(Points)
        part.matrix, part.n_columns, part.n_rows = self.matrix, self.n_columns, len(rows)
        part.is_sparse, part.is_wide = self.is_sparse, self.is_wide
        part.is_float32, part.is_contiguous = self.is_float32, self.is_contiguous
        if self.is_sparse:
            part.starts, part.indices, part.values = self.starts, self.indices, self.values
        elif self.is_float32:
            part.singles = self.singles
        else:
            part.doubles = self.doubles
        if self.normalized:
            part.factors, part.normalized = self.factors, True
        part.row_view = part.rows = np.asarray(self.rows[rows] if self.has_rows else rows, np.intp)
        part.has_rows = True
        return part

    def dense(self, rows):
        """Some points as a float64 array."""
        cdef const Py_ssize_t[:] chosen = np.asarray(rows, np.intp)
        cdef double[:, ::1] out = np.empty((chosen.shape[0], self.n_columns))
        cdef Py_ssize_t i
        for i in range(chosen.shape[0]):
            self.load(chosen[i], &out[i, 0])
        return out.base

    cdef Py_ssize_t source(self, Py_ssize_t row) noexcept nogil:
        return self.row_view[row] if self.has_rows else row

    cdef double factor(self, Py_ssize_t source) noexcept nogil:
        return self.factors[source] if self.normalized else 1

    cdef void load(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef Py_ssize_t j, source = self.source(row), n_columns = self.n_columns
        cdef double factor = self.factor(source)
        if self.is_sparse:
            memset(out, 0, n_columns * sizeof(double))
            for j in range(self.starts[source], self.starts[source + 1]):
                out[self.indices[j]] = factor * self.values[j]
        elif self.is_float32:
            widen(&self.singles[source, 0], self.singles.strides[1] // 4, factor, out, n_columns)
        else:
            widen(&self.doubles[source, 0], self.doubles.strides[1] // 8, factor, out, n_columns)

    cdef const void* values_of(self, Py_ssize_t row, double* scratch) noexcept nogil:
        """In place and in the matrix's type if the rows are contiguous; otherwise as float64."""
        if not self.is_contiguous:
            self.load(row, scratch)
            return scratch
        if self.is_float32:
            return &self.singles[self.source(row), 0]
        return &self.doubles[self.source(row), 0]

    cdef double add_to(self, Py_ssize_t row, double weight, const double* origin, double* total,
                       double* scratch) noexcept nogil:
        """total += weight * (x - origin). Returns |x - origin|^2. A wide point's origin is zero."""
        if not self.is_wide:
            return kernels.add_gap(self.values_of(row, scratch),
                                   self.is_contiguous and self.is_float32, origin, weight,
                                   self.n_columns, total)
        cdef Py_ssize_t entry, source = self.source(row)
        cdef double value, norm = 0, factor = self.factor(source)
        for entry in range(self.starts[source], self.starts[source + 1]):
            value = factor * self.values[entry]
            total[self.indices[entry]] += weight * value
            norm += value * value
        return norm

    cdef double product(self, Py_ssize_t row, const double* origin, const double* direction,
                        double* scratch) noexcept nogil:
        """(x - origin) . direction. A wide point's origin is zero."""
        if not self.is_wide:
            return kernels.gap_product(self.values_of(row, scratch),
                                       self.is_contiguous and self.is_float32, origin, direction,
                                       self.n_columns)
        cdef Py_ssize_t entry, source = self.source(row)
        cdef double total = 0
        for entry in range(self.starts[source], self.starts[source + 1]):
            total += self.values[entry] * direction[self.indices[entry]]
        return total * self.factor(source)

    cdef double squared_distance(self, Py_ssize_t row, const double* centre, double centre_norm,
                                 double* scratch) noexcept nogil:
        """|x - centre|^2, by subtraction. Only a wide point needs |centre|^2."""
        cdef const void* values
        if not self.is_wide:
            values = self.values_of(row, scratch)
            if self.is_contiguous and self.is_float32:
                return kernels.squared_distance_to_floats(centre, <const float*>values,
                                                          self.n_columns)
            return kernels.squared_distance(centre, <const double*>values, self.n_columns)
        cdef Py_ssize_t entry, source = self.source(row)
        cdef double own, stored = 0, covered = 0
        for entry in range(self.starts[source], self.starts[source + 1]):
            own = centre[self.indices[entry]]
            stored += (self.factor(source) * self.values[entry] - own) ** 2
            covered += own * own
        own = centre_norm - covered
        return stored + (own if own > 1e-14 * covered else 0)


cdef inline void widen(const cython.floating* values, Py_ssize_t step, double factor, double* out,
                       Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    if step == 1:  # apart, so that it vectorises
        for j in range(count):
            out[j] = factor * values[j]
    else:
        for j in range(count):
            out[j] = factor * values[j * step]


cdef object inverse_lengths(Points points):
    """A row of zeros stays as it is."""
    cdef double[::1] factors = np.empty(points.n_rows)
    cdef double[:, ::1] buffers = np.zeros((2, 1 if points.is_sparse else points.n_columns))
    cdef Py_ssize_t i, j
    cdef double squares
    with nogil:
        for i in range(points.n_rows):
            squares = 0
            if points.is_sparse:
                for j in range(points.starts[i], points.starts[i + 1]):
                    squares += points.values[j] * points.values[j]
            else:
                squares = points.squared_distance(i, &buffers[0, 0], 0, &buffers[1, 0])
            factors[i] = 1 / sqrt(squares) if squares > 0 else 1
    return factors
