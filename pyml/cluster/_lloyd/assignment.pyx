"""The labels of points under moving centres, skipping points whose label holds (Hamerly, 2010).

A point's margin is how much farther its second centre is than its first. A step uses up at most
the move of its own centre plus the largest other move. Each cluster adds those up as its drift, so
a point needs only a deadline: the drift at which its margin is gone.

Rough steps assume less drift, and look only at the closest neighbours of a point's centre. They
keep deadlines of their own, so an exact step puts right whatever they missed.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrt
from libc.string cimport memmove

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.simd.dispatch cimport PANEL_ROWS
from pyml._core.teams cimport team_size
from pyml._distances.centres cimport announce, packs_by_row, threads_for
from pyml.cluster._lloyd.gaps cimport GAP_ROWS
from pyml.cluster._lloyd.neighbourhoods cimport are_worthwhile
from pyml.cluster._lloyd.sorting cimport sort_by_label

import numpy as np

cdef enum:
    ROUGH = 0
    EXACT = 1
    LISTED_ROWS = 8192

# Drifts are compared in float32: a deadline starts from less, and is tested against more.
cdef float ROUND_UP = 1 + 1e-6, ROUND_DOWN = 1 - 3e-6
cdef double LEAST_ROUGH_SHARE = 0.15  # real data seldom vary in more than 50 directions at once
cdef double RUN_WORK = 1 << 19  # multiplications that a thread takes at a time


@cython.final
cdef class Assignment:
    """After an update, `pending` lists the points that it looked at."""

    def __init__(self, Points points, Centres centres, int threads):
        self.points, self.centres, self.memory = points, centres, []
        self.threads = threads_for(points, centres.count, threads)
        self.panels = centres.new_panels(self.memory, self.threads)
        self.labels = np.empty(points.n_rows, np.int32)
        self.deadlines = np.empty((2, points.n_rows), np.float32)
        self.drifts = np.zeros((2, centres.count))
        self.rounded_drifts = np.zeros((2, centres.count), np.float32)
        self.pending = np.empty(points.n_rows + 1, np.intp)
        self.counts = np.empty(points.n_rows // LISTED_ROWS + 1, np.intp)

    cdef int label_all(self, const int32_t[::1] hints) except -1:
        """The first labels: exact, or rough ones from `hints` that name a centre near each."""
        cdef Py_ssize_t row, n_rows = self.points.n_rows
        cdef int threads = min(self.threads, count_chunks(n_rows, 64))
        self.n_pending = n_rows
        for row in prange(n_rows, nogil=True, num_threads=team_size(threads), schedule="static"):
            self.pending[row] = row
        if hints is not None:
            self.labels[:] = hints
        return self.relabel_pending(hints is not None, hints is None)

    cdef void add_moves(self, const double[::1] moves) noexcept:
        cdef Py_ssize_t k, kind, n_centres = moves.shape[0]
        cdef double others, largest = 0, second = 0, squares = 0
        for k in range(n_centres):
            second, largest = max(second, min(largest, moves[k])), max(largest, moves[k])
            squares += moves[k] * moves[k]
        # A move in a random direction changes a distance by 1 / sqrt(columns) of its length.
        cdef double share = max(1 / sqrt(self.points.n_columns), LEAST_ROUGH_SHARE)
        cdef double typical = 2 * sqrt(squares / n_centres)
        for k in range(n_centres):
            others = second if moves[k] == largest else largest
            self.drifts[<int>EXACT, k] += (moves[k] + others) * self.centres.scale
            others = min(others, typical)
            self.drifts[<int>ROUGH, k] += share * (moves[k] + others) * self.centres.scale
            for kind in range(2):
                self.rounded_drifts[kind, k] = <float>(self.drifts[kind, k] * ROUND_UP)

    cdef int update(self, bint exact, bint may_prune) except -1:
        """Relabel the points whose deadline has passed, by neighbourhood if that may prune."""
        self.list_pending(exact)
        return self.relabel_pending(may_prune, exact)

    cdef void list_pending(self, bint exact) noexcept:
        cdef Py_ssize_t start, chunk, n_rows = self.points.n_rows
        cdef Py_ssize_t* pending = &self.pending[0]
        cdef int threads = min(self.threads, count_chunks(4.0 * n_rows, 64))
        for start in prange(0, n_rows, LISTED_ROWS, nogil=True, num_threads=team_size(threads),
                            schedule="static"):
            self.counts[start // LISTED_ROWS] = list_overdue(
                &self.deadlines[exact, 0], &self.rounded_drifts[exact, 0], &self.labels[0], start,
                min(start + LISTED_ROWS, n_rows), pending + start)
        self.n_pending = 0
        for chunk in range((n_rows + LISTED_ROWS - 1) // LISTED_ROWS):
            memmove(pending + self.n_pending, pending + chunk * LISTED_ROWS,
                    self.counts[chunk] * sizeof(Py_ssize_t))
            self.n_pending += self.counts[chunk]

    cdef int relabel_pending(self, bint by_neighbourhood, bint exact) except -1:
        cdef Py_ssize_t start, stop, first, n_centres = self.centres.count, count = self.n_pending
        cdef double work = (n_centres + 16.0) * (self.points.n_columns + 8)
        cdef Py_ssize_t run = PANEL_ROWS * (1 + <Py_ssize_t>(RUN_WORK / work / PANEL_ROWS))
        cdef int threads = min(self.threads, count // run + 1)
        cdef Interrupt interrupt = Interrupt()
        if not (by_neighbourhood and are_worthwhile(self.points, n_centres, count)):
            for start in prange(0, count, run, nogil=True, num_threads=team_size(threads),
                                schedule="dynamic"):
                if not interrupt.requested():
                    self.relabel_run(start, min(start + run, count), False, exact, threadid())
            return interrupt.reraise()
        if self.neighbourhoods is None:
            self.neighbourhoods = Neighbourhoods(self.points, self.centres, self.threads)
            self.by_cluster = np.empty(self.points.n_rows, np.intp)
            self.starts = np.empty(n_centres + 1, np.intp)
        self.neighbourhoods.gaps.refresh()
        sort_by_label(&self.labels[0], &self.pending[0], count, self.starts, &self.by_cluster[0],
                      threads)
        for first in prange(0, n_centres, GAP_ROWS, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            start, stop = self.starts[first], self.starts[min(first + GAP_ROWS, n_centres)]
            if start < stop and not interrupt.stopped:
                self.neighbourhoods.visit(first, self.starts, threadid())
            while start < stop and not interrupt.requested():
                self.relabel_run(start, min(start + 8 * run, stop), True, exact, threadid())
                start = start + 8 * run
        return interrupt.reraise()

    cdef void relabel_run(self, Py_ssize_t start, Py_ssize_t stop, bint by_neighbourhood,
                          bint exact, int thread) noexcept nogil:
        cdef const Py_ssize_t* rows = &self.by_cluster[0] if by_neighbourhood else &self.pending[0]
        cdef Panel* panel = self.panels + thread
        cdef int32_t* labels = &self.labels[0]
        cdef float* exact_deadlines = &self.deadlines[<int>EXACT, 0]
        cdef float* rough_deadlines = &self.deadlines[<int>ROUGH, 0]
        cdef const float* exact_drifts = &self.rounded_drifts[<int>EXACT, 0]
        cdef const float* rough_drifts = &self.rounded_drifts[<int>ROUGH, 0]
        cdef Nearest found
        cdef float[PANEL_ROWS] unmeasured  # a bound below the distance of any centre left out
        cdef Py_ssize_t i, row, label
        # Such a panel costs only as much as it holds, so it need not be filled from other clusters.
        cdef bint one_cluster = by_neighbourhood and packs_by_row(
            self.points, self.neighbourhoods.usual_size(exact))
        for i in range(PANEL_ROWS):
            unmeasured[i] = INFINITY
        while start < stop:
            panel.count = min(PANEL_ROWS, stop - start)
            for i in range(panel.count):
                panel.rows[i] = rows[start + i]
                if one_cluster and labels[rows[start + i]] != labels[rows[start]]:
                    panel.count = i
                    break
            announce(self.points, panel, rows, start + panel.count, self.n_pending)
            if by_neighbourhood:
                self.neighbourhoods.find_nearest(panel, labels, exact, thread, &found, unmeasured)
            else:
                self.centres.find_nearest(self.points, panel, &found)
            for i in range(panel.count):
                row, label = panel.rows[i], max(found.centre[i], 0)
                labels[row] = label
                rough_deadlines[row] = rough_drifts[label] + (found.lower[i] - found.upper[i])
                exact_deadlines[row] = exact_drifts[label] * ROUND_DOWN + (
                    min(found.lower[i], unmeasured[i]) - found.upper[i])
            start += panel.count


cdef Py_ssize_t list_overdue(const float* deadlines, const float* drifts, const int32_t* labels,
                             Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* out) noexcept nogil:
    cdef Py_ssize_t row, count = 0
    for row in range(start, stop):
        out[count] = row
        count += not deadlines[row] > drifts[labels[row]]
    return count
