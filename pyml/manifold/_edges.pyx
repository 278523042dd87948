"""The symmetric graph of a map. Each edge is listed at both ends, so a point has one writer."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport logf

from pyml._core.parallel cimport count_chunks
from pyml._core.simd.dispatch cimport BUNDLE, kernels
from pyml._core.teams cimport team_size

import numpy as np

from pyml.manifold._adjacency import Adjacency


@cython.final
cdef class Edges:
    """The two directions' weights a and b become of_sum * (a + b) + of_product * a * b.

    A point with too few neighbours lists itself in their place, with weight 0.
    """

    def __init__(self, const int32_t[:, ::1] neighbours, const float[:, ::1] weights, float of_sum,
                 float of_product, int threads):
        cdef Py_ssize_t point, j, slot, n = weights.shape[0], k = weights.shape[1]
        cdef int32_t other
        cdef float own, back
        cdef unsigned char[:, ::1] is_mutual = np.empty((n, k), np.uint8)
        threads = min(threads, count_chunks(20.0 * n * k, 2 * threads))
        for point in prange(n, nogil=True, num_threads=team_size(threads), schedule="static"):
            for j in range(k):
                is_mutual[point, j] = rank_of(point, &neighbours[neighbours[point, j], 0], k) >= 0
        cdef Py_ssize_t[::1] ends = np.full(n, k)
        for point in range(n):
            for j in range(k):
                ends[neighbours[point, j]] += not is_mutual[point, j]
        self.n_points, self.starts = n, np.append(0, np.cumsum(ends))
        # Kernels read whole vectors, also past the last edge.
        self.others = np.zeros(self.starts[n] + BUNDLE, np.int32)
        self.weights = np.zeros(self.starts[n] + BUNDLE, np.float32)
        for point in prange(n, nogil=True, num_threads=team_size(threads), schedule="static"):
            ends[point] = self.starts[point] + k
            for j in range(k):
                other, own, back = neighbours[point, j], weights[point, j], 0
                if is_mutual[point, j]:
                    back = weights[other, rank_of(point, &neighbours[other, 0], k)]
                slot = self.starts[point] + j
                self.others[slot] = other
                self.weights[slot] = of_sum * (own + back) + of_product * own * back
        for point in range(n):
            for j in range(k):
                if not is_mutual[point, j]:
                    slot = ends[neighbours[point, j]]
                    self.others[slot], self.weights[slot] = point, of_sum * weights[point, j]
                    ends[neighbours[point, j]] = slot + 1
        end = self.starts[n]
        self.graph = Adjacency(self.starts.base, self.others.base[:end], self.weights.base[:end])

    def log_ratios(self, const float[:, ::1] positions, int threads):
        """The sum over edges of weight * log(weight * (1 + squared length))."""
        cdef double[::1] sums = np.zeros(self.n_points)
        cdef Py_ssize_t point, edge, j
        cdef float square, weight
        for point in prange(self.n_points, nogil=True, num_threads=team_size(threads),
                            schedule="static"):
            for edge in range(self.starts[point], self.starts[point + 1]):
                square, weight = 0, self.weights[edge]
                for j in range(positions.shape[1]):
                    square = square + (positions[point, j] - positions[self.others[edge], j]) ** 2
                if weight > 0:
                    sums[point] += weight * logf(weight * (1 + square))
        return float(np.sum(sums))

    cdef void pull(self, Law law, const Curve* curve, const float* positions, Py_ssize_t width,
                   Py_ssize_t point, float factor, float* force) noexcept nogil:
        cdef Py_ssize_t first = self.starts[point]
        kernels.add_forces(law, width, curve, positions + point * width, positions,
                           &self.others[first], &self.weights[first],
                           self.starts[point + 1] - first, factor, force)


cdef inline int32_t rank_of(int32_t point, const int32_t* row, int32_t k) noexcept nogil:
    """Its position in the row, or -1. Without an early exit the loop vectorises."""
    cdef int32_t j, found = 0
    for j in range(k):
        found = max(found, (j + 1) & -<int32_t>(row[j] == point))
    return found - 1
