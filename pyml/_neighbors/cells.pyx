"""Search among dense rows that are sorted into the cells of some centres.

A query with nearest centre at distance d and k-th neighbour so far at r visits the cells whose
centres lie within sqrt(d^2 + probe_factor * r^2). None beyond d + 2r can hold a neighbour, so an
infinite factor is exact. Queries that share a cell are handled together, but none affects another.

Differences are taken in float32, after a shift and a scale. Where rounding the coordinates could
show in a distance, that distance is measured again in float64.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt, allocate, count_chunks
from pyml._core.simd.dispatch cimport ABSOLUTE_DIFFERENCE, BUNDLE, SQUARED_DIFFERENCE, kernels
from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport (Shortlist, bound, finish, new_shortlists, offer, restart,
                                        trim)

import numpy as np

cdef enum:
    GROUP = 192  # queries that travel together
    TILE_QUERIES = 12
    TILE_POINTS = 256

cdef double LARGEST = 1e15, TRUSTED_MEASURE = 1e14
cdef double ROUNDING = 1.3e-7, TRUSTED_ROUNDINGS = 1e4, SUMMING = 1e-5


cdef struct Query:
    Py_ssize_t row
    double error  # how far rounding may have moved it and a point near it
    double to_home
    float limit, doubtful  # of measures: above one is out, below the other needs a second look


# One thread's buffers.
cdef struct Batch:
    Py_ssize_t count
    Query[GROUP] queries
    float[GROUP] reaches  # the squared distance of the farthest centre to visit
    Shortlist* shortlists
    float* rows
    float* bundles
    float* to_centres
    double* scratch


@cython.final
cdef class CellSearch:
    """Cell c holds the rows from starts[c] to starts[c + 1]. Distances come in units of `unit`."""

    cdef readonly double unit
    cdef Points points
    cdef Py_ssize_t n_columns, n_cells
    cdef bint is_manhattan
    cdef const Py_ssize_t[::1] starts, first_bundles
    cdef const double[::1] shift
    cdef const int32_t[:, ::1] tours  # for each cell all cells, nearest first
    cdef float* bundles
    cdef const float** centres
    cdef list memory

    def __init__(self, rows, starts, centres, shift, double unit, bint is_manhattan,
                 int threads):
        self.points, self.starts, self.is_manhattan = Points(rows), starts, is_manhattan
        self.n_cells, self.n_columns, self.memory = len(centres), rows.shape[1], []
        self.shift, self.unit = shift, unit
        self.first_bundles = first = np.append(0, np.cumsum(-(-np.diff(starts) // BUNDLE)))
        self.bundles = <float*>allocate(self.memory, 4 * first[self.n_cells] * BUNDLE * len(shift))
        self.pack_cells(threads)
        self.plan_tours(Points(centres))

    cdef int pack_cells(self, int threads) except -1:
        cdef double[:, ::1] scratch = np.empty((threads, self.n_columns + 16))
        cdef Py_ssize_t cell, i
        for cell in prange(self.n_cells, nogil=True, num_threads=min(threads, self.n_cells),
                           schedule="static"):
            for i in range(self.starts[cell + 1] - self.starts[cell]):
                self.round_row(self.points, self.starts[cell] + i, &scratch[threadid(), 0],
                               self.slot(self.bundles, self.first_bundles[cell] * BUNDLE + i),
                               BUNDLE)
        return 0

    cdef int plan_tours(self, Points centres) except -1:
        cdef Py_ssize_t cell, size = 4 * self.n_columns, n_bundles = self.n_cells // BUNDLE + 1
        cdef list memory = []
        cdef double* scratch = <double*>allocate(memory, 2 * size)
        cdef float* bundles = <float*>allocate(memory, n_bundles * BUNDLE * size)
        cdef float* rows = <float*>allocate(self.memory, self.n_cells * size)
        cdef float[:, ::1] apart = np.empty((self.n_cells, n_bundles * BUNDLE), np.float32)
        self.centres = <const float**>allocate(self.memory, self.n_cells * sizeof(float*))
        for cell in range(self.n_cells):
            self.centres[cell] = rows + cell * self.n_columns
            self.round_row(centres, cell, scratch, rows + cell * self.n_columns, 1)
            self.round_row(centres, cell, scratch, self.slot(bundles, cell), BUNDLE)
        kernels.pair_sums(SQUARED_DIFFERENCE, self.centres, self.n_cells, bundles, n_bundles,
                          self.n_columns, &apart[0, 0], apart.shape[1])
        np.fill_diagonal(apart.base, -1)
        self.tours = np.argsort(apart.base[:, :self.n_cells], axis=1).astype(np.int32)
        return 0

    cdef inline float* slot(self, float* bundles, Py_ssize_t point) noexcept nogil:
        return bundles + point // BUNDLE * BUNDLE * self.n_columns + point % BUNDLE

    cdef void round_row(self, Points points, Py_ssize_t row, double* scratch, float* out,
                        Py_ssize_t step) noexcept nogil:
        """Leaves the shifted, scaled row in `scratch` too."""
        cdef Py_ssize_t j
        cdef double scale = 1 / self.unit
        cdef const double* shift = &self.shift[0]
        points.load(row, scratch)
        for j in range(self.n_columns):
            scratch[j] = (scratch[j] - shift[j]) * scale
        for j in range(self.n_columns):
            out[j * step] = <float>max(-LARGEST, min(scratch[j], LARGEST))

    def search(self, Points queries, homes, const int32_t[::1] excluded, Py_ssize_t k,
               double probe_factor, int threads):
        """The k nearest rows of each query, but for the one `excluded`, and their distances."""
        cdef const Py_ssize_t[::1] order = np.argsort(homes, kind="stable")
        cdef const int32_t[::1] home_of = homes
        cdef const Py_ssize_t[::1] cuts = batch_cuts(np.bincount(homes))
        cdef int32_t[:, ::1] found = np.empty((len(homes), k), np.int32)
        cdef float[:, ::1] distances = np.empty((len(homes), k), np.float32)
        cdef Py_ssize_t group, i, row, n_groups = cuts.shape[0] - 1
        cdef double work = len(homes) * (self.n_columns + 16.0) * self.points.n_rows / 16
        threads = min(threads, count_chunks(work, 2 * threads), n_groups)
        cdef list memory = []
        cdef Batch* batches = self.new_batches(memory, threads, min(len(homes), GROUP), k)
        cdef Batch* batch
        cdef Interrupt interrupt = Interrupt()
        for group in prange(n_groups, nogil=True, num_threads=threads, schedule="dynamic"):
            if interrupt.stopped:
                continue
            batch = batches + threadid()
            batch.count = cuts[group + 1] - cuts[group]
            for i in range(batch.count):
                batch.queries[i].row = row = order[cuts[group] + i]
                restart(batch.shortlists + i, excluded[row])
            self.search_batch(batch, queries, home_of[order[cuts[group]]], probe_factor, interrupt)
            for i in range(batch.count):
                row = batch.queries[i].row
                finish(batch.shortlists + i, not self.is_manhattan, &found[row, 0],
                       &distances[row, 0])
        interrupt.reraise()
        return found.base, distances.base

    cdef Batch* new_batches(self, list owner, int count, Py_ssize_t size, Py_ssize_t k) except NULL:
        cdef Batch* batches = <Batch*>allocate(owner, count * sizeof(Batch))
        cdef Py_ssize_t i
        for i in range(count):
            batches[i].shortlists = new_shortlists(owner, size, k)
            batches[i].rows = <float*>allocate(owner, 4 * size * self.n_columns)
            batches[i].bundles = <float*>allocate(owner, 4 * (size + BUNDLE) * self.n_columns)
            batches[i].to_centres = <float*>allocate(owner, 4 * (size + BUNDLE) * self.n_cells)
            batches[i].scratch = <double*>allocate(owner, 16 * self.n_columns)
        return batches

    cdef void search_batch(self, Batch* batch, Points queries, Py_ssize_t home, double probe_factor,
                           Interrupt interrupt) noexcept nogil:
        cdef int32_t[GROUP] visitors
        cdef Py_ssize_t i, stop, cell, n_visitors, n_bundles = (batch.count + BUNDLE - 1) // BUNDLE
        cdef const float* to_centre
        for i in range(batch.count):
            self.set_out(batch, queries, i)
        kernels.pair_sums(SQUARED_DIFFERENCE, self.centres, self.n_cells, batch.bundles, n_bundles,
                          self.n_columns, batch.to_centres, n_bundles * BUNDLE)
        for i in range(batch.count):
            batch.queries[i].to_home = sqrt(batch.to_centres[home * n_bundles * BUNDLE + i])
        for stop in range(self.n_cells):
            cell, n_visitors = self.tours[home, stop], 0
            to_centre = batch.to_centres + cell * n_bundles * BUNDLE
            if not any_within(to_centre, batch.reaches, batch.count):
                continue
            for i in range(batch.count):
                visitors[n_visitors] = i
                n_visitors += to_centre[i] <= batch.reaches[i]
            for i in range((n_visitors + TILE_QUERIES - 1) // TILE_QUERIES):
                if interrupt.requested():
                    return
                self.visit(batch, queries, cell, visitors + i * TILE_QUERIES,
                           min(TILE_QUERIES, n_visitors - i * TILE_QUERIES), probe_factor,
                           stop == 0)

    cdef void set_out(self, Batch* batch, Points queries, Py_ssize_t i) noexcept nogil:
        cdef Query* query = &batch.queries[i]
        cdef float* row = batch.rows + i * self.n_columns
        cdef float* slot = self.slot(batch.bundles, i)
        cdef Py_ssize_t j
        cdef double size = 0
        self.round_row(queries, query.row, batch.scratch, row, 1)
        for j in range(self.n_columns):
            slot[j * BUNDLE] = row[j]
            size += fabs(batch.scratch[j]) if self.is_manhattan else batch.scratch[j] ** 2
        size = self.distance_of(size)
        query.error = ROUNDING * size + 1e-18 if size < LARGEST / 2 else INFINITY
        query.doubtful = <float>self.measure_at(TRUSTED_ROUNDINGS * query.error)
        query.limit = batch.reaches[i] = INFINITY

    cdef void visit(self, Batch* batch, Points queries, Py_ssize_t cell, const int32_t* visitors,
                    Py_ssize_t n_visitors, double probe_factor, bint is_home) noexcept nogil:
        cdef float[TILE_QUERIES][TILE_POINTS] measures
        cdef const float* rows[TILE_QUERIES]
        cdef Py_ssize_t v, count, first = self.starts[cell], stop = self.starts[cell + 1]
        cdef const float* bundles = self.slot(self.bundles, self.first_bundles[cell] * BUNDLE)
        for v in range(n_visitors):
            rows[v] = batch.rows + visitors[v] * self.n_columns
        while first < stop:
            count = min(TILE_POINTS, stop - first)
            kernels.pair_sums(ABSOLUTE_DIFFERENCE if self.is_manhattan else SQUARED_DIFFERENCE,
                              rows, n_visitors, bundles, (count + BUNDLE - 1) // BUNDLE,
                              self.n_columns, measures[0], TILE_POINTS)
            for v in range(n_visitors):
                self.consider(batch, queries, visitors[v], measures[v], first, count, probe_factor,
                              is_home and first + count == stop)
            first, bundles = first + count, bundles + TILE_POINTS * self.n_columns

    cdef void consider(self, Batch* batch, Points queries, Py_ssize_t i, const float* measures,
                       Py_ssize_t first, Py_ssize_t count, double probe_factor,
                       bint must_trim) noexcept nogil:
        cdef int32_t[TILE_POINTS] passed
        cdef Query* query = &batch.queries[i]
        cdef Shortlist* shortlist = batch.shortlists + i
        cdef Py_ssize_t entry
        cdef double measure, radius, farthest, before = bound(shortlist)
        for entry in range(kernels.list_up_to(measures, count, query.limit, passed)):
            measure = measures[passed[entry]]
            if not query.doubtful < measure < TRUSTED_MEASURE:
                measure = self.exact_measure(queries, query.row, first + passed[entry],
                                             batch.scratch)
            offer(shortlist, measure, first + passed[entry])
        if must_trim:
            trim(shortlist)
        if bound(shortlist) < before:
            radius = self.distance_of(bound(shortlist))
            query.limit = <float>self.measure_at(radius * (1 + SUMMING) + 2 * query.error)
            farthest = min(query.to_home + 2 * radius,
                           sqrt(query.to_home ** 2 + probe_factor * (radius * radius + 1e-300)))
            batch.reaches[i] = <float>((farthest * (1 + SUMMING) + 4 * query.error) ** 2)

    cdef double exact_measure(self, Points queries, Py_ssize_t query, Py_ssize_t row,
                              double* scratch) noexcept nogil:
        cdef Py_ssize_t j
        cdef double gap, total = 0, scale = 1 / self.unit
        queries.load(query, scratch)
        self.points.load(row, scratch + self.n_columns)
        for j in range(self.n_columns):
            gap = (scratch[j] - scratch[self.n_columns + j]) * scale
            total += fabs(gap) if self.is_manhattan else gap * gap
        return total

    cdef inline double distance_of(self, double measure) noexcept nogil:
        return measure if self.is_manhattan else sqrt(measure)

    cdef inline double measure_at(self, double distance) noexcept nogil:
        return distance if self.is_manhattan else distance * distance


cdef inline bint any_within(const float* values, const float* limits,
                            Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef int n_within = 0
    for i in range(count):
        n_within += values[i] <= limits[i]
    return n_within


cdef object batch_cuts(sizes):
    """Where the queries, sorted by home, divide into batches of about equal size within a cell."""
    counts = -(-sizes // GROUP)
    cells = np.repeat(np.arange(len(sizes)), counts)
    ranks = np.arange(1, len(cells) + 1) - (np.cumsum(counts) - counts)[cells]
    return np.append(0, (np.cumsum(sizes) - sizes)[cells] + sizes[cells] * ranks // counts[cells])
