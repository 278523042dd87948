"""Eigenpairs of a symmetric matrix through its tridiagonal form, each pair found on its own.

So only the wanted ones cost time, and threads can share them. See Parlett and Dhillon, "Fernando's
solution to Wilkinson's problem: an application of double factorization", 1997.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs, sqrt
from scipy.linalg.cython_lapack cimport dlarfb, dlarft, dsytrd

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size

import numpy as np

cdef enum:
    GROUP = 32  # eigenpairs in a task, and reflections that are applied as one

cdef double TINY = 1e-100  # stands in for a zero that would be divided by


@cython.final
cdef class Tridiagonal:
    """matrix = norm * Q T Q', for the matrix's upper triangle. T has a norm under one."""

    cdef readonly double norm
    cdef int size
    cdef double[:, ::1] reflections
    cdef double[::1] diagonal, beside, squares, scalars  # beside[i] joins rows i - 1 and i

    def __init__(self, matrix):
        cdef int i, size = len(matrix), n_work = GROUP * size, status
        cdef double[::1] work = np.empty(n_work)
        self.size, self.reflections = size, np.array(matrix, order="C")
        self.diagonal, self.beside, self.squares, self.scalars = np.zeros((4, size + 1))
        with nogil:
            dsytrd("L", &size, &self.reflections[0, 0], &size, &self.diagonal[0], &self.beside[1],
                   &self.scalars[0], &work[0], &n_work, &status)
        for i in range(size):  # Gershgorin's bound
            self.norm = max(self.norm, 1.01 * (fabs(self.beside[i]) + fabs(self.diagonal[i])
                                               + fabs(self.beside[i + 1])))
        for i in range(size if self.norm else 0):
            self.diagonal[i] /= self.norm
            self.beside[i] /= self.norm
            self.squares[i] = max(self.beside[i] * self.beside[i], TINY * TINY) if i else 0

    def eigenvalues(self, Py_ssize_t count, int threads):
        """The largest, falling. Each errs by a few roundings of `norm`."""
        cdef double[::1] values = np.empty(count)
        cdef Py_ssize_t first
        threads = min(threads, count_chunks(32.0 * self.size * count, 2 * threads))
        for first in prange(0, count, GROUP, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            kernels.bisect_eigenvalues(&self.diagonal[0], &self.squares[0], self.size, first,
                                       min(GROUP, count - first), &values[first])
        return values.base * self.norm

    def eigenvectors(self, const double[::1] values, int threads):
        """As unit rows. Two overlap by a few roundings of `norm` over their values' gap."""
        cdef int first, k, count = values.shape[0], size = self.size
        cdef int n_blocks = (size - 1 + GROUP - 1) // GROUP
        threads = min(threads, count_chunks(size * (64 + size / 8.0) * count, 2 * threads))
        cdef double[:, ::1] vectors = np.empty((count, size))
        cdef double[:, ::1] triangles = np.zeros((n_blocks, GROUP * GROUP))
        cdef double[:, ::1] scratch = np.empty((threads, max(2 * size, GROUP * GROUP) + 8))
        cdef Interrupt interrupt = Interrupt()
        for k in prange(n_blocks, nogil=True, num_threads=team_size(threads), schedule="dynamic"):
            self.join_reflections(k * GROUP, &triangles[k, 0])
        for first in prange(0, count, GROUP, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            if interrupt.requested():
                continue
            for k in range(first, min(first + GROUP, count)):
                self.solve(values[k] / self.norm, &vectors[k, 0], &scratch[threadid(), 0])
            for k in range(n_blocks - 1, -1, -1):
                self.reflect(k * GROUP, &triangles[k, 0], &vectors[first, 0],
                             min(GROUP, count - first), &scratch[threadid(), 0])
        interrupt.reraise()
        return vectors.base

    cdef void solve(self, double value, double* vector, double* down) noexcept nogil:
        """Solve (T - value I) z = gamma e_r with z_r = 1, at the row r where gamma is least."""
        cdef int i, j, twist = 0, last = self.size - 1
        cdef double* up = down + self.size
        cdef double gamma, least = INFINITY, total = 0, falling = 1, rising = 1
        # The pivots of elimination from the top, and from the bottom.
        for i in range(self.size):
            j = last - i
            falling = self.diagonal[i] - value - self.squares[i] / falling
            rising = self.diagonal[j] - value - self.squares[j + 1] / rising
            down[i] = falling = TINY if fabs(falling) < TINY else falling
            up[j] = rising = TINY if fabs(rising) < TINY else rising
        for i in range(self.size):
            gamma = fabs(down[i] + up[i] - (self.diagonal[i] - value))
            if gamma < least:
                least, twist = gamma, i
        vector[twist] = 1
        for i in range(twist - 1, -1, -1):
            vector[i] = vector[i + 1] * (-self.beside[i + 1] / down[i])
        for i in range(twist + 1, self.size):
            vector[i] = vector[i - 1] * (-self.beside[i] / up[i])
        for i in range(self.size):
            total += vector[i] * vector[i]
        total = 1 / sqrt(total)
        for i in range(self.size):
            vector[i] *= total

    cdef void join_reflections(self, int first, double* triangle) noexcept nogil:
        """The S for which GROUP reflections from `first` are together I - V S V'."""
        cdef int length = self.size - 1 - first, count = min(GROUP, length), stride = GROUP
        dlarft("F", "C", &length, &count, &self.reflections[first, first + 1], &self.size,
               &self.scalars[first], triangle, &stride)

    cdef void reflect(self, int first, double* triangle, double* vectors, int n_vectors,
                      double* work) noexcept nogil:
        cdef int length = self.size - 1 - first, count = min(GROUP, length), stride = GROUP
        dlarfb("L", "N", "F", "C", &length, &n_vectors, &count, &self.reflections[first, first + 1],
               &self.size, triangle, &stride, vectors + first + 1, &self.size, work, &stride)
