"""One step of k-means, skipping points that cannot have moved (Hamerly, 2010)."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt
from pyml._core.simd.dispatch cimport PANEL_ROWS
from pyml._core.teams cimport team_size
from pyml._distances.centres cimport Centres, Nearest, Panel, threads_for
from pyml._distances.groups cimport GroupMeans
from pyml._distances.points cimport Points

import numpy as np

cdef Py_ssize_t CHUNK = 2048
cdef double WIDEN = 1 + 1e-12


@cython.final
cdef class Assignment:
    """For each point: its label, a bound above its distance, and one below any other centre's."""

    cdef readonly object labels, distances
    cdef readonly Centres centres
    cdef Points points
    cdef int32_t[::1] label_view
    cdef double[::1] upper, lower, moves, others, mean
    cdef list memory
    cdef Panel* panels
    cdef int threads

    def __init__(self, Points points, start, int threads):
        self.points, self.centres, self.memory = points, Centres(start, points.is_wide), []
        self.threads = threads_for(points, len(start), threads)
        self.panels = self.centres.new_panels(self.memory, self.threads)
        self.label_view = self.labels = np.zeros(points.n_rows, np.int32)
        self.upper = self.distances = np.full(points.n_rows, INFINITY)
        self.lower, self.mean = np.zeros(points.n_rows), np.empty(points.n_columns)
        self.moves, self.others = np.zeros(len(start)), np.empty(len(start))
        self.update()

    def step(self, GroupMeans groups):
        """Move the centres to their groups' means, and relabel the points.

        Returns how far the move alone lowered the inertia, how many labels changed, and how many
        groups were empty before the move.
        """
        cdef Py_ssize_t k, j, n_empty = 0, n_columns = self.points.n_columns
        cdef double* mean = &self.mean[0]
        cdef double square, length = 1, gain = 0
        for k in range(self.centres.count):
            self.moves[k] = 0
            if not groups.write_mean(k, mean):
                n_empty += 1
                continue
            if self.points.normalized:
                length = 0
                for j in range(n_columns):
                    length += mean[j] * mean[j]
                length = sqrt(length)
            if length > 0:  # a mean with no direction leaves its centre where it is
                square = 0
                for j in range(n_columns):
                    square += (mean[j] / length - self.centres.exact[k, j]) ** 2
                    self.centres.exact[k, j] = mean[j] / length
                self.moves[k] = sqrt(square)
                gain += groups.mass_view[k] * square
        self.centres.refresh()
        self.update()
        return gain, groups.assign(self.label_view), n_empty

    cdef int update(self) except -1:
        """Relabel the points, given how far each centre has moved."""
        cdef Py_ssize_t k, start
        cdef double largest = 0, second = 0
        cdef Interrupt interrupt = Interrupt()
        for k in range(self.centres.count):
            second, largest = max(second, min(largest, self.moves[k])), max(largest, self.moves[k])
        for k in range(self.centres.count):
            self.others[k] = WIDEN * (second if self.moves[k] == largest else largest)
        for start in prange(0, self.points.n_rows, CHUNK, nogil=True,
                            num_threads=team_size(self.threads), schedule="dynamic"):
            if not interrupt.requested():
                self.update_chunk(self.centres, &self.moves[0], &self.others[0], start,
                                  self.panels + threadid())
        return interrupt.reraise()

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
