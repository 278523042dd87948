"""A design of dense numbers and level codes. A row costs the same for any number of levels."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memset

from pyml._core.parallel cimport (Interrupt, aligned_zeros, chunk_start, count_chunks,
                                  data_or_null, round_up)
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, Coef, Design
from pyml._linalg.blas cimport mirror_upper

import numpy as np

from pyml._linalg.dense import DenseDesign

ctypedef fused code_t:
    uint16_t
    uint32_t

cdef enum:
    LANES = 8  # doubles in a cache line, to which the rows of a buffer are padded
    POLLED_ROWS = 4096  # between two looks for an interrupt


@cython.final
cdef class CodedDesign(Design):
    """Views a `CodedMatrix`. A level that has a shift is held among the numbers.

    Coefficients and sums have a spare last column for the code of no level, which saves a branch.
    """

    cdef Design numbers
    cdef const Py_ssize_t[::1] positions
    cdef const uint16_t[:, ::1] short_codes
    cdef const uint32_t[:, ::1] long_codes
    cdef bint is_short
    cdef Py_ssize_t n_coded, coef_stride, numbers_stride

    def __init__(self, matrix, int threads, shift=None):
        self.n_rows, self.n_columns = matrix.shape
        self.shift = np.zeros(self.n_columns) if shift is None else shift
        if np.count_nonzero(self.shift) > np.count_nonzero(self.shift[matrix.positions]):
            shifted = np.setdiff1d(np.flatnonzero(self.shift), matrix.positions)
            matrix = matrix.with_numbers(shifted, matrix.take_columns(shifted).toarray())
        self.matrix, self.threads, self.positions = matrix, threads, matrix.positions
        self.numbers = DenseDesign(matrix.numbers, threads, self.shift[matrix.positions])
        codes = np.ascontiguousarray(matrix.codes)
        self.is_short, self.n_coded = codes.itemsize == 2, codes.shape[1]
        if self.is_short:
            self.short_codes = codes
        else:
            self.long_codes = codes
        self.n_stored = self.numbers.n_stored + codes.size
        self.coef_stride = round_up(self.n_columns + 1, LANES)
        self.numbers_stride = round_up(self.numbers.n_columns, LANES)
        self.block_rows, self.scratch_size = self.numbers.block_rows, self.numbers.scratch_size

    def take_rows(self, rows):
        """The design of some rows. A slice copies nothing."""
        return CodedDesign(self.matrix[rows], self.threads, self.shift)

    def take_columns(self, columns):
        """The design of some columns, given in rising order."""
        return CodedDesign(self.matrix.take_columns(columns), self.threads, self.shift[columns])

    def dense_columns(self, columns):
        """A[:, columns].T as a C-contiguous float64 array."""
        rising, places = np.unique(columns, return_inverse=True)
        return (self.matrix.take_columns(rising).toarray() - self.shift[rising]).T[places]

    def column_sums(self, const double[::1] weights):
        """Weighted sums, sums of squares, minima and maxima."""
        sums = Design.column_sums(self, weights)[0]
        statistics = np.array([sums, sums, np.zeros(self.n_columns), sums != 0])
        statistics[:, self.matrix.positions] = self.numbers.column_sums(weights)
        return tuple(statistics)

    def gram(self, const double[::1] weights, Design extra=None):
        """B' diag(weights) B, where B = [A, extra, 1] and `extra` is dense.

        With B split into levels L and the dense rest D, L'WL is a cross-tabulation of the codes,
        and L'WD holds the sums of D by level.
        """
        cdef Py_ssize_t size = self.n_columns + (0 if extra is None else extra.n_columns) + 1
        dense = np.append(self.matrix.positions, np.arange(self.n_columns, size))
        gram = self.cross_tabulate(data_or_null(weights), size)
        by_level = self.sum_by_level(data_or_null(weights), extra, len(dense))
        np.fill_diagonal(gram[:self.n_columns], by_level[:, len(dense) - 1])  # as a level is 0 or 1
        gram[:self.n_columns, dense], gram[dense, :self.n_columns] = by_level, by_level.T
        gram[np.ix_(dense, dense)] = self.numbers.gram(weights, extra)
        return gram

    cdef object cross_tabulate(self, const double* weights, Py_ssize_t size):
        """The weight of each pair of levels.

        A thread owns the rows of the table that belong to some coded columns, so each entry is
        summed in the order of the data, however they are shared out.
        """
        cdef Py_ssize_t task, n_pairs = self.n_coded * (self.n_coded - 1) // 2
        cdef int threads = min(self.threads, count_chunks(2.0 * self.n_rows * n_pairs, size))
        # The columns are dealt back and forth, since the later ones are first in fewer pairs.
        turns = np.arange(self.n_coded - 1) % (2 * threads)
        owners = np.minimum(turns, 2 * threads - 1 - turns)
        cdef const Py_ssize_t[::1] firsts = np.argsort(owners, kind="stable")
        cdef const Py_ssize_t[::1] bounds = np.sort(owners).searchsorted(np.arange(threads + 1))
        # Fresh pages that were read before they are written would fault twice.
        table_array = np.full((size, size), 0.0)
        cdef double[:, ::1] table = table_array
        cdef Interrupt interrupt = Interrupt()
        for task in prange(threads, nogil=True, num_threads=team_size(threads), schedule="static"):
            if self.is_short:
                add_pairs(self.short_codes, firsts, bounds[task], bounds[task + 1], weights, table,
                          self.n_columns, interrupt)
            else:
                add_pairs(self.long_codes, firsts, bounds[task], bounds[task + 1], weights, table,
                          self.n_columns, interrupt)
        interrupt.reraise()
        mirror_upper(table)
        return table_array

    cdef object sum_by_level(self, const double* weights, Design extra, Py_ssize_t width):
        """The weighted sums of [numbers, extra, 1] in the rows of each level."""
        cdef Py_ssize_t chunk, stride = round_up(width, LANES)
        cdef Py_ssize_t n_chunks = self.n_chunks(stride // 2, self.coef_stride * stride)
        cdef int threads = min(self.threads, n_chunks)
        partials_array = aligned_zeros((n_chunks, self.coef_stride, stride))
        cdef double[:, :, ::1] partials = partials_array
        cdef double[:, ::1] buffers = aligned_zeros((threads, (self.block_rows + LANES) * stride))
        cdef Interrupt interrupt = Interrupt()
        for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            self.add_by_level(chunk_start(self.n_rows, chunk, n_chunks),
                              chunk_start(self.n_rows, chunk + 1, n_chunks), weights, extra, width,
                              &buffers[threadid(), 0], &partials[chunk, 0, 0], interrupt)
        interrupt.reraise()
        return partials_array[:, :self.n_columns, :width].sum(axis=0)

    cdef void add_by_level(self, Py_ssize_t start, Py_ssize_t stop, const double* weights,
                           Design extra, Py_ssize_t width, double* rows, double* sums,
                           Interrupt interrupt) noexcept nogil:
        cdef Py_ssize_t i, n_rows, stride = round_up(width, LANES)
        cdef const double* scales
        while start < stop and not interrupt.requested():
            n_rows = min(self.block_rows, stop - start)
            scales = weights + start if weights else NULL
            self.numbers.copy_rows(start, n_rows, scales, rows, stride)
            if extra is not None:
                extra.copy_rows(start, n_rows, scales, rows + self.numbers.n_columns, stride)
            for i in range(n_rows):
                rows[i * stride + width - 1] = scales[i] if scales else 1
            if self.is_short:
                scatter_rows(&self.short_codes[start, 0], n_rows, self.n_coded, rows, stride,
                             self.n_columns, sums)
            else:
                scatter_rows(&self.long_codes[start, 0], n_rows, self.n_coded, rows, stride,
                             self.n_columns, sums)
            start += n_rows

    cdef tuple coef_shape(self, Py_ssize_t n_outputs):
        return n_outputs, self.coef_stride

    cdef object coef_view(self, stored):
        return stored[:, :self.n_columns]

    cdef object thread_buffers(self, int threads, Py_ssize_t n_outputs):
        """After the scratch of the numbers comes room for their own coefficients or sums."""
        per_output = MAX_BLOCK_ROWS + self.numbers_stride
        return aligned_zeros((threads, self.scratch_size + n_outputs * per_output + LANES))

    cdef void forward(self, const Block* block, Coef coef) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef double* own = block.scratch + self.scratch_size
        cdef const double* values
        for k in range(block.n_outputs):
            values = coef.values + k * self.coef_stride
            for j in range(self.numbers.n_columns):
                own[k * self.numbers_stride + j] = values[self.positions[j]]
            if self.is_short:
                gather(&self.short_codes[block.start, 0], block.n_rows, self.n_coded, values,
                       block.scores + k * MAX_BLOCK_ROWS)
            else:
                gather(&self.long_codes[block.start, 0], block.n_rows, self.n_coded, values,
                       block.scores + k * MAX_BLOCK_ROWS)
        self.numbers.forward(block, Coef(values=own, support=NULL, n_support=0))

    cdef void backward(self, const Block* block, double* total, bint after_forward) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef double* own = block.scratch + self.scratch_size
        cdef double* sums
        memset(own, 0, block.n_outputs * self.numbers_stride * sizeof(double))
        self.numbers.backward(block, own, after_forward)
        for k in range(block.n_outputs):
            sums = total + k * self.coef_stride
            for j in range(self.numbers.n_columns):
                sums[self.positions[j]] += own[k * self.numbers_stride + j]
            self.add_to_levels(block, block.scores + k * MAX_BLOCK_ROWS, sums)

    cdef void add_column_sums(self, const Block* block, const double* weights,
                              double[:, ::1] out) noexcept nogil:
        """The sums of the levels alone. The spare one may spill into the row of the squares."""
        cdef double[MAX_BLOCK_ROWS] factors
        cdef Py_ssize_t i
        for i in range(block.n_rows):
            factors[i] = weights[block.start + i] if weights else 1
        self.add_to_levels(block, factors, &out[0, 0])

    cdef void add_to_levels(self, const Block* block, const double* factors,
                            double* sums) noexcept nogil:
        if self.is_short:
            scatter(&self.short_codes[block.start, 0], block.n_rows, self.n_coded, factors, sums)
        else:
            scatter(&self.long_codes[block.start, 0], block.n_rows, self.n_coded, factors, sums)


cdef void gather(const code_t* codes, Py_ssize_t n_rows, Py_ssize_t n_coded, const double* coef,
                 double* scores) noexcept nogil:
    """scores[i] += sum_a coef[codes[i, a]]"""
    cdef Py_ssize_t i, a
    cdef double score
    for i in range(n_rows):
        score = scores[i]
        for a in range(n_coded):
            score += coef[codes[i * n_coded + a]]
        scores[i] = score


cdef void scatter(const code_t* codes, Py_ssize_t n_rows, Py_ssize_t n_coded,
                  const double* factors, double* sums) noexcept nogil:
    """sums[codes[i, a]] += factors[i], row by row so that a common level is not waited for."""
    cdef Py_ssize_t i, a
    cdef double factor
    for i in range(n_rows):
        factor = factors[i]
        for a in range(n_coded):
            sums[codes[i * n_coded + a]] += factor


cdef void scatter_rows(const code_t* codes, Py_ssize_t n_rows, Py_ssize_t n_coded,
                       const double* rows, Py_ssize_t stride, Py_ssize_t no_level,
                       double* sums) noexcept nogil:
    """sums[codes[i, a], :] += rows[i, :]"""
    cdef Py_ssize_t i, a, lane
    cdef double[LANES] held
    cdef double* target
    for i in range(n_rows):
        if stride > LANES:
            for a in range(n_coded):
                if codes[i * n_coded + a] != no_level:
                    kernels.add_scaled(1, rows + i * stride, sums + codes[i * n_coded + a] * stride,
                                       stride)
            continue
        # A short row stays in vector registers, and takes less time than a call or a branch.
        for lane in range(LANES):
            held[lane] = rows[i * LANES + lane]
        for a in range(n_coded):
            target = sums + codes[i * n_coded + a] * LANES
            for lane in range(LANES):
                target[lane] += held[lane]


cdef void add_pairs(const code_t[:, ::1] codes, const Py_ssize_t[::1] firsts, Py_ssize_t start,
                    Py_ssize_t stop, const double* weights, double[:, ::1] table,
                    Py_ssize_t no_level, Interrupt interrupt) noexcept nogil:
    """table[codes[i, a], codes[i, b]] += weights[i], for a in firsts[start:stop] and all b > a."""
    cdef Py_ssize_t i, a, b, entry, n_coded = codes.shape[1]
    cdef const code_t* own
    cdef double weight
    cdef double* row
    for i in range(codes.shape[0] if start < stop else 0):
        if i % POLLED_ROWS == 0 and interrupt.requested():
            return
        own, weight = &codes[i, 0], weights[i] if weights else 1
        for entry in range(start, stop):
            a = firsts[entry]
            if own[a] != no_level:
                row = &table[own[a], 0]
                for b in range(a + 1, n_coded):
                    row[own[b]] += weight
