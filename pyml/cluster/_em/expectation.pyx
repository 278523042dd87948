"""One pass of EM: densities, responsibilities and their moments, a panel of rows at a time."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt, aligned_zeros, chunk_start, count_chunks, round_up
from pyml._core.simd.dispatch cimport PANEL_ROWS, Window, kernels
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points

import numpy as np

cdef enum:
    BATCH = 32  # rows that a component collects before it adds them to its moments
    LINE = 8  # columns that are transposed together, so that each cache line is fetched once

cdef double NEGLIGIBLE = 1e-13
cdef double PARTIAL_VALUES = 1 << 21


@cython.final
cdef class Components:
    """log density = offsets[k] - |factors[k] (x - means[k])|^2 / 2. A factor is a diagonal or a
    lower triangle."""

    cdef const double[:, ::1] means, factors
    cdef const double[::1] offsets
    cdef Py_ssize_t count, n_columns, stride, moment_size
    cdef bint is_diagonal

    def __init__(self, means, factors, offsets):
        self.means, self.offsets, self.is_diagonal = means, offsets, factors.ndim == 2
        self.count, self.n_columns = means.shape
        flat = factors.reshape(self.count, -1)
        self.factors = np.hstack([flat, np.zeros((self.count, 3 * self.n_columns))])
        self.stride = round_up(self.n_columns + 1, 8)
        self.moment_size = self.stride * (2 if self.is_diagonal else self.stride)

    def score(self, Points points, bint with_posteriors, int threads):
        """Each point's log density, its likeliest component, and its posteriors if asked."""
        cdef double[::1] densities = np.empty(points.n_rows + PANEL_ROWS)
        cdef int32_t[::1] labels = np.zeros(points.n_rows, np.int32)
        cdef double[:, ::1] posteriors = np.empty((points.n_rows * with_posteriors, self.count))
        threads = min(threads, count_chunks(self.work(points), 2 * threads))
        cdef double[:, ::1] scratch = aligned_zeros((threads, self.scratch_size()))
        cdef Py_ssize_t start, i, k, n_rows
        cdef double* shares
        cdef Interrupt interrupt = Interrupt()
        for start in prange(0, points.n_rows, PANEL_ROWS, nogil=True,
                            num_threads=team_size(threads), schedule="static"):
            if interrupt.requested():
                continue
            n_rows, shares = min(PANEL_ROWS, points.n_rows - start), &scratch[threadid(), 0]
            self.expect(points, start, n_rows, NULL, shares, &densities[start])
            for i in range(n_rows):
                for k in range(self.count):
                    if shares[k * PANEL_ROWS + i] > shares[labels[start + i] * PANEL_ROWS + i]:
                        labels[start + i] = k
                    if with_posteriors:
                        posteriors[start + i, k] = shares[k * PANEL_ROWS + i]
        interrupt.reraise()
        return densities.base[:points.n_rows], labels.base, posteriors.base

    def moments(self, Points points, const double[::1] weights, const int32_t[::1] labels,
                int threads):
        """The weighted sum of log densities, and each component's moments around its mean.

        Those are its weight, its sum, and its sum of squares or outer products. With `labels`, each
        point belongs wholly to its own component.
        """
        cdef Py_ssize_t chunk, size = self.count * self.moment_size, d = self.n_columns
        cdef Py_ssize_t n_chunks = count_chunks(self.work(points), max(2, min(
            PARTIAL_VALUES / size, points.n_rows / (8.0 * BATCH * self.count))))
        threads = min(threads, n_chunks)
        cdef double[:, ::1] partials = aligned_zeros((n_chunks, size + 8))
        cdef Py_ssize_t batched = 0 if self.is_diagonal else self.count * BATCH * self.stride
        cdef double[:, ::1] scratch = aligned_zeros((threads, self.scratch_size() + batched))
        cdef Py_ssize_t[:, ::1] waiting = np.zeros((threads, self.count + 16), np.intp)
        cdef Interrupt interrupt = Interrupt()
        for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            partials[chunk, size] = self.add_rows(
                points, weights, labels, chunk_start(points.n_rows, chunk, n_chunks),
                chunk_start(points.n_rows, chunk + 1, n_chunks), &partials[chunk, 0],
                &scratch[threadid(), 0], &waiting[threadid(), 0], interrupt)
        interrupt.reraise()
        total = np.add.reduce(partials.base)
        sums = total[:size].reshape(self.count, -1, self.stride)
        if self.is_diagonal:
            return total[size], sums[:, 0, d], sums[:, 0, :d], sums[:, 1, :d]
        upper = sums[:, :d, :d]
        products = np.where(np.tri(d, dtype=bool), upper.transpose(0, 2, 1), upper)
        return total[size], sums[:, d, d], sums[:, :d, d], products

    cdef double work(self, Points points) noexcept:
        return points.n_rows * self.count * (16 + self.moment_size / 8.0)

    cdef Py_ssize_t scratch_size(self) noexcept nogil:
        return PANEL_ROWS * (self.count + 3 * self.stride)

    cdef void expect(self, Points points, Py_ssize_t start, Py_ssize_t n_rows,
                     const int32_t* labels, double* shares, double* densities) noexcept nogil:
        """Fill shares[k * PANEL_ROWS + i]. The rows are left after them, `stride` apart."""
        cdef double* rows = shares + self.count * PANEL_ROWS
        cdef double* panel = rows + self.stride * PANEL_ROWS
        cdef Py_ssize_t i, j, k, line
        cdef double offset
        for i in range(n_rows):
            points.load(start + i, rows + i * self.stride)
        if labels:
            memset(shares, 0, self.count * PANEL_ROWS * sizeof(double))
            for i in range(n_rows):
                shares[labels[start + i] * PANEL_ROWS + i], densities[i] = 1, 0
            return
        for line in range(round_up(self.n_columns, LINE) // LINE):
            for i in range(n_rows):
                for j in range(line * LINE, line * LINE + LINE):
                    panel[j * PANEL_ROWS + i] = rows[i * self.stride + j]
        for k in range(self.count):
            kernels.whitened_norms(panel, self.n_columns, &self.means[k, 0], &self.factors[k, 0],
                                   self.is_diagonal, panel + self.stride * PANEL_ROWS,
                                   shares + k * PANEL_ROWS)
            offset = self.offsets[k]
            for i in range(k * PANEL_ROWS, (k + 1) * PANEL_ROWS):
                shares[i] = offset - 0.5 * shares[i]
        kernels.softmax(shares, PANEL_ROWS, self.count, n_rows, densities)

    cdef double add_rows(self, Points points, const double[::1] weights, const int32_t[::1] labels,
                         Py_ssize_t start, Py_ssize_t stop, double* moments, double* shares,
                         Py_ssize_t* waiting, Interrupt interrupt) noexcept nogil:
        cdef double[PANEL_ROWS] densities
        cdef double* batches = shares + self.scratch_size()
        cdef const double* rows = shares + self.count * PANEL_ROWS
        cdef const int32_t* given = NULL
        cdef const double* mean
        cdef double* out
        cdef Py_ssize_t i, j, k, n_rows, d = self.n_columns, stride = self.stride
        cdef double weight, root, total = 0
        if labels is not None:
            given = &labels[0]
        while start < stop and not interrupt.requested():
            n_rows = min(PANEL_ROWS, stop - start)
            self.expect(points, start, n_rows, given, shares, densities)
            for i in range(n_rows):
                total += weights[start + i] * densities[i]
            for k in range(self.count):
                mean = &self.means[k, 0]
                for i in range(n_rows):
                    if shares[k * PANEL_ROWS + i] < NEGLIGIBLE:
                        continue
                    weight = weights[start + i] * shares[k * PANEL_ROWS + i]
                    if self.is_diagonal:
                        out = moments + k * self.moment_size
                        add_squares(rows + i * stride, mean, weight, d, out, out + stride)
                        continue
                    root = sqrt(weight)
                    out = batches + (k * BATCH + waiting[k]) * stride
                    for j in range(d):
                        out[j] = root * (rows[i * stride + j] - mean[j])
                    out[d] = root
                    waiting[k] += 1
                    if waiting[k] == BATCH:
                        self.flush(k, batches, waiting, moments)
            start += n_rows
        for k in range(self.count):
            if waiting[k]:
                self.flush(k, batches, waiting, moments)
        return total

    cdef void flush(self, Py_ssize_t k, const double* batches, Py_ssize_t* waiting,
                    double* moments) noexcept nogil:
        cdef Window nothing = Window(NULL, 0, 0, 8, 8, False)
        kernels.add_gram(batches + k * BATCH * self.stride, self.stride, waiting[k],
                         self.n_columns + 1, moments + k * self.moment_size, &nothing)
        waiting[k] = 0


cdef inline void add_squares(const double* row, const double* mean, double weight,
                             Py_ssize_t n_columns, double* sums, double* squares) noexcept nogil:
    """The weight itself follows the sums."""
    cdef Py_ssize_t j
    cdef double gap
    for j in range(n_columns):
        gap = row[j] - mean[j]
        sums[j] += weight * gap
        squares[j] += weight * gap * gap
    sums[n_columns] += weight
