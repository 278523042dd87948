"""Greedy k-means++ (Arthur and Vassilvitskii, 2007)."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, log

from pyml._core.parallel cimport allocate
from pyml._core.simd.dispatch cimport PANEL_ROWS
from pyml._core.teams cimport team_size
from pyml._distances.centres cimport Centres, Panel, threads_for
from pyml._distances.points cimport Points

import numpy as np


def seed_centres(Points points, const double[::1] weights, Py_ssize_t n_centres, rng, int threads):
    """Rows to start from. Each is the best of a few drawn in proportion to weighted distance."""
    cdef Py_ssize_t n_trials = 2 + int(log(n_centres))
    cdef Seeder seeder = Seeder(points, weights, n_trials, threads)
    cdef double[:, ::1] shares = rng.random((n_centres, n_trials))
    cdef Py_ssize_t[::1] chosen = np.empty(n_centres, np.intp)
    cdef Py_ssize_t k
    shares[0, :] = shares[0, 0]  # the first centre is a plain draw
    for k in range(n_centres):
        PyErr_CheckSignals()
        seeder.draw(&shares[k, 0])
        chosen[k] = seeder.add_best()
    return chosen.base


@cython.final
cdef class Seeder:
    """Packs the points once, and keeps each one's squared distance to its nearest centre."""

    cdef Points points
    cdef Centres candidates
    cdef const double[::1] weights
    cdef double[::1] closest, running
    cdef Py_ssize_t[64] drawn
    cdef double[:, ::1] trials, costs
    cdef list memory
    cdef Panel* packed
    cdef Panel* buffers
    cdef Py_ssize_t n_panels
    cdef int threads

    def __init__(self, Points points, weights, Py_ssize_t n_trials, int threads):
        cdef Py_ssize_t index, i
        self.points, self.weights, self.memory = points, weights, []
        self.threads = threads_for(points, n_trials, threads)
        spread_out = points.dense([i * points.n_rows // n_trials for i in range(n_trials)])
        self.candidates = Centres(spread_out, points.is_wide)
        cdef Py_ssize_t size = PANEL_ROWS * self.candidates.stride
        self.n_panels = (points.n_rows + PANEL_ROWS - 1) // PANEL_ROWS
        self.closest, self.running = np.full(points.n_rows, INFINITY), np.empty(points.n_rows)
        self.trials = np.empty((n_trials, points.n_rows))
        self.costs = np.zeros((self.n_panels, n_trials))
        self.buffers = self.candidates.new_panels(self.memory, self.threads)
        self.packed = <Panel*>allocate(self.memory, self.n_panels * sizeof(Panel))
        cdef float* values = <float*>allocate(self.memory, 4 * self.n_panels * size)
        cdef Panel* panel
        for index in prange(self.n_panels, nogil=True, num_threads=team_size(self.threads),
                            schedule="static"):
            panel = self.packed + index
            panel.count = min(PANEL_ROWS, points.n_rows - index * PANEL_ROWS)
            panel.values, panel.scratch = values + index * size, self.buffers[threadid()].scratch
            for i in range(panel.count):
                panel.rows[i] = index * PANEL_ROWS + i
            self.candidates.pack(points, panel, n_trials)

    cdef void draw(self, const double* shares) noexcept:
        """Load the candidates. Weight alone counts at first, and once every point is a centre."""
        cdef Py_ssize_t i, k, low, high, n_rows = self.closest.shape[0]
        cdef double total = 0
        for i in range(n_rows):
            total += self.weights[i] * self.closest[i]
            self.running[i] = total
        if not 0 < total < INFINITY:
            total = 0
            for i in range(n_rows):
                total += self.weights[i]
                self.running[i] = total
        for k in range(self.candidates.count):
            low, high = 0, n_rows - 1
            while low < high:
                i = (low + high) // 2
                low, high = (low, i) if self.running[i] > shares[k] * total else (i + 1, high)
            self.drawn[k] = low
            self.points.load(low, &self.candidates.exact[k, 0])
        self.candidates.refresh()

    cdef Py_ssize_t add_best(self) noexcept:
        cdef Py_ssize_t index, k, best = 0
        for index in prange(self.n_panels, nogil=True, num_threads=team_size(self.threads),
                            schedule="static"):
            self.try_on_panel(self.candidates, index, self.buffers + threadid())
        for k in range(self.candidates.count):
            for index in range(1, self.n_panels):
                self.costs[0, k] += self.costs[index, k]
            if self.costs[0, k] < self.costs[0, best]:
                best = k
        self.closest[:] = self.trials[best]
        return self.drawn[best]

    cdef void try_on_panel(self, Centres candidates, Py_ssize_t index,
                           Panel* buffers) noexcept nogil:
        cdef Panel* panel = self.packed + index
        cdef Py_ssize_t i, k, row
        cdef double distance, cost, unit = 1 / (candidates.scale * candidates.scale)
        cdef double slack = candidates.slack
        panel.distances, panel.scratch = buffers.distances, buffers.scratch
        candidates.measure(self.points, panel, 0, candidates.count)
        for k in range(candidates.count):
            cost = 0
            for i in range(panel.count):
                row, distance = panel.rows[i], panel.distances[k * PANEL_ROWS + i]
                if 2 * self.closest[row] < (distance - slack * panel.norms[i]) * unit < INFINITY:
                    distance = INFINITY  # far beyond the row's centre, whatever the rounding
                elif 100 * slack * panel.norms[i] + 1e-25 < distance < INFINITY:
                    distance *= unit
                else:
                    distance = candidates.distance(self.points, row, panel.scratch, k)
                self.trials[k, row] = distance = min(distance, self.closest[row])
                cost += self.weights[row] * distance
            self.costs[index, k] = cost
