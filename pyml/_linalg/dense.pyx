"""A dense design of any layout and either precision, packed block by block into float64."""

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport sqrt

from pyml._linalg.blas cimport STRIP, add_gram_strip
from pyml._core.parallel cimport Interrupt, aligned_zeros, count_chunks, round_up
from pyml._core.simd.dispatch cimport Window, kernels
from pyml._core.teams cimport team_size
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, Coef, Design, GramTask, start_scores

import numpy as np

from pyml._core import copying

cdef enum:
    PANEL = 1024  # columns packed at once, if whole rows would not stay in the second-level cache
    BLOCK_VALUES = 3200  # a block of this size stays in the first-level cache
    JOINED_VALUES = 49152  # and one of this size in the second
    GRAM_ROWS = 64
    BLAS_GRAM_ROWS = 256
    BLAS_GRAM_COLUMNS = 2 * STRIP  # from here on, BLAS's repacking pays for itself


cdef class DenseDesign(Design):
    cdef Window whole
    cdef const double[::1] offsets
    cdef Py_ssize_t panel, stride, coef_stride

    def __init__(self, matrix, int threads, shift=None):
        cdef const float[:, :] singles
        cdef const double[:, :] doubles
        self.matrix, self.threads = matrix, threads
        self.n_rows, self.n_columns = matrix.shape
        self.offsets = self.shift = np.zeros(self.n_columns) if shift is None else shift
        self.n_stored = self.n_rows * self.n_columns
        self.whole.is_float32 = matrix.itemsize == 4
        self.whole.row_stride, self.whole.column_stride = matrix.strides
        if self.whole.is_float32:
            singles = matrix
            self.whole.data = <const char*>&singles[0, 0]
        else:
            doubles = matrix
            self.whole.data = <const char*>&doubles[0, 0]
        self.coef_stride = round_up(self.n_columns, 8)
        self.panel = self.coef_stride if 8 * self.coef_stride <= JOINED_VALUES else PANEL
        self.stride = self.panel + 8 * (self.panel % 128 == 0)
        self.block_rows = min(max(BLOCK_VALUES // self.stride // 8 * 8, 8), MAX_BLOCK_ROWS)
        self.scratch_size = round_up(min(self.block_rows, self.n_rows), 8) * self.stride

    def take_rows(self, rows):
        """The design of the rows at some positions, or of a slice, which copies nothing."""
        if isinstance(rows, slice):
            return DenseDesign(self.matrix[rows], self.threads, self.shift)
        rows = np.ascontiguousarray(rows, np.intp)
        taken = copying.copy_rows(self.matrix, rows, self.threads)
        return DenseDesign(taken, self.threads, self.shift)

    def take_columns(self, columns):
        """The design of some columns, as a copy."""
        return DenseDesign(self.dense_columns(columns).T, self.threads)

    def dense_columns(self, columns):
        """A[:, columns].T as a C-contiguous float64 array."""
        out = np.empty((len(columns), self.n_rows))
        if self.whole.is_float32:
            gather_columns[float](self.matrix, self.offsets, columns, out, self.threads)
        else:
            gather_columns[double](self.matrix, self.offsets, columns, out, self.threads)
        return out

    cdef Py_ssize_t rows_at_once(self, Py_ssize_t n_outputs) noexcept nogil:
        """Each block reads all coefficients and all totals, which more rows must then repay."""
        cdef Py_ssize_t most = max(JOINED_VALUES // self.stride // 8 * 8, 8)
        return min(self.block_rows * max(n_outputs, 1), most, MAX_BLOCK_ROWS)

    cdef object thread_buffers(self, int threads, Py_ssize_t n_outputs):
        cdef Py_ssize_t n_rows = round_up(min(self.rows_at_once(n_outputs), self.n_rows), 8)
        return aligned_zeros((threads, n_rows * self.stride + n_outputs * MAX_BLOCK_ROWS + 8))

    cdef Block block_at(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_outputs,
                        double* buffer) noexcept nogil:
        cdef Block block = Design.block_at(self, start, stop, n_outputs, buffer)
        block.n_rows = min(self.rows_at_once(n_outputs), stop - start)
        return block

    cdef Window window(self, Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t first,
                       Py_ssize_t n_columns) noexcept nogil:
        cdef Window part = self.whole
        part.data += start * part.row_stride + first * part.column_stride
        part.n_rows, part.n_columns = n_rows, n_columns
        return part

    cdef Py_ssize_t pack_panel(self, const Block* block, Py_ssize_t first) noexcept nogil:
        cdef Window part = self.window(block.start, block.n_rows, first,
                                       min(self.panel, self.n_columns - first))
        kernels.pack(&part, &self.offsets[first], NULL, block.scratch, self.stride)
        return part.n_columns

    cdef tuple coef_shape(self, Py_ssize_t n_outputs):
        return n_outputs, self.coef_stride

    cdef object coef_view(self, stored):
        return stored[:, :self.n_columns]

    cdef void forward(self, const Block* block, Coef coef) noexcept nogil:
        cdef Py_ssize_t first = 0, width
        if coef.support:
            self.forward_on_support(block, coef)
            return
        while first < self.n_columns:
            width = self.pack_panel(block, first)
            kernels.add_dots(block.scratch, self.stride, block.n_rows, width, coef.values + first,
                             self.coef_stride, block.n_outputs, block.scores, MAX_BLOCK_ROWS)
            first += width

    cdef void forward_only(self, Block* block, Py_ssize_t stop, Coef coef,
                           const double[::1] bias) noexcept nogil:
        """Packing rows takes longer than one output's products, so then they are read in place."""
        cdef Py_ssize_t first = 0, item = 4 if self.whole.is_float32 else 8
        cdef bint is_adjacent = item in (self.whole.row_stride, self.whole.column_stride)
        cdef Window part
        if block.n_outputs > 1 or coef.support or not is_adjacent:
            Design.forward_only(self, block, stop, coef, bias)
            return
        block.n_rows = min(MAX_BLOCK_ROWS, stop - block.start)
        start_scores(block, bias)
        while first < self.n_columns:
            part = self.window(block.start, block.n_rows, first,
                               min(self.panel, self.n_columns - first))
            kernels.add_window_dots(&part, &self.offsets[first], coef.values + first, block.scores)
            first += part.n_columns

    cdef void forward_on_support(self, const Block* block, Coef coef) noexcept nogil:
        cdef Py_ssize_t i, j, k, entry
        cdef const char* cell
        cdef double value
        for entry in range(coef.n_support):
            j = coef.support[entry]
            cell = self.window(block.start, block.n_rows, j, 1).data
            for i in range(block.n_rows):
                value = (<float*>cell)[0] if self.whole.is_float32 else (<double*>cell)[0]
                for k in range(block.n_outputs):
                    block.scores[k * MAX_BLOCK_ROWS + i] += (
                        (value - self.offsets[j]) * coef.values[k * self.coef_stride + j])
                cell += self.whole.row_stride

    cdef void backward(self, const Block* block, double* total, bint after_forward) noexcept nogil:
        cdef Py_ssize_t first = 0, width = self.n_columns
        while first < self.n_columns:
            if not after_forward or self.n_columns > self.panel:
                width = self.pack_panel(block, first)
            kernels.add_combinations(block.scratch, self.stride, block.n_rows, width, block.scores,
                                     MAX_BLOCK_ROWS, block.n_outputs, total + first,
                                     self.coef_stride)
            first += width

    cdef void add_column_sums(self, const Block* block, const double* weights,
                              double[:, ::1] out) noexcept nogil:
        cdef Py_ssize_t first = 0, width
        while first < self.n_columns:
            width = self.pack_panel(block, first)
            kernels.add_column_sums(block.scratch, self.stride, block.n_rows, width,
                                    weights + block.start if weights else NULL,
                                    &out[0, first], out.shape[1])
            first += width

    cdef void copy_rows(self, Py_ssize_t start, Py_ssize_t n_rows, const double* row_scale,
                        double* out, Py_ssize_t stride) noexcept nogil:
        cdef Window part = self.window(start, n_rows, 0, self.n_columns)
        kernels.pack(&part, &self.offsets[0], row_scale, out, stride)

    cdef Py_ssize_t gram_scratch_size(self, Py_ssize_t stride) noexcept:
        return min(BLAS_GRAM_ROWS if stride >= BLAS_GRAM_COLUMNS else GRAM_ROWS,
                   self.n_rows) * stride

    cdef void add_gram(self, GramTask task, Design extra, double* scratch,
                       Interrupt interrupt) noexcept nogil:
        cdef bint use_blas = task.size >= BLAS_GRAM_COLUMNS
        cdef Py_ssize_t step = BLAS_GRAM_ROWS if use_blas else GRAM_ROWS
        cdef Py_ssize_t i, strip, n_rows, start = task.start
        cdef double[BLAS_GRAM_ROWS] roots
        cdef Window upcoming
        while start < task.stop and not interrupt.requested():
            n_rows = min(step, task.stop - start)
            for i in range(n_rows):
                roots[i] = sqrt(task.weights[start + i]) if task.weights else 1
            self.copy_rows(start, n_rows, roots, scratch, task.stride)
            if extra is not None:
                extra.copy_rows(start, n_rows, roots, scratch + self.n_columns, task.stride)
            for i in range(n_rows):
                scratch[i * task.stride + task.size - 1] = roots[i]
            start += n_rows
            if not use_blas:
                upcoming = self.window(start, min(step, task.stop - start), 0, self.n_columns)
                kernels.add_gram(scratch, task.stride, n_rows, task.size, task.out, &upcoming)
                continue
            for strip in range((task.size + STRIP - 1) // STRIP):
                if owner_of(strip, task.n_groups) == task.group:
                    add_gram_strip(1, scratch, task.stride, n_rows, task.size, task.out,
                                   task.stride, strip * STRIP)


cdef inline Py_ssize_t owner_of(Py_ssize_t strip, Py_ssize_t n_groups) noexcept nogil:
    """Deal the strips back and forth, since those of a triangle get ever shorter."""
    cdef Py_ssize_t turn = strip % (2 * n_groups)
    return min(turn, 2 * n_groups - 1 - turn)


cdef void gather_columns(const floating[:, :] matrix, const double[::1] shift,
                         const Py_ssize_t[::1] columns, double[:, ::1] out, int threads) noexcept:
    cdef Py_ssize_t start, i, j, n_rows = matrix.shape[0]
    threads = min(threads, count_chunks(8.0 * n_rows * columns.shape[0], threads * 2))
    for start in prange(0, n_rows, 16, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        for j in range(columns.shape[0]):
            for i in range(start, min(start + 16, n_rows)):
                out[j, i] = matrix[i, columns[j]] - shift[columns[j]]
