"""Sums over groups of points."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport fabs
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from pyml._core.parallel cimport Interrupt, aligned_zeros, count_chunks, data_or_null, round_up
from pyml._core.simd.dispatch cimport PANEL_ROWS, kernels
from pyml._core.teams cimport team_size
from pyml._distances.centres cimport Centres, Panel, threads_for

import numpy as np

cdef Py_ssize_t CENTRES_AT_ONCE = 96  # their distances to a panel stay in the first-level cache
cdef Py_ssize_t LISTED_ROWS = 1 << 16  # between two looks for Ctrl-C


@cython.final
cdef class GroupMeans:
    """Means that follow points as they change group.

    Each group is summed around an origin near it, so that far groups keep their digits. Its totals
    come after its sums, in cache lines that no other group's thread writes to.
    """

    def __init__(self, Points points, weights, origins, int threads):
        cdef Py_ssize_t width = round_up(points.n_columns + sizeof(Totals) // 8, 8)
        self.points, self.weight_view, self.weights = points, weights, data_or_null(weights)
        self.threads = min(threads_for(points, 0, threads), len(origins))
        self.origins, self.sums = np.zeros(origins.shape), aligned_zeros((len(origins), width))
        self.labels = np.empty(points.n_rows, np.int32)
        self.scratch = np.empty((self.threads, points.n_columns + 16))
        self.clear(np.ascontiguousarray(origins))

    cdef void clear(self, const double[:, ::1] origins) noexcept:
        """Empty all groups."""
        if not self.points.is_wide:
            self.origins[:] = origins
        self.sums[:], self.labels[:] = 0, -1

    cdef Totals* totals(self, Py_ssize_t group) noexcept nogil:
        return <Totals*>&self.sums[group, self.points.n_columns]

    @property
    def masses(self):
        return self.sums.base[:, self.points.n_columns].copy()

    def assign(self, const int32_t[::1] labels):
        """Take on new labels, and return how many changed."""
        return self.follow(&labels[0], NULL, labels.shape[0])

    cdef Py_ssize_t follow(self, const int32_t* labels, const Py_ssize_t* rows,
                           Py_ssize_t count) except -1:
        """The same, where only the listed rows, or else the first ones, can have changed.

        Each group has one thread, which meets its points in order.
        """
        cdef Py_ssize_t i, row, stop, start = 0, n_moved = 0
        cdef int part, n_parts
        cdef int32_t* own = &self.labels[0]
        while start < count:
            PyErr_CheckSignals()
            stop = min(start + LISTED_ROWS, count)
            n_parts = count_chunks(4.0 * (stop - start) * self.sums.shape[1], 64)
            n_parts = team_size(min(self.threads, n_parts))
            for part in prange(n_parts, nogil=True, num_threads=n_parts, schedule="static"):
                n_moved += self.follow_groups(labels, rows, start, stop, part, n_parts)
            if rows == NULL:
                memcpy(own + start, labels + start, (stop - start) * sizeof(int32_t))
            else:
                for i in range(start, stop):
                    row = rows[i]
                    own[row] = labels[row]
            start = stop
        return n_moved

    cdef Py_ssize_t follow_groups(self, const int32_t* labels, const Py_ssize_t* rows,
                                  Py_ssize_t start, Py_ssize_t stop, int part,
                                  int n_parts) noexcept nogil:
        """Update one share of the groups, and count the points that join it."""
        cdef Py_ssize_t[2 * PANEL_ROWS + 1] events  # 2 * row, plus 1 if it joins and not leaves
        cdef Py_ssize_t i, row, n_events, n_joined = 0, n_groups = self.sums.shape[0]
        cdef uint32_t first = part * n_groups // n_parts
        cdef uint32_t n_own = (part + 1) * n_groups // n_parts - first
        cdef const int32_t* old = &self.labels[0]
        cdef const double* weights = self.weights
        cdef Py_ssize_t group, sign
        cdef bint has_moved
        cdef double weight, square
        cdef Totals* totals
        while start < stop:
            n_events = 0
            for i in range(start, min(start + PANEL_ROWS, stop)):  # without branches
                row = i if rows == NULL else rows[i]
                has_moved = old[row] != labels[row]
                events[n_events] = 2 * row
                n_events += has_moved & (<uint32_t>old[row] - first < n_own)
                events[n_events] = 2 * row + 1
                n_events += has_moved & (<uint32_t>labels[row] - first < n_own)
            for i in range(n_events):
                row, sign = events[i] >> 1, 2 * (events[i] & 1) - 1
                group = labels[row] if sign > 0 else old[row]
                weight = sign * (1 if weights == NULL else weights[row])
                square = weight * self.points.add_to(row, weight, &self.origins[group, 0],
                                                     &self.sums[group, 0], &self.scratch[part, 0])
                totals = self.totals(group)
                totals.mass += weight
                totals.squares += square
                totals.turnover += fabs(square)
                totals.size += sign
                n_joined += sign > 0
            start += PANEL_ROWS
        return n_joined

    def means(self):
        """An empty group's mean is its origin."""
        cdef double[:, ::1] out = np.array(self.origins)
        cdef Py_ssize_t group
        for group in range(out.shape[0]):
            self.write_mean(group, &out[group, 0])
        return out.base

    def inertia(self):
        """The weighted sum of squared distances to the means."""
        cdef Py_ssize_t group
        cdef double total = 0
        for group in range(self.sums.shape[0]):
            if self.write_mean(group, &self.scratch[0, 0]):
                total += self.scatter(group, &self.scratch[0, 0])
        return total

    cdef bint write_mean(self, Py_ssize_t group, double* out) noexcept nogil:
        """Returns False, and writes nothing, for an empty group."""
        cdef Py_ssize_t j
        cdef double mass = self.totals(group).mass
        cdef const double* origin = &self.origins[group, 0]
        cdef const double* sums = &self.sums[group, 0]
        if not (self.totals(group).size and mass > 0):
            return False
        for j in range(self.points.n_columns):
            out[j] = origin[j] + sums[j] / mass
        return True

    cdef double scatter(self, Py_ssize_t group, const double* mean) noexcept nogil:
        # sum w |x - mean|^2 = sum w |x - origin|^2 - mass |mean - origin|^2
        cdef Totals* totals = self.totals(group)
        return max(totals.squares - totals.mass * kernels.squared_distance(
            mean, &self.origins[group, 0], self.points.n_columns), 0)


def summed_distances(Points points, Centres centres, const float[::1] weights, int threads):
    """For each point, the weighted sum of its distances to all centres, to float32 precision."""
    cdef double[::1] sums = np.zeros(points.n_rows + PANEL_ROWS)
    cdef Py_ssize_t start
    cdef list memory = []
    threads = threads_for(points, centres.count, threads)
    cdef Panel* panels = centres.new_panels(memory, threads)
    cdef Interrupt interrupt = Interrupt()
    for start in prange(0, points.n_rows, PANEL_ROWS, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        if not interrupt.requested():
            sum_panel(points, start, centres, &weights[0], panels + threadid(), &sums[start])
    interrupt.reraise()
    return sums.base[:points.n_rows] / centres.scale


cdef void sum_panel(Points points, Py_ssize_t start, Centres centres, const float* weights,
                    Panel* panel, double* sums) noexcept nogil:
    cdef float[PANEL_ROWS] noise
    cdef Py_ssize_t i, count, first = 0
    panel.count = min(PANEL_ROWS, points.n_rows - start)
    for i in range(panel.count):
        panel.rows[i] = start + i
    centres.pack(points, panel, centres.count)
    while first < centres.count:
        count = min(CENTRES_AT_ONCE, centres.count - first)
        centres.measure(points, panel, first, count)
        for i in range(PANEL_ROWS):
            noise[i] = <float>centres.slack / 4 * panel.norms[i]
        kernels.add_roots(panel.distances, count, weights + first, noise, sums)
        first += count
