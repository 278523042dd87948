"""Sums over groups of points."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt
from pyml._core.simd.dispatch cimport PANEL_ROWS, kernels
from pyml._distances.centres cimport Centres, Panel, threads_for
from pyml._distances.points cimport Points

import numpy as np

cdef Py_ssize_t CENTRES_AT_ONCE = 96  # their distances to a panel stay in the first-level cache


def move_points(Points points, const double[::1] weights, const int32_t[::1] old,
                const int32_t[::1] new, const double[:, ::1] origins, double[:, ::1] sums,
                double[::1] masses, Py_ssize_t[::1] counts, int threads):
    """Update each group's sum of weight * (point - origin), its weight and its size.

    A point leaves group old[row], unless that is -1, for new[row]. Each group has one thread, which
    meets its points in order. Returns how many points moved.
    """
    cdef Py_ssize_t row, n_moved = 0, n_groups = masses.shape[0]
    cdef int32_t group, first, stop
    cdef int part, side
    cdef double weight
    cdef bint weighted = weights is not None
    threads = min(threads_for(points, 0, threads), n_groups)
    cdef double[:, ::1] scratch = np.empty((threads, points.n_columns + 16))
    for part in prange(threads, nogil=True, num_threads=threads, schedule="static"):
        first, stop = part * n_groups // threads, (part + 1) * n_groups // threads
        for row in range(points.n_rows):
            if old[row] == new[row]:
                continue
            for side in range(2):
                group = new[row] if side else old[row]
                if first <= group < stop:
                    weight = (2 * side - 1) * (weights[row] if weighted else 1)
                    points.add_to(row, weight, &origins[group, 0], &sums[group, 0],
                                  &scratch[part, 0])
                    masses[group] += weight
                    counts[group] += 2 * side - 1
                    n_moved += side
    return n_moved


def summed_distances(Points points, Centres centres, const float[::1] weights, int threads):
    """For each point, the weighted sum of its distances to all centres, to float32 precision."""
    cdef double[::1] sums = np.zeros(points.n_rows + PANEL_ROWS)
    cdef Py_ssize_t start
    cdef list memory = []
    threads = threads_for(points, centres.count, threads)
    cdef Panel* panels = centres.new_panels(memory, threads)
    cdef Interrupt interrupt = Interrupt()
    for start in prange(0, points.n_rows, PANEL_ROWS, nogil=True, num_threads=threads,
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
