"""A sparse design in canonical CSR form, of either precision."""

cimport cython
from cython cimport floating
from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport Interrupt, round_up
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, Coef, Design, GramTask

import numpy as np
from scipy.sparse import csr_array


@cython.final
cdef class SparseDesign(Design):
    """Here `matrix` has the shift taken off already, which suits only nearly full columns."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] columns
    cdef const float[::1] singles
    cdef const double[::1] doubles
    cdef bint is_float32

    def __init__(self, matrix, int threads, shift=None):
        self.n_rows, self.n_columns = matrix.shape
        self.shift = np.zeros(self.n_columns) if shift is None else shift
        if shift is not None and shift.any():
            matrix = matrix - csr_array(np.ones((self.n_rows, 1))) @ csr_array(shift[None])
            matrix.sum_duplicates()
        self.matrix, self.threads, self.n_stored = matrix, threads, matrix.nnz
        self.starts = np.ascontiguousarray(matrix.indptr, np.int64)
        self.columns = np.ascontiguousarray(matrix.indices, np.int32)
        self.is_float32 = matrix.dtype == np.float32
        if self.is_float32:
            self.singles = np.ascontiguousarray(matrix.data)
        else:
            self.doubles = np.ascontiguousarray(matrix.data)
        self.block_rows = MAX_BLOCK_ROWS

    @staticmethod
    def of_shifted(matrix, int threads, shift):
        """For a matrix that has had the shift taken off."""
        cdef SparseDesign design = SparseDesign(matrix, threads)
        design.shift = shift
        return design

    def take_rows(self, rows):
        """The design of some rows."""
        return SparseDesign.of_shifted(self.matrix[rows], self.threads, self.shift)

    def take_columns(self, columns):
        """The design of some columns, given in rising order."""
        return SparseDesign(self.matrix[:, columns], self.threads)

    def dense_columns(self, columns):
        """A[:, columns].T as a C-contiguous float64 array."""
        return self.matrix[:, columns].T.astype(np.float64).toarray(order="C")

    cdef inline double value(self, Py_ssize_t entry) noexcept nogil:
        return self.singles[entry] if self.is_float32 else self.doubles[entry]

    cdef tuple coef_shape(self, Py_ssize_t n_outputs):
        return self.n_columns, n_outputs

    cdef object coef_view(self, stored):
        return stored.T

    cdef void forward(self, const Block* block, Coef coef) noexcept nogil:
        if self.is_float32:
            add_row_dots(self.starts, self.columns, self.singles, block, coef.values)
        else:
            add_row_dots(self.starts, self.columns, self.doubles, block, coef.values)

    cdef void backward(self, const Block* block, double* total, bint after_forward) noexcept nogil:
        if self.is_float32:
            add_scaled_rows(self.starts, self.columns, self.singles, block, total)
        else:
            add_scaled_rows(self.starts, self.columns, self.doubles, block, total)

    cdef void add_column_sums(self, const Block* block, const double* weights,
                              double[:, ::1] out) noexcept nogil:
        cdef Py_ssize_t i, j, entry
        cdef double weight, value
        for i in range(block.start, block.start + block.n_rows):
            weight = weights[i] if weights else 1
            for entry in range(self.starts[i], self.starts[i + 1]):
                j, value = self.columns[entry], self.value(entry)
                out[0, j] += weight * value
                out[1, j] += weight * value * value

    cdef Py_ssize_t gram_scratch_size(self, Py_ssize_t stride) noexcept:
        return round_up(stride - self.n_columns, 8)

    cdef void add_gram(self, GramTask task, Design extra, double* tail,
                       Interrupt interrupt) noexcept nogil:
        cdef Py_ssize_t i, j, k, entry, other, n_tail = task.size - self.n_columns
        cdef double weight, scaled
        cdef double* out_row
        tail[n_tail - 1] = 1
        for i in range(task.start, task.stop):
            if i % MAX_BLOCK_ROWS == 0 and interrupt.requested():
                return
            weight = task.weights[i] if task.weights else 1
            if extra is not None:
                extra.copy_rows(i, 1, NULL, tail, n_tail)
            for entry in range(self.starts[i], self.starts[i + 1]):
                j = self.columns[entry]
                if (j >> 3) & (task.n_groups - 1) != task.group:
                    continue
                scaled, out_row = weight * self.value(entry), task.out + j * task.stride
                for other in range(entry, self.starts[i + 1]):
                    out_row[self.columns[other]] += scaled * self.value(other)
                for k in range(n_tail):
                    out_row[self.n_columns + k] += scaled * tail[k]
            if task.group == 0:
                for j in range(n_tail):
                    out_row = task.out + (self.n_columns + j) * task.stride + self.n_columns
                    for k in range(j, n_tail):
                        out_row[k] += weight * tail[j] * tail[k]


cdef void add_row_dots(const int64_t[::1] starts, const int32_t[::1] columns,
                       const floating[::1] values, const Block* block,
                       const double* coef) noexcept nogil:
    cdef Py_ssize_t i, k, entry, stop, n_outputs = block.n_outputs
    cdef double even, odd
    cdef double* sums = block.scratch
    for i in range(block.n_rows):
        entry, stop = starts[block.start + i], starts[block.start + i + 1]
        if n_outputs == 1:
            even = odd = 0
            while entry + 1 < stop:
                even += values[entry] * coef[columns[entry]]
                odd += values[entry + 1] * coef[columns[entry + 1]]
                entry += 2
            if entry < stop:
                even += values[entry] * coef[columns[entry]]
            block.scores[i] += even + odd
            continue
        for k in range(n_outputs):
            sums[k] = 0
        for entry in range(entry, stop):
            add_short(values[entry], coef + columns[entry] * n_outputs, sums, n_outputs)
        for k in range(n_outputs):
            block.scores[k * MAX_BLOCK_ROWS + i] += sums[k]


cdef void add_scaled_rows(const int64_t[::1] starts, const int32_t[::1] columns,
                          const floating[::1] values, const Block* block,
                          double* total) noexcept nogil:
    cdef Py_ssize_t i, k, entry, first, stop, n_outputs = block.n_outputs
    cdef double factor
    cdef double* factors = block.scratch
    for i in range(block.n_rows):
        first, stop = starts[block.start + i], starts[block.start + i + 1]
        if n_outputs == 1:
            factor = block.scores[i]
            if factor != 0:
                for entry in range(first, stop):
                    total[columns[entry]] += factor * values[entry]
            continue
        for k in range(n_outputs):
            factors[k] = block.scores[k * MAX_BLOCK_ROWS + i]
        for entry in range(first, stop):
            add_short(values[entry], factors, total + columns[entry] * n_outputs, n_outputs)


cdef inline void add_short(double factor, const double* source, double* target,
                           Py_ssize_t count) noexcept nogil:
    """target += factor * source, inline because a call would cost more than the few additions."""
    cdef Py_ssize_t k
    for k in range(count):
        target[k] += factor * source[k]
