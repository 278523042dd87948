"""Squared distances from points to a set of centres.

The tile computes |x|^2 + |c|^2 - 2 x.c in float32, after a shift and a scale that bring the centres
near zero and one. Its error is at most slack * (|x|^2 + distance). Where that could change which
centre is nearest, the candidates are measured again by subtraction in float64.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, frexp, ldexp, sqrt
from libc.stdint cimport uint32_t

from pyml._core.parallel cimport Interrupt, aligned_zeros, allocate, count_chunks, round_up
from pyml._core.simd.dispatch cimport BUNDLE, kernels
from pyml._core.teams cimport team_size

import numpy as np

cdef double FLOAT32_EPSILON = 6e-8

cdef enum:
    POLL_WORK = 16384  # multiplications of one row that make a look at the clock cheap


@cython.final
cdef class Centres:
    """For points that are all `wide`, or none. The first centres fix the shift and the scale."""

    def __init__(self, array, bint is_wide):
        self.exact = self.array = np.array(array, np.float64, order="C")
        self.count, self.n_columns = array.shape
        self.is_wide, self.slack = is_wide, FLOAT32_EPSILON * (24 + 8 * sqrt(self.n_columns))
        self.shift, self.numbers = np.zeros(self.n_columns), np.arange(self.count, dtype=np.int32)
        self.stride = 0 if is_wide else round_up(self.n_columns, BUNDLE)
        if is_wide:
            self.by_column = np.zeros((self.n_columns + 8, self.count))  # for `combine_rows`
            self.exact_norms = np.empty(self.count)
        else:
            self.rounded = aligned_zeros((self.count, self.stride // 2)).view(np.float32)
            self.norms = np.empty(self.count, np.float32)
        self.choose_frame()
        self.refresh()

    cdef void choose_frame(self) noexcept:
        """From medians, so that one far centre does not cost the others their digits."""
        cdef const double* rows[9]
        cdef double[9] values
        cdef Py_ssize_t i, j
        cdef double size
        cdef int exponent
        for i in range(9):
            rows[i] = &self.exact[i * self.count // 9, 0]
        for j in range(0 if self.is_wide else self.n_columns):
            for i in range(9):
                values[i] = rows[i][j]
            self.shift[j] = ninther(values)
        for i in range(9):
            values[i] = sqrt(kernels.squared_distance(rows[i], &self.shift[0], self.n_columns))
        size = ninther(values)
        for i in range(0 if size else 9):
            size = max(size, values[i])
        frexp(min(size, 1e300), &exponent)
        self.scale = ldexp(1, -max(exponent, -480))

    cdef void refresh(self) noexcept:
        """Call this after changing `exact`."""
        cdef Py_ssize_t k
        for k in range(self.count):
            self.refresh_one(k)

    cdef void refresh_one(self, Py_ssize_t centre) noexcept nogil:
        cdef Py_ssize_t j
        cdef const double* exact = &self.exact[centre, 0]
        cdef double norm = 0
        if not self.is_wide:
            self.norms[centre] = kernels.round_row(exact, False, 1, self.n_columns, &self.shift[0],
                                                   self.scale, &self.rounded[centre, 0])
            return
        for j in range(self.n_columns):
            self.by_column[j, centre] = exact[j]
            norm += exact[j] * exact[j]
        self.exact_norms[centre] = norm

    def nearest(self, Points points, int threads, double[::1] squares=None):
        """Each point's nearest centre, the first of equals; -1 for a point that is not finite.

        `squares` gets the exact squared distances, while the points are still in the cache.
        """
        cdef int32_t[::1] labels = np.empty(points.n_rows, np.int32)
        cdef Py_ssize_t start, i
        cdef list memory = []
        threads = threads_for(points, self.count, threads)
        cdef Panel* panels = self.new_panels(memory, threads)
        cdef Panel* panel
        cdef Nearest* found = <Nearest*>allocate(memory, threads * sizeof(Nearest))
        cdef Interrupt interrupt = Interrupt()
        cdef Py_ssize_t poll_rows = PANEL_ROWS * (1 + POLL_WORK // (self.count * self.n_columns))
        cdef bint with_squares = squares is not None
        for start in prange(0, points.n_rows, PANEL_ROWS, nogil=True,
                            num_threads=team_size(threads), schedule="static"):
            if start % poll_rows == 0 and interrupt.requested() or interrupt.stopped:
                continue
            panel = panels + threadid()
            panel.count = min(PANEL_ROWS, points.n_rows - start)
            for i in range(panel.count):
                panel.rows[i] = start + i
            announce(points, panel, NULL, start + PANEL_ROWS, points.n_rows)
            self.find_nearest(points, panel, found + threadid())
            for i in range(panel.count):
                labels[start + i] = found[threadid()].centre[i]
            for i in range(panel.count if with_squares else 0):
                squares[start + i] = self.distance(points, start + i, panel.scratch,
                                                   max(labels[start + i], 0))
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
        if not self.is_wide:
            points.load(row, scratch)
            for k in range(self.count):
                out[k] = kernels.squared_distance(scratch, &self.exact[k, 0], self.n_columns)
            return
        cdef double norm = self.expand_wide(points, row, 0, self.count, scratch)
        for k in range(self.count):
            out[k] = (scratch[k] if scratch[k] > 0.01 * norm
                      else self.distance(points, row, NULL, k))

    cdef Panel* new_panels(self, list owner, int count) except NULL:
        cdef Panel* panels = <Panel*>allocate(owner, count * sizeof(Panel))
        cdef Py_ssize_t i, width = self.stride
        for i in range(count):
            panels[i].values = <float*>allocate(owner, 4 * PANEL_ROWS * width)
            panels[i].distances = <float*>allocate(owner, 4 * PANEL_ROWS * self.count)
            panels[i].scratch = <double*>allocate(owner, 8 * max(self.count, width))
        return panels

    cdef void pack(self, Points points, Panel* panel, Py_ssize_t n_measured) noexcept nogil:
        """Shift, scale and round the panel's points, to meet about that many centres."""
        cdef Py_ssize_t i, source
        cdef const char* rows[PANEL_ROWS]
        cdef double[PANEL_ROWS] factors
        cdef const char* first
        cdef const Py_ssize_t* strides
        if self.is_wide:
            return
        panel.is_by_row = packs_by_row(points, n_measured)
        if points.is_sparse:
            self.pack_sparse(points, panel)
            return
        if points.is_float32:
            first, strides = <const char*>&points.singles[0, 0], points.singles.strides
        else:
            first, strides = <const char*>&points.doubles[0, 0], points.doubles.strides
        for i in range(panel.count):
            source = points.row_view[panel.rows[i]] if points.has_rows else panel.rows[i]
            rows[i] = first + source * strides[0]
            factors[i] = points.factors[source] if points.normalized else 1
        if panel.is_by_row:
            for i in range(panel.count):
                panel.norms[i] = kernels.round_row(
                    rows[i], points.is_float32, factors[i], self.n_columns, &self.shift[0],
                    self.scale, panel.values + i * self.stride)
            return
        for i in range(panel.count, PANEL_ROWS):
            rows[i], factors[i] = rows[i - 1], factors[i - 1]
        kernels.pack_panel(rows, points.is_float32, factors, strides[1], self.n_columns,
                           &self.shift[0], self.scale, panel.values)
        kernels.panel_norms(panel.values, self.n_columns, panel.norms)

    cdef void pack_sparse(self, Points points, Panel* panel) noexcept nogil:
        """A panel of zeros, and then the stored values."""
        cdef Py_ssize_t i, j, entry, source
        cdef const double* shift = &self.shift[0]
        cdef double factor, scale = self.scale
        cdef float zero
        cdef float* values = panel.values
        for j in range(self.n_columns):
            zero = <float>(-shift[j] * scale)
            for i in range(PANEL_ROWS):
                values[j * PANEL_ROWS + i] = zero
        for i in range(panel.count):
            source = points.row_view[panel.rows[i]] if points.has_rows else panel.rows[i]
            factor = points.factors[source] if points.normalized else 1
            for entry in range(points.starts[source], points.starts[source + 1]):
                j = points.indices[entry]
                values[j * PANEL_ROWS + i] = <float>(
                    (factor * points.values[entry] - shift[j]) * scale)
        kernels.panel_norms(values, self.n_columns, panel.norms)

    cdef void measure_chosen(self, Panel* panel, const int32_t* chosen,
                             Py_ssize_t count) noexcept nogil:
        """Scaled distances from a packed panel, not of wide points, to the listed centres."""
        if panel.is_by_row:
            kernels.row_distances(panel.values, panel.norms, panel.count, self.stride,
                                  &self.rounded[0, 0], &self.norms[0], chosen, count,
                                  &panel.upcoming, panel.distances)
        else:
            kernels.panel_distances(panel.values, panel.norms, self.n_columns, &self.rounded[0, 0],
                                    self.stride, &self.norms[0], chosen, count, panel.distances)

    cdef void measure(self, Points points, Panel* panel, Py_ssize_t first,
                      Py_ssize_t count) noexcept nogil:
        """Scaled distances from a packed panel to a run of centres."""
        cdef Py_ssize_t i, k
        cdef double norm, square = self.scale * self.scale
        if not self.is_wide:
            self.measure_chosen(panel, &self.numbers[first], count)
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
        self.pack(points, panel, self.count)
        self.measure(points, panel, 0, self.count)
        self.decide(points, panel, &self.numbers[0], self.count, found)

    cdef void decide(self, Points points, Panel* panel, const int32_t* chosen, Py_ssize_t count,
                     Nearest* found) noexcept nogil:
        """Find the nearest among the centres that the panel was last measured against."""
        cdef Py_ssize_t i, k
        cdef double limit, exact, least
        cdef uint32_t in_doubt = kernels.bound_nearest(
            panel.distances, count, panel.norms, <float>self.slack, found.centre, found.upper,
            found.lower)
        for i in range(panel.count if chosen != &self.numbers[0] else 0):
            found.centre[i] = chosen[found.centre[i]]
        for i in range(panel.count if in_doubt else 0):
            if not in_doubt >> i & 1:
                continue
            limit = <double>found.upper[i] * found.upper[i]
            limit += self.slack * (panel.norms[i] + 2 * limit)
            found.centre[i], least = -1, INFINITY
            for k in range(count):
                if limit < panel.distances[k * PANEL_ROWS + i] < INFINITY:
                    continue
                exact = self.distance(points, panel.rows[i], panel.scratch, chosen[k])
                if exact < least or (exact == least and chosen[k] < found.centre[i]):
                    found.centre[i], least = chosen[k], exact
            found.upper[i], found.lower[i] = INFINITY, 0

    cdef double distance(self, Points points, Py_ssize_t row, double* scratch,
                         Py_ssize_t centre) noexcept nogil:
        return points.squared_distance(row, &self.exact[centre, 0],
                                       self.exact_norms[centre] if self.is_wide else 0, scratch)


cdef inline double ninther(const double* values) noexcept:
    """The median of the medians of three triples."""
    return median(median(values[0], values[3], values[6]), median(values[1], values[4], values[7]),
                  median(values[2], values[5], values[8]))


cdef inline double median(double a, double b, double c) noexcept:
    return max(min(a, b), min(max(a, b), c))


cdef bint packs_by_row(Points points, Py_ssize_t n_measured) noexcept nogil:
    """Summing across a vector, for each centre, costs about as much as transposing three values."""
    if points.is_sparse or points.n_columns < 3 * max(n_measured, BUNDLE):
        return False
    return points.singles.strides[1] == 4 if points.is_float32 else points.doubles.strides[1] == 8


cdef void announce(Points points, Panel* panel, const Py_ssize_t* rows, Py_ssize_t start,
                   Py_ssize_t stop) noexcept nogil:
    """Name the next points, by their place in a list if there is one, so that they come early."""
    cdef Py_ssize_t i, source
    panel.upcoming.next, panel.upcoming.item_size = 0, 4 if points.is_float32 else 8
    panel.upcoming.count = min(stop - start, PANEL_ROWS) if panel.is_by_row else 0
    for i in range(panel.upcoming.count):
        source = points.source(start + i if rows == NULL else rows[start + i])
        panel.upcoming.rows[i] = (<const char*>&points.singles[source, 0] if points.is_float32
                                  else <const char*>&points.doubles[source, 0])


cdef int threads_for(Points points, Py_ssize_t n_centres, int threads) noexcept:
    cdef double work = points.n_rows * (16.0 + points.n_columns) * (1 + n_centres / 8.0)
    return min(threads, count_chunks(work, 2 * threads))
