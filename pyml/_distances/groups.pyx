"""Sums over groups of points."""

cimport cython
from cython.parallel cimport prange, threadid

from pyml._core.parallel cimport Interrupt
from pyml._core.simd.dispatch cimport PANEL_ROWS, kernels
from pyml._core.teams cimport team_size
from pyml._distances.centres cimport Centres, Panel, threads_for

import numpy as np

cdef Py_ssize_t CENTRES_AT_ONCE = 96  # their distances to a panel stay in the first-level cache


@cython.final
cdef class GroupMeans:
    """Means that follow points as they change group.

    Each group is summed around an origin near it, so that far groups keep their digits.
    """

    def __init__(self, Points points, weights, origins, int threads):
        self.points, self.weights = points, weights
        self.threads = min(threads_for(points, 0, threads), len(origins))
        self.origins = np.zeros(origins.shape) if points.is_wide else origins.copy()
        self.sums = np.zeros(origins.shape)
        self.counts = self.sizes = np.zeros(len(origins), np.intp)
        self.mass_view = self.masses = np.zeros(len(origins))
        self.labels = np.full(points.n_rows, -1, np.int32)
        self.scratch = np.empty((self.threads, points.n_columns + 16))

    cpdef Py_ssize_t assign(self, const int32_t[::1] labels) noexcept:
        """Take on new labels, and return how many changed.

        Each group has one thread, which meets its points in order.
        """
        cdef Py_ssize_t row, n_moved = 0, n_groups = self.counts.shape[0]
        cdef int32_t group, first, stop
        cdef int part, side
        cdef double weight
        cdef bint weighted = self.weights is not None
        cdef const int32_t* old = &self.labels[0]
        for part in prange(self.threads, nogil=True, num_threads=team_size(self.threads),
                           schedule="static"):
            first, stop = part * n_groups // self.threads, (part + 1) * n_groups // self.threads
            for row in range(labels.shape[0]):
                if old[row] == labels[row]:
                    continue
                for side in range(2):
                    group = labels[row] if side else old[row]
                    if first <= group < stop:
                        weight = (2 * side - 1) * (self.weights[row] if weighted else 1)
                        self.points.add_to(row, weight, &self.origins[group, 0],
                                           &self.sums[group, 0], &self.scratch[part, 0])
                        self.mass_view[group] += weight
                        self.counts[group] += 2 * side - 1
                        n_moved += side
        self.labels[:] = labels
        return n_moved

    def means(self):
        """An empty group's mean is its origin."""
        cdef double[:, ::1] out = np.array(self.origins)
        cdef Py_ssize_t group
        for group in range(out.shape[0]):
            self.write_mean(group, &out[group, 0])
        return out.base

    cdef bint write_mean(self, Py_ssize_t group, double* out) noexcept:
        """Returns False, and writes nothing, for an empty group."""
        cdef Py_ssize_t j
        cdef double mass = self.mass_view[group]
        if not (self.counts[group] and mass > 0):
            return False
        for j in range(self.sums.shape[1]):
            out[j] = self.origins[group, j] + self.sums[group, j] / mass
        return True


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
    centres.pack(points, panel)
    while first < centres.count:
        count = min(CENTRES_AT_ONCE, centres.count - first)
        centres.measure(points, panel, first, count)
        for i in range(PANEL_ROWS):
            noise[i] = <float>centres.slack / 4 * panel.norms[i]
        kernels.add_roots(panel.distances, count, weights + first, noise, sums)
        first += count
