"""Squared distances between the centres themselves, a few rows of that table at a time."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY

from pyml._core.parallel cimport Interrupt, count_chunks, round_up
from pyml._core.simd.dispatch cimport BUNDLE, SQUARED_DIFFERENCE, kernels
from pyml._core.teams cimport team_size

import numpy as np

SMALL_SHARE = 0.05


@cython.final
cdef class CentreGaps:
    """In float32 and at the centres' scale. Rows of the table are `width` apart."""

    def __init__(self, Centres centres, int threads):
        self.centres, self.width = centres, round_up(centres.count, BUNDLE)
        self.threads = threads
        self.rounded = np.empty((centres.count, centres.n_columns), np.float32)
        self.bundles = np.zeros((self.width // BUNDLE, centres.n_columns, BUNDLE), np.float32)
        self.buffers = np.empty((threads, GAP_ROWS + 1, self.width), np.float32)

    cdef void refresh(self) noexcept:
        """Call this after the centres have moved."""
        cdef Centres centres = self.centres
        cdef Py_ssize_t bundle, k, j
        cdef int threads = min(self.threads, count_chunks(2.0 * self.width * centres.n_columns, 64))
        for bundle in prange(self.bundles.shape[0], nogil=True, num_threads=team_size(threads),
                             schedule="static"):
            for k in range(bundle * BUNDLE, min((bundle + 1) * BUNDLE, centres.count)):
                for j in range(centres.n_columns):
                    self.rounded[k, j] = <float>(
                        (centres.exact[k, j] - centres.shift[j]) * centres.scale)
                for j in range(centres.n_columns):
                    self.bundles[bundle, j, k - bundle * BUNDLE] = self.rounded[k, j]

    cdef const float* measure(self, const int32_t* chosen, Py_ssize_t count,
                              int thread) noexcept nogil:
        """The rows of up to GAP_ROWS centres, in this thread's buffer."""
        cdef const float* rows[GAP_ROWS]
        cdef Py_ssize_t i
        for i in range(count):
            rows[i] = &self.rounded[chosen[i], 0]
        kernels.pair_sums(SQUARED_DIFFERENCE, rows, count, &self.bundles[0, 0, 0],
                          self.bundles.shape[0], self.rounded.shape[1],
                          &self.buffers[thread, 0, 0], self.width)
        return &self.buffers[thread, 0, 0]

    def cheapest_merges(self, const double[:, ::1] means, const double[::1] masses):
        """For each cluster, the best other one to take it in, and the inertia that this adds.

        Both have two rows: among all clusters, and among those that it would hardly change. A
        cluster without an heir is its own, at no cost if it is empty and otherwise an infinite one.
        """
        cdef Py_ssize_t first, own, kind, heir, count, n_centres = self.centres.count
        cdef Py_ssize_t[:, ::1] heirs = np.empty((2, n_centres), np.intp)
        cdef double[:, ::1] costs = np.empty((2, n_centres))
        cdef const int32_t* numbers = &self.centres.numbers[0]
        cdef const float* gaps
        cdef double work = n_centres * n_centres * (2 + self.centres.n_columns / 16.0)
        cdef int threads = min(self.threads, count_chunks(work, 64))
        cdef Interrupt interrupt = Interrupt()
        self.refresh()
        for first in prange(0, n_centres, GAP_ROWS, nogil=True, num_threads=team_size(threads),
                            schedule="static"):
            if interrupt.requested():
                continue
            count = min(GAP_ROWS, n_centres - first)
            gaps = self.measure(numbers + first, count, threadid())
            for own in range(first, first + count):
                for kind in range(2):
                    heir = find_heir(gaps + (own - first) * self.width, masses, own,
                                     kind * masses[own] / SMALL_SHARE)
                    heirs[kind, own], costs[kind, own] = heir, ward_cost(means, masses, own, heir)
        interrupt.reraise()
        return heirs.base, costs.base


cdef Py_ssize_t find_heir(const float* gaps, const double[::1] masses, Py_ssize_t own,
                          double too_light) noexcept nogil:
    """The least gap * mass / (own mass + mass), which orders Ward's costs."""
    cdef Py_ssize_t other, best = own
    cdef double least = INFINITY
    for other in range(masses.shape[0] if masses[own] else 0):
        if masses[other] > too_light and other != own:
            if gaps[other] * masses[other] < least * (masses[own] + masses[other]):
                best, least = other, gaps[other] * masses[other] / (masses[own] + masses[other])
    return best


cdef double ward_cost(const double[:, ::1] means, const double[::1] masses, Py_ssize_t own,
                      Py_ssize_t heir) noexcept nogil:
    """Symmetric to the last bit, so that rounding does not choose which of a pair is freed."""
    if heir == own:
        return INFINITY if masses[own] else 0
    # |mean 1 - mean 2|^2 / (1 / mass 1 + 1 / mass 2)
    return kernels.squared_distance(&means[own, 0], &means[heir, 0], means.shape[1]) / (
        1 / masses[own] + 1 / masses[heir])
