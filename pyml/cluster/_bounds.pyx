"""The assignment step of k-means, skipping points that cannot have moved (Hamerly, 2010)."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt
from pyml._core.simd.dispatch cimport PANEL_ROWS
from pyml._distances.centres cimport Centres, Nearest, Panel, threads_for
from pyml._distances.points cimport Points

import numpy as np

cdef Py_ssize_t CHUNK = 2048
cdef double WIDEN = 1 + 1e-12


@cython.final
cdef class Bounds:
    """For each point: its label, a bound above its distance, and one below any other centre's."""

    cdef readonly object labels, distances
    cdef Points points
    cdef int32_t[::1] label_view
    cdef double[::1] upper, lower
    cdef list memory
    cdef Panel* panels
    cdef int threads

    def __init__(self, Points points, Centres centres, int threads):
        self.points, self.memory = points, []
        self.threads = threads_for(points, centres.count, threads)
        self.panels = centres.new_panels(self.memory, self.threads)
        self.label_view = self.labels = np.zeros(points.n_rows, np.int32)
        self.upper = self.distances = np.full(points.n_rows, INFINITY)
        self.lower = np.zeros(points.n_rows)

    def update(self, Centres centres, const double[::1] moves):
        """Relabel the points, given how far each centre has moved since the last call."""
        cdef Py_ssize_t k, start, farthest = np.argmax(moves)
        cdef double[::1] others = np.full(centres.count, moves[farthest] * WIDEN)
        cdef Interrupt interrupt = Interrupt()
        others[farthest] = 0
        for k in range(centres.count):
            others[farthest] = max(others[farthest], moves[k] * WIDEN * (k != farthest))
        for start in prange(0, self.points.n_rows, CHUNK, nogil=True, num_threads=self.threads,
                            schedule="dynamic"):
            if not interrupt.requested():
                self.update_chunk(centres, &moves[0], &others[0], start, self.panels + threadid())
        interrupt.reraise()

    cdef void update_chunk(self, Centres centres, const double* moves, const double* others,
                           Py_ssize_t start, Panel* panel) noexcept nogil:
        cdef Py_ssize_t row, count = 0, stop = min(start + CHUNK, self.points.n_rows)
        cdef double* upper = &self.upper[0]
        cdef double* lower = &self.lower[0]
        cdef const int32_t* labels = &self.label_view[0]
        for row in range(start, stop):
            upper[row] = (upper[row] + moves[labels[row]]) * WIDEN
            lower[row] -= others[labels[row]]
            panel.rows[count] = row
            count += not upper[row] < lower[row]
            if count == PANEL_ROWS or (row == stop - 1 and count):
                panel.count, count = count, 0
                self.relabel(centres, panel)

    cdef void relabel(self, Centres centres, Panel* panel) noexcept nogil:
        cdef Nearest found
        cdef Py_ssize_t i, row
        centres.find_nearest(self.points, panel, &found)
        for i in range(panel.count):
            row = panel.rows[i]
            self.label_view[row] = max(found.centre[i], 0)
            self.upper[row], self.lower[row] = found.upper[i], found.lower[i]
