"""Squared distances from points to a set of centres.

The tile computes |x|^2 + |c|^2 - 2 x.c in float32, after a shift and a scale that bring the centres
near zero and one. Its error is at most slack * (|x|^2 + distance). Where that could change which
centre is nearest, the candidates are measured again by subtraction in float64.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt

from pyml._core.parallel cimport Interrupt, allocate, count_chunks
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size

import numpy as np

cdef double FLOAT32_EPSILON = 6e-8, FLOAT32_TINY = 1e-30

cdef enum:
    MEDIAN_OF = 15


@cython.final
cdef class Centres:
    """For points that are all `wide`, or none. The first centres fix the shift and the scale."""

    def __init__(self, array, bint is_wide):
        self.exact = self.array = np.array(array, np.float64, order="C")
        self.count, self.n_columns = array.shape
        self.is_wide, self.slack = is_wide, FLOAT32_EPSILON * (24 + 8 * sqrt(self.n_columns))
        self.shift = np.zeros(self.n_columns)
        if is_wide:
            self.by_column = np.zeros((self.n_columns + 8, self.count))  # for `combine_rows`
            self.exact_norms = np.empty(self.count)
        else:
            self.rounded = np.empty((self.count, self.n_columns), np.float32)
            self.norms = np.empty(self.count, np.float32)
        self.choose_frame()
        self.refresh()

    cdef void choose_frame(self) noexcept:
        """From medians, so that one far centre does not cost the others their digits."""
        cdef double[MEDIAN_OF] values
        cdef Py_ssize_t i, j, count = min(self.count, MEDIAN_OF), step = self.count // count
        cdef int exponent
        for j in range(0 if self.is_wide else self.n_columns):
            for i in range(count):
                values[i] = self.exact[i * step, j]
            self.shift[j] = median(values, count)
        for i in range(count):
            values[i] = 0
            for j in range(self.n_columns):
                values[i] = max(values[i], fabs(self.exact[i * step, j] - self.shift[j]))
        frexp(median(values, count), &exponent)
        self.scale = ldexp(1, -max(exponent, -480))

    cdef void refresh(self) noexcept:
        """Call this after changing `exact`."""
        cdef Py_ssize_t k, j
        cdef double norm, value
        for k in range(self.count):
            norm = 0
            if self.is_wide:
                for j in range(self.n_columns):
                    self.by_column[j, k] = value = self.exact[k, j]
                    norm += value * value
                self.exact_norms[k] = norm
                continue
            for j in range(self.n_columns):
                self.rounded[k, j] = <float>((self.exact[k, j] - self.shift[j]) * self.scale)
                norm += <double>self.rounded[k, j] * self.rounded[k, j]
            self.norms[k] = <float>norm

    def nearest(self, Points points, int threads):
        """Each point's nearest centre, the first of equals; -1 for a point that is not finite."""
        cdef int32_t[::1] labels = np.empty(points.n_rows, np.int32)
        cdef Py_ssize_t start, i
        cdef list memory = []
        threads = threads_for(points, self.count, threads)
        cdef Panel* panels = self.new_panels(memory, threads)
        cdef Panel* panel
        cdef Nearest* found = <Nearest*>allocate(memory, threads * sizeof(Nearest))
        cdef Interrupt interrupt = Interrupt()
        for start in prange(0, points.n_rows, PANEL_ROWS, nogil=True,
                            num_threads=team_size(threads), schedule="static"):
            if start % 1024 == 0 and interrupt.requested() or interrupt.stopped:
                continue
            panel = panels + threadid()
            panel.count = min(PANEL_ROWS, points.n_rows - start)
            for i in range(panel.count):
                panel.rows[i] = start + i
            self.find_nearest(points, panel, found + threadid())
            for i in range(panel.count):
                labels[start + i] = found[threadid()].centre[i]
        interrupt.reraise()
        return labels.base

    def distances(self, Points points, const int32_t[::1] labels, int threads):
        """Exact squared distances: to each point's own centre, or without labels to all."""
        cdef bint to_all = labels is None
        cdef double[:, ::1] out = np.empty((points.n_rows, self.count if to_all else 1))
        cdef Py_ssize_t row
        threads = threads_for(points, 8 * out.shape[1], threads)
        cdef double[:, ::1] scratch = np.empty((threads, max(self.n_columns, self.count) + 16))
        cdef Interrupt interrupt = Interrupt()
        for row in prange(points.n_rows, nogil=True, num_threads=team_size(threads),
                          schedule="static"):
            if row % 256 == 0 and interrupt.requested() or interrupt.stopped:
                continue
            self.prepare(points, row, &scratch[threadid(), 0])
            if to_all:
                self.distances_to_all(points, row, &scratch[threadid(), 0], &out[row, 0])
            else:
                out[row, 0] = self.distance(points, row, &scratch[threadid(), 0], labels[row])
        interrupt.reraise()
        return out.base if to_all else out.base[:, 0]

    cdef void distances_to_all(self, Points points, Py_ssize_t row, double* scratch,
                               double* out) noexcept nogil:
        """A wide point subtracts only where the expansion would cancel several digits."""
        cdef Py_ssize_t k
        cdef double norm = 0
        if self.is_wide:
            norm = self.expand_wide(points, row, 0, self.count, scratch)
        for k in range(self.count):
            out[k] = (scratch[k] if self.is_wide and scratch[k] > 0.01 * norm
                      else self.distance(points, row, scratch, k))

    cdef Panel* new_panels(self, list owner, int count) except NULL:
        cdef Panel* panels = <Panel*>allocate(owner, count * sizeof(Panel))
        cdef Py_ssize_t i, width = 0 if self.is_wide else self.n_columns
        for i in range(count):
            panels[i].values = <float*>allocate(owner, 4 * PANEL_ROWS * width)
            panels[i].distances = <float*>allocate(owner, 4 * PANEL_ROWS * self.count)
            panels[i].scratch = <double*>allocate(owner, 8 * max(self.count, width))
        return panels

    cdef void pack(self, Points points, Panel* panel) noexcept nogil:
        cdef Py_ssize_t i, j, source, step, n_columns = self.n_columns
        cdef const double* shift = &self.shift[0]
        cdef const char* rows[PANEL_ROWS]
        if self.is_wide:
            return
        if not points.is_sparse and not points.normalized and 1e-30 < self.scale < 1e30:
            for i in range(PANEL_ROWS):
                source = points.source(panel.rows[min(i, panel.count - 1)])
                rows[i] = (<const char*>&points.singles[source, 0] if points.is_float32
                           else <const char*>&points.doubles[source, 0])
            step = points.singles.strides[1] if points.is_float32 else points.doubles.strides[1]
            kernels.pack_panel(rows, points.is_float32, step, n_columns, shift, self.scale,
                               panel.values)
        else:
            for i in range(panel.count):
                points.load(panel.rows[i], panel.scratch)
                for j in range(n_columns):
                    panel.values[j * PANEL_ROWS + i] = <float>(
                        (panel.scratch[j] - shift[j]) * self.scale)
        kernels.panel_norms(panel.values, n_columns, panel.norms)

    cdef void measure(self, Points points, Panel* panel, Py_ssize_t first,
                      Py_ssize_t count) noexcept nogil:
        """Scaled distances from a packed panel to some centres."""
        cdef Py_ssize_t i, k
        cdef double norm, square = self.scale * self.scale
        if not self.is_wide:
            kernels.panel_distances(panel.values, panel.norms, self.n_columns,
                                    &self.rounded[first, 0], &self.norms[first], count,
                                    panel.distances)
            return
        for i in range(panel.count):
            norm = self.expand_wide(points, panel.rows[i], first, count, panel.scratch)
            panel.norms[i] = <float>(1e-8 * norm * square)  # float64 has that much less error
            for k in range(count):
                panel.distances[k * PANEL_ROWS + i] = <float>(panel.scratch[k] * square)

    cdef double expand_wide(self, Points points, Py_ssize_t row, Py_ssize_t first, Py_ssize_t count,
                            double* out) noexcept nogil:
        """|x|^2 + |c|^2 - 2 x.c in float64, for a wide point and some centres. Returns |x|^2."""
        cdef Py_ssize_t k, source = points.source(row)
        cdef Py_ssize_t start = points.starts[source], stop = points.starts[source + 1]
        cdef double norm = 0, factor = points.factor(source)
        for k in range(start, stop):
            norm += (factor * points.values[k]) ** 2
        kernels.combine_rows(&points.values[start] if start < stop else NULL,
                             &points.indices[start] if start < stop else NULL, stop - start,
                             &self.by_column[0, first], self.count, count, out)
        for k in range(count):
            out[k] = norm + self.exact_norms[first + k] - 2 * factor * out[k]
        return norm

    cdef void find_nearest(self, Points points, Panel* panel, Nearest* found) noexcept nogil:
        """Pack, measure and decide."""
        cdef float[PANEL_ROWS] least, second
        cdef Py_ssize_t i, k
        cdef double high, low, exact, unit = 1 / self.scale
        self.pack(points, panel)
        self.measure(points, panel, 0, self.count)
        kernels.nearest_two(panel.distances, self.count, found.centre, least, second)
        for i in range(panel.count):
            high = least[i] + self.slack * (panel.norms[i] + least[i]) + FLOAT32_TINY
            low = second[i] * (1 - self.slack) - self.slack * panel.norms[i] - FLOAT32_TINY
            if high < low < INFINITY:
                found.upper[i], found.lower[i] = sqrt(high) * unit, sqrt(low) * unit
                continue
            self.prepare(points, panel.rows[i], panel.scratch)
            found.centre[i], found.upper[i], found.lower[i] = -1, INFINITY, 0
            high += self.slack * (panel.norms[i] + 2 * high) + FLOAT32_TINY
            for k in range(self.count):
                if high < panel.distances[k * PANEL_ROWS + i] < INFINITY:
                    continue
                exact = self.distance(points, panel.rows[i], panel.scratch, k)
                if exact < found.upper[i]:
                    found.centre[i], found.upper[i] = k, exact
            found.upper[i] = sqrt(found.upper[i])

    cdef void prepare(self, Points points, Py_ssize_t row, double* scratch) noexcept nogil:
        if not self.is_wide:
            points.load(row, scratch)

    cdef double distance(self, Points points, Py_ssize_t row, const double* prepared,
                         Py_ssize_t centre) noexcept nogil:
        if not self.is_wide:
            return kernels.squared_distance(prepared, &self.exact[centre, 0], self.n_columns)
        cdef Py_ssize_t entry, source = points.source(row)
        cdef double own, stored = 0, covered = 0
        for entry in range(points.starts[source], points.starts[source + 1]):
            own = self.exact[centre, points.indices[entry]]
            stored += (points.factor(source) * points.values[entry] - own) ** 2
            covered += own * own
        own = self.exact_norms[centre] - covered
        return stored + (own if own > 1e-14 * covered else 0)


cdef double median(double* values, Py_ssize_t count) noexcept:
    cdef Py_ssize_t i, j
    for i in range(1, count):
        j = i
        while j and values[j - 1] > values[j]:
            values[j - 1], values[j] = values[j], values[j - 1]
            j -= 1
    return values[count // 2]


cdef int threads_for(Points points, Py_ssize_t n_centres, int threads) noexcept:
    cdef double work = points.n_rows * (16.0 + points.n_columns) * (1 + n_centres / 8.0)
    return min(threads, count_chunks(work, 2 * threads))
