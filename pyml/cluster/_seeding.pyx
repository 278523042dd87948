"""Greedy k-means++ (Arthur and Vassilvitskii, 2007)."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, log

from pyml._core.parallel cimport allocate
from pyml._core.simd.dispatch cimport PANEL_ROWS
from pyml._distances.centres cimport Centres, Panel, threads_for
from pyml._distances.points cimport Points

import numpy as np


def seed_centres(Points points, const double[::1] weights, Py_ssize_t n_centres, rng, int threads):
    """Rows to start from. Each is the best of a few drawn in proportion to weighted distance."""
    cdef Py_ssize_t n_trials = 2 + int(log(n_centres))
    cdef Seeder seeder = Seeder(points, weights, n_trials, threads)
    chosen = [seeder.add_best(seeder.draw(rng.random(1)))]
    while len(chosen) < n_centres:
        PyErr_CheckSignals()
        chosen.append(seeder.add_best(seeder.draw(rng.random(n_trials))))
    return np.array(chosen)


@cython.final
cdef class Seeder:
    """Packs the points once, and keeps each one's squared distance to its nearest centre."""

    cdef Points points
    cdef Centres frame
    cdef const double[::1] weights
    cdef double[::1] closest
    cdef double[:, ::1] trials, costs
    cdef list memory
    cdef Panel* packed
    cdef Panel* buffers
    cdef Py_ssize_t n_panels
    cdef int threads

    def __init__(self, Points points, weights, Py_ssize_t n_trials, int threads):
        cdef Py_ssize_t index, i, size = PANEL_ROWS * points.n_columns * (not points.is_wide)
        self.points, self.weights, self.memory = points, weights, []
        self.threads = threads_for(points, n_trials, threads)
        self.frame = Centres(points.dense(np.arange(n_trials) * points.n_rows // n_trials),
                             points.is_wide)
        self.n_panels = (points.n_rows + PANEL_ROWS - 1) // PANEL_ROWS
        self.closest = np.full(points.n_rows, INFINITY)
        self.trials = np.empty((n_trials, points.n_rows))
        self.costs = np.zeros((self.n_panels, n_trials))
        self.buffers = self.frame.new_panels(self.memory, self.threads)
        self.packed = <Panel*>allocate(self.memory, self.n_panels * sizeof(Panel))
        cdef float* values = <float*>allocate(self.memory, 4 * self.n_panels * size)
        cdef Panel* panel
        for index in prange(self.n_panels, nogil=True, num_threads=self.threads, schedule="static"):
            panel = self.packed + index
            panel.count = min(PANEL_ROWS, points.n_rows - index * PANEL_ROWS)
            panel.values, panel.scratch = values + index * size, self.buffers[threadid()].scratch
            for i in range(panel.count):
                panel.rows[i] = index * PANEL_ROWS + i
            self.frame.pack(points, panel)

    cdef object draw(self, shares):
        """By weight alone for the first centre, and once every point lies on a centre."""
        cdef Py_ssize_t i
        cdef double[::1] running = np.empty(self.closest.shape[0])
        cdef double total = 0
        for i in range(running.shape[0]):
            total += self.weights[i] * self.closest[i]
            running[i] = total
        cumulative = running.base if 0 < total < INFINITY else np.cumsum(self.weights)
        last = running.shape[0] - 1
        return np.minimum(cumulative.searchsorted(shares * cumulative[last], "right"), last)

    cdef Py_ssize_t add_best(self, rows) except -1:
        cdef Centres candidates = Centres(self.points.dense(rows), self.points.is_wide, self.frame)
        cdef Py_ssize_t index, best
        for index in prange(self.n_panels, nogil=True, num_threads=self.threads, schedule="static"):
            self.try_on_panel(candidates, index, self.buffers + threadid())
        best = np.add.reduce(self.costs.base)[:candidates.count].argmin()
        self.closest[:] = self.trials[best]
        return rows[best]

    cdef void try_on_panel(self, Centres candidates, Py_ssize_t index,
                           Panel* buffers) noexcept nogil:
        cdef Panel* panel = self.packed + index
        cdef Py_ssize_t i, k, row
        cdef double distance, cost, unit = 1 / (candidates.scale * candidates.scale)
        panel.distances, panel.scratch = buffers.distances, buffers.scratch
        candidates.measure(self.points, panel, 0, candidates.count)
        for k in range(candidates.count):
            cost = 0
            for i in range(panel.count):
                row, distance = panel.rows[i], panel.distances[k * PANEL_ROWS + i]
                if 100 * candidates.slack * panel.norms[i] + 1e-25 < distance < INFINITY:
                    distance *= unit
                else:
                    candidates.prepare(self.points, row, panel.scratch)
                    distance = candidates.distance(self.points, row, panel.scratch, k)
                self.trials[k, row] = distance = min(distance, self.closest[row])
                cost += self.weights[row] * distance
            self.costs[index, k] = cost
