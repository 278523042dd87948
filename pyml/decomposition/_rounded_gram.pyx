"""The Gram matrix of a block of rows, rounded to 16 bits.

Each column of WORD_ROWS rows is scaled to a norm just under 2**15. Then no value overflows 16 bits,
no sum of products overflows 32, and the rounding error is 1e-4 of the column's spread however it is
distributed. Over many blocks those errors average out.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport fmod, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from pyml._linalg.blas cimport mirror_upper
from pyml._core.parallel cimport Interrupt, aligned_zeros, allocate, round_up
from pyml._core.simd.dispatch cimport BUNDLE, WORD_ROWS, Window, kernels
from pyml._core.teams cimport team_size

import numpy as np

cdef enum:
    STRIP = 96  # columns rounded at once, so that their float64 copy stays in the cache
    BUNDLE_WORDS = BUNDLE * WORD_ROWS // 2
    WORDS_AT_ONCE = 1 << 20


def rounded_gram(const float[:, :] matrix, const double[::1] shift, const double[::1] weights,
                 int threads):
    """For A = matrix - shift: the column sums of diag(weights) A, and A' diag(weights) A."""
    cdef Py_ssize_t n_rows = matrix.shape[0], n_columns = matrix.shape[1], start, task, n_blocks
    cdef Blocks blocks = Blocks(matrix, shift, weights, threads)
    cdef Py_ssize_t n_strips = (n_columns + STRIP - 1) // STRIP
    gram = aligned_zeros((blocks.width, blocks.width + 8))
    cdef double[:, ::1] out = gram
    cdef Interrupt interrupt = Interrupt()
    for start in range(0, n_rows, blocks.count * WORD_ROWS):
        n_blocks = min(blocks.count, (n_rows - start + WORD_ROWS - 1) // WORD_ROWS)
        for task in prange(n_blocks * n_strips, nogil=True, num_threads=team_size(threads),
                           schedule="static"):
            blocks.round_strip(start, task // n_strips, task % n_strips * STRIP, threadid())
        for task in prange(0, n_columns, BUNDLE, nogil=True, num_threads=team_size(threads),
                           schedule="dynamic"):
            if not interrupt.requested():
                blocks.add_products(n_blocks, task, &out[task, 0], out.shape[1])
        interrupt.reraise()
    mirror_upper(out[:n_columns, :n_columns])
    return np.sum(blocks.sums, axis=0)[:n_columns], gram[:n_columns, :n_columns]


@cython.final
cdef class Blocks:
    """Room for `count` rounded blocks. `units` holds what one integer step is worth."""

    cdef const float[:, :] matrix
    cdef const double[::1] shift, weights
    cdef Py_ssize_t count, width
    cdef double[:, ::1] units, sums, scratch
    cdef int32_t* words
    cdef list memory

    def __init__(self, matrix, shift, weights, int threads):
        self.matrix, self.shift, self.weights, self.memory = matrix, shift, weights, []
        self.width = round_up(matrix.shape[1], BUNDLE)
        self.count = max(2, WORDS_AT_ONCE // (self.width * WORD_ROWS // 2))
        self.words = <int32_t*>allocate(self.memory, 2 * self.count * self.width * WORD_ROWS)
        self.units, self.sums = np.zeros((2, self.count, self.width))
        self.scratch = aligned_zeros((threads, WORD_ROWS * STRIP))

    cdef inline int32_t* bundle(self, Py_ssize_t block, Py_ssize_t column) noexcept nogil:
        return self.words + (block * self.width + column) // BUNDLE * BUNDLE_WORDS

    cdef void round_strip(self, Py_ssize_t start, Py_ssize_t block, Py_ssize_t first,
                          int thread) noexcept nogil:
        cdef double[4][STRIP] moments
        cdef double[WORD_ROWS] roots
        cdef double[STRIP] scales
        cdef double* values = &self.scratch[thread, 0]
        cdef Py_ssize_t i, j
        cdef const double* weights = NULL
        start += block * WORD_ROWS
        cdef Window part = Window(
            <const char*>&self.matrix[start, first], min(WORD_ROWS, self.matrix.shape[0] - start),
            min(STRIP, self.matrix.shape[1] - first), self.matrix.strides[0],
            self.matrix.strides[1], True)
        if self.weights is not None:
            weights = &self.weights[start]
        for i in range(WORD_ROWS):
            roots[i] = 0 if i >= part.n_rows else sqrt(weights[i]) if weights else 1
        kernels.pack(&part, &self.shift[first], NULL, values, STRIP)
        memset(moments, 0, sizeof(moments))
        kernels.add_column_sums(values, STRIP, part.n_rows, part.n_columns, weights, moments[0],
                                STRIP)
        # The norm varies from block to block, or a repeated value would always round the same way.
        cdef double norm = 32000 + 700 * fmod(0.6180339887 * (start // WORD_ROWS), 1)
        memset(scales, 0, sizeof(scales))
        for j in range(part.n_columns):
            self.sums[block, first + j] += moments[0][j]
            self.units[block, first + j] = sqrt(moments[1][j]) / norm
            scales[j] = norm / sqrt(moments[1][j]) if moments[1][j] else 0
        for i in range((part.n_columns + BUNDLE - 1) // BUNDLE):
            j = i * BUNDLE
            kernels.round_to_words(values + j, STRIP, roots, scales + j,
                                   self.bundle(block, first + j))

    cdef void add_products(self, Py_ssize_t n_blocks, Py_ssize_t first, double* out,
                           Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t block, i, other
        for block in range(n_blocks):
            for i in range(first // BUNDLE, self.width // BUNDLE):
                other = i * BUNDLE
                kernels.add_word_products(self.bundle(block, first), &self.units[block, first],
                                          self.bundle(block, other), &self.units[block, other],
                                          out + other, stride)
