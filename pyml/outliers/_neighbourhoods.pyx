"""The terms of the local outlier factor (Breunig, Kriegel, Ng and Sander, 2000).

The reach below is the inverse of the paper's local reachability density.
"""

cimport cython
from cython.parallel cimport prange
from libc.stdint cimport int32_t

from pyml._core.parallel cimport count_chunks
from pyml._core.teams cimport team_size

import numpy as np


@cython.final
cdef class Neighbourhoods:
    """The k neighbours of some points, among distinct rows that each stand for `counts` rows.

    If the points `are_members`, point p is row p, and its own copies are its nearest neighbours.
    """

    cdef const int32_t[:, ::1] rows
    cdef const double[:, ::1] distances
    cdef const Py_ssize_t[::1] counts
    cdef Py_ssize_t k, n_points
    cdef bint are_members
    cdef int threads

    def __init__(self, rows, distances, counts, Py_ssize_t k, bint are_members, int threads):
        self.rows, self.distances, self.counts = rows, distances, counts
        self.k, self.n_points, self.are_members = k, len(rows), are_members
        self.threads = min(threads, count_chunks(8.0 * rows.size, 2 * threads))

    def radii(self):
        """radius(p) = the distance of p's k-th neighbour"""
        cdef double[::1] out = np.empty(self.n_points)
        cdef Py_ssize_t p
        for p in prange(self.n_points, nogil=True, num_threads=team_size(self.threads),
                        schedule="static"):
            out[p] = self.radius(p)
        return out.base

    def reaches(self, const double[::1] radii):
        """reach(p) = the mean over p's neighbours o of max(distance(p, o), radius(o))"""
        cdef double[::1] out = np.empty(self.n_points)
        cdef Py_ssize_t p
        for p in prange(self.n_points, nogil=True, num_threads=team_size(self.threads),
                        schedule="static"):
            out[p] = self.reach(p, &radii[0])
        return out.base

    def factors(self, const double[::1] own_reaches, const double[::1] reaches):
        """factor(p) = the mean over p's neighbours o of reach(p) / reach(o)"""
        cdef double[::1] out = np.empty(self.n_points)
        cdef Py_ssize_t p
        for p in prange(self.n_points, nogil=True, num_threads=team_size(self.threads),
                        schedule="static"):
            out[p] = self.factor(p, own_reaches[p], &reaches[0])
        return out.base

    cdef double radius(self, Py_ssize_t p) noexcept nogil:
        """With k copies it would be 0, and each row nearby an infinite outlier: they are skipped.

        If under k other rows exist, those are the odd ones. The radius is then the mean distance
        of k neighbours, with copies to make up the number.
        """
        cdef Py_ssize_t rank, taken, left = (self.k - self.n_copies(p)) or self.k
        cdef double total = 0
        for rank in range(self.rows.shape[1]):
            taken = min(left, self.counts[self.rows[p, rank]])
            if taken == left:
                return self.distances[p, rank]
            total += taken * self.distances[p, rank]
            left -= taken
        return total / self.k

    cdef double reach(self, Py_ssize_t p, const double* radii) noexcept nogil:
        cdef Py_ssize_t rank, taken, left = self.k - self.n_copies(p)
        cdef double total = self.n_copies(p) * radii[p] if self.are_members else 0
        for rank in range(self.rows.shape[1]):
            taken = min(left, self.counts[self.rows[p, rank]])
            total += taken * max(self.distances[p, rank], radii[self.rows[p, rank]])
            left -= taken
        return total / self.k

    cdef double factor(self, Py_ssize_t p, double reach, const double* reaches) noexcept nogil:
        cdef Py_ssize_t rank, taken, left = self.k - self.n_copies(p)
        cdef double total = self.n_copies(p)
        for rank in range(self.rows.shape[1]):
            taken = min(left, self.counts[self.rows[p, rank]])
            total += taken * reach / reaches[self.rows[p, rank]]
            left -= taken
        return total / self.k

    cdef inline Py_ssize_t n_copies(self, Py_ssize_t p) noexcept nogil:
        return min(self.counts[p] - 1, self.k) if self.are_members else 0
