"""For rows of many columns: their weighted distances to all rows, summed by cluster."""

cimport cython
from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points

import numpy as np

from pyml._linalg.strips import row_products, strip_product

cdef Py_ssize_t BLOCK = 1024  # rows: the products of two blocks take 4 MB
cdef double SINGLE_NOISE = 5e-7  # of two rows' squared lengths, in their float32 product
cdef double CANCELLED = 1e-6  # of the same, where a float64 difference keeps under ten digits


def dense_distance_sums(Points points, codes, weights, means, to_means, between_means, int threads):
    """Of all points. Each pair is multiplied once, in float32. The given distances are squares.

    Rows x and y of the clusters with means a and b are taken from those, which keeps their digits:

        |x - y|^2 = |x - b|^2 + |y - a|^2 - |a - b|^2 - 2 (x - a).(y - b)
    """
    cdef Residuals residuals = Residuals(codes, weights, to_means, between_means)
    directions = residuals.directions(points, means, threads)
    for first in range(0, points.n_rows, BLOCK):
        block = directions[first:first + BLOCK]
        add_distances[double](residuals, row_products(block, None, threads), first, first, threads)
        for other in range(first + BLOCK, points.n_rows, BLOCK):
            cosines = strip_product(block, directions[other:other + BLOCK], threads)[0]
            add_distances[float](residuals, cosines, first, other, threads)
            add_distances[float](residuals, cosines.T, other, first, threads)
    return residuals.sums.base


@cython.final
cdef class Residuals:
    """Each row less its cluster's mean."""

    cdef const int32_t[::1] codes
    cdef const double[::1] weights, lengths
    cdef const double[:, ::1] to_means, between_means
    cdef double[:, ::1] sums

    def __init__(self, codes, weights, to_means, between_means):
        self.codes, self.weights = codes, weights
        self.to_means, self.between_means = to_means, between_means
        self.lengths = np.sqrt(to_means[np.arange(len(codes)), codes])
        self.sums = np.zeros(to_means.shape)

    cdef object directions(self, Points points, const double[:, ::1] means, int threads):
        """At length one, they suit float32 in any units."""
        cdef Py_ssize_t i, j, n_columns = points.n_columns
        cdef float[:, ::1] out = np.empty((points.n_rows, n_columns), np.float32)
        cdef double[:, ::1] scratch = np.empty((threads, n_columns + 16))
        cdef double* row
        cdef const double* mean
        cdef double scale
        for i in prange(points.n_rows, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
            row, mean = &scratch[threadid(), 0], &means[self.codes[i], 0]
            scale = 1 / self.lengths[i] if self.lengths[i] else 0
            points.load(i, row)
            for j in range(n_columns):
                out[i, j] = <float>((row[j] - mean[j]) * scale)
        return out.base

    cdef inline double distance(self, Py_ssize_t i, Py_ssize_t j, double cosine) noexcept nogil:
        cdef int32_t a = self.codes[i], b = self.codes[j]
        cdef double scale = 2 * self.lengths[i] * self.lengths[j]
        cdef double square = (self.to_means[i, b] + self.to_means[j, a] - self.between_means[a, b]
                              - scale * cosine)
        return sqrt(square) if square > SINGLE_NOISE * scale and i != j else 0


cdef void add_distances(Residuals residuals, const floating[:, :] cosines, Py_ssize_t first,
                        Py_ssize_t other, int threads) noexcept:
    """To the sums of the rows from `first`, their distances to the rows from `other`."""
    cdef Py_ssize_t i, j
    for i in prange(cosines.shape[0], nogil=True, num_threads=team_size(threads),
                    schedule="static"):
        for j in range(cosines.shape[1]):
            residuals.sums[first + i, residuals.codes[other + j]] += (
                residuals.weights[other + j]
                * residuals.distance(first + i, other + j, cosines[i, j]))


def sparse_distance_sums(matrix, by_column, const Py_ssize_t[::1] rows, const int32_t[::1] codes,
                         const double[::1] weights, Py_ssize_t n_clusters, int threads):
    """Of some rows of a canonical CSR matrix. Only those that share a column are multiplied."""
    cdef SparseRows own = SparseRows(matrix), columns = SparseRows(by_column)
    cdef const double[::1] norms = own.squared_lengths()
    cdef Py_ssize_t index, i, j, entry, other, n_rows = matrix.shape[0]
    threads = min(threads, count_chunks(8.0 * n_rows * rows.shape[0], 2 * threads))
    cdef double[:, ::1] sums = np.zeros((rows.shape[0], n_clusters))
    cdef double[:, ::1] scratch = np.empty((threads, n_rows + 16))
    cdef double* dots
    cdef double square
    cdef Interrupt interrupt = Interrupt()
    for index in prange(rows.shape[0], nogil=True, num_threads=team_size(threads),
                        schedule="dynamic", chunksize=32):
        if interrupt.requested():
            continue
        i, dots = rows[index], &scratch[threadid(), 0]
        memset(dots, 0, n_rows * sizeof(double))
        for entry in range(own.starts[i], own.starts[i + 1]):
            j = own.indices[entry]
            for other in range(columns.starts[j], columns.starts[j + 1]):
                dots[columns.indices[other]] += own.values[entry] * columns.values[other]
        for j in range(n_rows):
            square = norms[i] + norms[j] - 2 * dots[j]
            if square < CANCELLED * (norms[i] + norms[j]):
                square = own.squared_distance(i, j)
            sums[index, codes[j]] += weights[j] * sqrt(square)
    interrupt.reraise()
    return sums.base


@cython.final
cdef class SparseRows:
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] indices
    cdef const double[::1] values

    def __init__(self, matrix):
        self.starts = np.ascontiguousarray(matrix.indptr, np.int64)
        self.indices = np.ascontiguousarray(matrix.indices, np.int32)
        self.values = np.ascontiguousarray(matrix.data, np.float64)

    cdef object squared_lengths(self):
        cdef double[::1] lengths = np.zeros(self.starts.shape[0] - 1)
        cdef Py_ssize_t i, entry
        for i in range(lengths.shape[0]):
            for entry in range(self.starts[i], self.starts[i + 1]):
                lengths[i] += self.values[entry] * self.values[entry]
        return lengths.base

    cdef double squared_distance(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """By subtraction, walking both rows' columns in order."""
        cdef int64_t a = self.starts[i], a_end = self.starts[i + 1]
        cdef int64_t b = self.starts[j], b_end = self.starts[j + 1]
        cdef bint takes_a, takes_b
        cdef double gap, total = 0
        while a < a_end or b < b_end:
            takes_a = b == b_end or (a < a_end and self.indices[a] <= self.indices[b])
            takes_b = a == a_end or (b < b_end and self.indices[b] <= self.indices[a])
            gap = (self.values[a] if takes_a else 0) - (self.values[b] if takes_b else 0)
            total += gap * gap
            a += takes_a
            b += takes_b
        return total
