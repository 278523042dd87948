"""The Hessian of the softmax loss, H = sum_i w_i (diag(p_i) - p_i p_i') (x) a_i a_i', as a product.

Most rows are sure of their class, and the others waver between a few. So each row lists only the
rivals of its likeliest class, and a product with H costs a small part of a pass. It is in float32,
which is enough to steer by.
"""

cimport cython
from cython.parallel cimport prange
from libc.math cimport fmod
from libc.stdint cimport int32_t
from libc.string cimport memset
from scipy.linalg.cython_blas cimport saxpy, sdot

from pyml._core.parallel cimport Interrupt, aligned_zeros, chunk_start, count_chunks
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep

import numpy as np

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address, int for_writing, int locality)

cdef enum:
    MAX_LISTED = 16  # classes of one row
    LINE_VALUES = 16  # in a cache line
    ROWS_PER_CLASS = 64  # in a chunk, so that merging its sums costs little beside making them

cdef double GOLDEN_RATIO = 0.6180339887498949


@cython.final
cdef class ThinnedHessian(RowStep):
    """A sweep with this step moves the Hessian to that sweep's scores. `rows` holds the a_i.

    A rival whose w p is under `grain` is rounded to that or to nothing, without bias.
    """

    cdef public double grain
    cdef const float[:, ::1] rows
    cdef const double[::1] weights
    cdef int32_t[::1] counts
    cdef int32_t[:, ::1] classes  # the likeliest comes first
    cdef float[:, ::1] shares
    cdef float[:, :, ::1] partials
    cdef object move
    cdef int n_classes, width, threads

    def __init__(self, rows, weights, int n_classes, int threads):
        self.rows, self.weights, self.n_classes = rows, weights, n_classes
        n_rows, self.width = rows.shape
        self.counts = np.zeros(n_rows, np.int32)
        self.classes = np.empty((n_rows, min(n_classes, MAX_LISTED)), np.int32)
        self.shares = np.empty((n_rows, min(n_classes, MAX_LISTED)), np.float32)
        n_chunks = count_chunks(rows.size / 4, max(n_rows / (ROWS_PER_CLASS * n_classes), 2))
        self.partials = aligned_singles((n_chunks, 2 * n_classes + 1, self.width))
        self.move = aligned_singles((n_classes, self.width))
        self.threads = min(threads, n_chunks)

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, row
        cdef double grain
        kernels.softmax(block.scores, MAX_BLOCK_ROWS, self.n_classes, block.n_rows, NULL)
        for i in range(block.n_rows):
            row = block.start + i
            if self.weights[row] > 0:
                grain = self.grain / self.weights[row]
                if not self.list_classes(row, block.scores + i, grain):
                    grain = max(grain, (1 - self.shares[row, 0]) / (MAX_LISTED - 2))
                    self.list_classes(row, block.scores + i, grain)
        return 0

    cdef bint list_classes(self, Py_ssize_t row, const double* probabilities,
                           double grain) noexcept nogil:
        """Small shares pile up, and the class that fills a grain gets it. False if too many do."""
        cdef int k, best = 0, count = 1
        cdef double share, top = 0
        for k in range(self.n_classes):
            if probabilities[k * MAX_BLOCK_ROWS] > top:
                best, top = k, probabilities[k * MAX_BLOCK_ROWS]
        cdef double pile = grain * fmod(row * GOLDEN_RATIO, 1), total = top
        self.counts[row], self.classes[row, 0], self.shares[row, 0] = 1, best, top
        for k in range(self.n_classes):
            if k == best:
                continue
            share = probabilities[k * MAX_BLOCK_ROWS]
            if share <= grain:
                pile += share
                if pile <= grain:
                    continue
                share, pile = grain, pile - grain
            if count == MAX_LISTED:
                return False
            self.classes[row, count], self.shares[row, count] = k, share
            count, total = count + 1, total + share
        for k in range(count):
            self.shares[row, k] /= total
        self.counts[row] = count
        return True

    def times(self, move):
        """H move, for a move of shape (n_classes, width)."""
        self.move[:] = move
        cdef const float[:, ::1] singles = self.move
        return self.sum_over_rows(&singles[0, 0], self.n_classes)

    def column_sums(self):
        """For each class, the sums of a and of a^2 under the weights w p (1 - p)."""
        return self.sum_over_rows(NULL, 2 * self.n_classes).reshape(2, self.n_classes, self.width)

    cdef object sum_over_rows(self, const float* move, Py_ssize_t n_sums):
        cdef Py_ssize_t chunk, row, n_rows = self.rows.shape[0], n_chunks = self.partials.shape[0]
        cdef int size = n_sums * self.width
        cdef float* sums
        cdef Interrupt interrupt = Interrupt()
        for chunk in prange(n_chunks, nogil=True, num_threads=team_size(self.threads),
                            schedule="dynamic"):
            if interrupt.requested():
                continue
            sums = &self.partials[chunk, 0, 0]
            memset(sums, 0, size * sizeof(float))
            for row in range(chunk_start(n_rows, chunk, n_chunks),
                             chunk_start(n_rows, chunk + 1, n_chunks)):
                if self.counts[row] > 1:
                    if move:
                        self.add_product(row, move, sums)
                    else:
                        self.add_moments(row, sums)
        interrupt.reraise()
        for chunk in range(1, n_chunks):
            add_scaled(1, &self.partials[chunk, 0, 0], &self.partials[0, 0, 0], size)
        return np.array(self.partials[0, :n_sums], np.float64)

    cdef void add_product(self, Py_ssize_t row, const float* move, float* sums) noexcept nogil:
        cdef const float* values = &self.rows[row, 0]
        cdef double[MAX_LISTED] scores
        cdef double mean = 0
        cdef int k, count = self.counts[row], width = self.width
        cdef Py_ssize_t following = row + 1
        while following < self.rows.shape[0] and self.counts[following] < 2:
            following += 1
        cdef const float* upcoming = values + (following - row) * width
        for k in range(count):
            fetch_part(upcoming, width, k, 2 * count)
            scores[k] = dot(values, move + self.classes[row, k] * width, width)
        # With z = move a, class k gets w p_k (z_k - p'z) a. Measured from the likeliest class, the
        # mean cancels no digits.
        for k in range(1, count):
            mean += self.shares[row, k] * (scores[k] - scores[0])
        for k in range(count):
            fetch_part(upcoming, width, count + k, 2 * count)
            add_scaled(self.weights[row] * self.shares[row, k] * (scores[k] - scores[0] - mean),
                       values, sums + self.classes[row, k] * width, width)

    cdef void add_moments(self, Py_ssize_t row, float* sums) noexcept nogil:
        cdef const float* values = &self.rows[row, 0]
        cdef int j, k, width = self.width
        cdef float* square_sums = sums + self.n_classes * width
        cdef float* squares = square_sums + self.n_classes * width
        cdef double curvature, rivals = 0
        for j in range(width):
            squares[j] = values[j] * values[j]
        for k in range(self.counts[row] - 1, -1, -1):
            curvature = self.weights[row] * self.shares[row, k]
            curvature *= 1 - self.shares[row, k] if k else rivals
            rivals += self.shares[row, k]
            add_scaled(curvature, values, sums + self.classes[row, k] * width, width)
            add_scaled(curvature, squares, square_sums + self.classes[row, k] * width, width)


cdef object aligned_singles(tuple shape):
    """The last length must be even."""
    return aligned_zeros((*shape[:len(shape) - 1], shape[len(shape) - 1] // 2)).view(np.float32)


cdef inline void fetch_part(const float* values, int size, int part, int n_parts) noexcept nogil:
    """Rows are skipped, so the processor cannot guess the next one."""
    cdef int line, n_lines = size // LINE_VALUES
    for line in range(n_lines * part // n_parts, n_lines * (part + 1) // n_parts):
        prefetch(values + line * LINE_VALUES, 0, 2)


cdef inline float dot(const float* left, const float* right, int size) noexcept nogil:
    cdef int unit = 1
    return sdot(&size, <float*>left, &unit, <float*>right, &unit)


cdef inline void add_scaled(float factor, const float* source, float* target,
                            int size) noexcept nogil:
    cdef int unit = 1
    saxpy(&size, &factor, <float*>source, &unit, target, &unit)
