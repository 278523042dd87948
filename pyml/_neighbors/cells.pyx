"""Search among dense rows that are sorted into the cells of some centres.

A query tours the cells in the order of their centres' distances from its home centre. At stop s it
visits the cell if the plane halfway between the two centres is within reaches[s] * r of it, where r
is the distance of its k-th neighbour so far. If each row lies in the cell of its nearest centre, no
neighbour is behind a plane farther than r, so reaches of 1 are exact. Queries that share a home are
handled together, but none affects another.

Differences are taken in float32, after a shift and a scale. Where rounding the coordinates could
show in a distance, that distance is measured again in float64.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, uint64_t

from pyml._core.parallel cimport Interrupt, allocate, count_chunks
from pyml._core.simd.dispatch cimport ABSOLUTE_DIFFERENCE, BUNDLE, SQUARED_DIFFERENCE, kernels
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport (Shortlist, bound, finish, key_of, measure_of,
                                        new_shortlists, offer, restart, select, sort, trim)

import numpy as np

cdef enum:
    GROUP = 192  # queries that travel together
    TILE_QUERIES = 12
    TILE_POINTS = 256
    TILE_STOPS = 12

cdef double LARGEST = 1e15, TRUSTED_MEASURE = 1e14
cdef double ROUNDING = 1.3e-7, TRUSTED_ROUNDINGS = 1e4, SUMMING = 1e-5


cdef struct Query:
    Py_ssize_t row
    double error  # how far rounding may have moved it and a point near it
    float limit, doubtful  # of measures: above one is out, below the other needs a second look


# One thread's buffers.
cdef struct Batch:
    Py_ssize_t count
    Query[GROUP] queries
    float[GROUP] to_home  # squared; this and the radius are rounded up
    float[GROUP] radii
    Shortlist* shortlists
    float* rows
    float* bundles
    float* from_home  # squared distances of all centres
    uint64_t* tour  # the keys of the cells to pass, by those distances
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
    cdef float* bundles
    cdef float* centres
    cdef float* centre_bundles
    cdef list memory

    def __init__(self, rows, starts, centres, shift, double unit, bint is_manhattan,
                 int threads):
        self.points, self.starts, self.is_manhattan = Points(rows), starts, is_manhattan
        self.n_cells, self.n_columns, self.memory = len(centres), rows.shape[1], []
        self.shift, self.unit = shift, unit
        self.first_bundles = first = np.append(0, np.cumsum(-(-np.diff(starts) // BUNDLE)))
        self.bundles = <float*>allocate(self.memory, 4 * first[self.n_cells] * BUNDLE * len(shift))
        self.pack_cells(threads)
        self.pack_centres(Points(centres))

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

    cdef int pack_centres(self, Points centres) except -1:
        cdef Py_ssize_t cell, size = 4 * self.n_columns
        cdef double[::1] scratch = np.empty(self.n_columns)
        self.centres = <float*>allocate(self.memory, self.n_cells * size)
        self.centre_bundles = <float*>allocate(self.memory, (self.n_cells + BUNDLE) * size)
        for cell in range(self.n_cells):
            self.round_row(centres, cell, &scratch[0], self.centres + cell * self.n_columns, 1)
            self.round_row(centres, cell, &scratch[0], self.slot(self.centre_bundles, cell), BUNDLE)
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
               const double[::1] reaches, int threads):
        """The k nearest rows of each query, but for the one `excluded`, and their distances.

        The `reaches` must not rise, and any cells of their number must hold k rows to find.
        """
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
        for group in prange(n_groups, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            if interrupt.stopped:
                continue
            batch = batches + threadid()
            batch.count = cuts[group + 1] - cuts[group]
            for i in range(batch.count):
                batch.queries[i].row = row = order[cuts[group] + i]
                restart(batch.shortlists + i, excluded[row])
            self.search_batch(batch, queries, home_of[order[cuts[group]]], reaches, interrupt)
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
            batches[i].from_home = <float*>allocate(owner, 4 * (self.n_cells + BUNDLE))
            batches[i].tour = <uint64_t*>allocate(owner, 8 * self.n_cells)
            batches[i].scratch = <double*>allocate(owner, 16 * self.n_columns)
        return batches

    cdef void search_batch(self, Batch* batch, Points queries, Py_ssize_t home,
                           const double[::1] reaches, Interrupt interrupt) noexcept nogil:
        cdef int32_t[GROUP] visitors
        cdef float[TILE_STOPS][GROUP] to_centres
        cdef float* to_centre
        cdef Py_ssize_t i, stop, n_stops, n_visitors
        cdef double distance
        cdef float slope
        for i in range(batch.count):
            self.set_out(batch, queries, i)
            visitors[i] = i
        batch.tour[0] = key_of(0, home)
        self.measure_centres(batch, 0, 1, to_centres[0])
        for i in range(batch.count):
            distance = rounded_up(sqrt(to_centres[0][i]), batch.queries[i].error)
            batch.to_home[i] = <float>(distance * distance)
        self.visit(batch, queries, home, visitors, batch.count, True, interrupt)
        n_stops = self.plan_tour(batch, home, reaches)
        for stop in range(1, n_stops):
            if (stop - 1) % TILE_STOPS == 0:
                self.measure_centres(batch, stop, min(TILE_STOPS, n_stops - stop), to_centres[0])
            to_centre = to_centres[(stop - 1) % TILE_STOPS]
            # the distance to the plane = (to_centre - to_home) / (2 |centre - home|)
            slope = <float>(2 * reaches[stop] * sqrt(measure_of(batch.tour[stop])))
            slope = max(FLT_MIN, min(slope, FLT_MAX))  # so that no product below is NaN
            for i in range(batch.count):
                to_centre[i] -= batch.to_home[i] + slope * batch.radii[i]
            n_visitors = kernels.list_up_to(to_centre, batch.count, 0, visitors)
            if n_visitors:
                self.visit(batch, queries, <int32_t>batch.tour[stop], visitors, n_visitors, False,
                           interrupt)

    cdef void measure_centres(self, Batch* batch, Py_ssize_t first, Py_ssize_t n_stops,
                              float* out) noexcept nogil:
        cdef const float* centres[TILE_STOPS]
        cdef Py_ssize_t i
        for i in range(n_stops):
            centres[i] = self.centres + <int32_t>batch.tour[first + i] * self.n_columns
        kernels.pair_sums(SQUARED_DIFFERENCE, centres, n_stops, batch.bundles,
                          bundles_for(batch.count), self.n_columns, out, GROUP)

    cdef Py_ssize_t plan_tour(self, Batch* batch, Py_ssize_t home,
                              const double[::1] reaches) noexcept nogil:
        """Counts the stops. The tour ends early where no query could reach another plane."""
        cdef const float* centre = self.centres + home * self.n_columns
        cdef Py_ssize_t i, cell, n_stops = 1
        cdef double farthest = 0
        for i in range(batch.count):
            farthest = max(farthest, 2 * (sqrt(batch.to_home[i]) + reaches[0] * batch.radii[i]))
        kernels.pair_sums(SQUARED_DIFFERENCE, &centre, 1, self.centre_bundles,
                          bundles_for(self.n_cells), self.n_columns, batch.from_home, 0)
        for cell in range(self.n_cells):
            if cell != home and batch.from_home[cell] <= farthest * farthest:
                batch.tour[n_stops] = key_of(batch.from_home[cell], cell)
                n_stops += 1
        if n_stops > reaches.shape[0]:
            select(batch.tour + 1, n_stops - 1, reaches.shape[0] - 1)
            n_stops = reaches.shape[0]
        sort(batch.tour + 1, n_stops - 1)
        return n_stops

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
        query.limit = batch.radii[i] = INFINITY

    cdef void visit(self, Batch* batch, Points queries, Py_ssize_t cell, const int32_t* visitors,
                    Py_ssize_t n_visitors, bint is_home, Interrupt interrupt) noexcept nogil:
        cdef float[TILE_QUERIES][TILE_POINTS] measures
        cdef const float* rows[GROUP]
        cdef Py_ssize_t v, tile, height, count
        cdef Py_ssize_t first = self.starts[cell], stop = self.starts[cell + 1]
        cdef const float* bundles = self.slot(self.bundles, self.first_bundles[cell] * BUNDLE)
        for v in range(n_visitors):
            rows[v] = batch.rows + visitors[v] * self.n_columns
        while first < stop and not interrupt.requested():
            count, tile = min(TILE_POINTS, stop - first), 0
            while tile < n_visitors:
                height = min(TILE_QUERIES, n_visitors - tile)
                kernels.pair_sums(ABSOLUTE_DIFFERENCE if self.is_manhattan else SQUARED_DIFFERENCE,
                                  rows + tile, height, bundles, bundles_for(count), self.n_columns,
                                  measures[0], TILE_POINTS)
                for v in range(height):
                    self.consider(batch, queries, visitors[tile + v], measures[v], first, count,
                                  is_home and first + count == stop)
                tile += height
            first, bundles = first + count, bundles + TILE_POINTS * self.n_columns

    cdef void consider(self, Batch* batch, Points queries, Py_ssize_t i, const float* measures,
                       Py_ssize_t first, Py_ssize_t count, bint must_trim) noexcept nogil:
        cdef int32_t[TILE_POINTS] passed
        cdef Query* query = &batch.queries[i]
        cdef Shortlist* shortlist = batch.shortlists + i
        cdef Py_ssize_t entry
        cdef double measure, radius, before = bound(shortlist)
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
            batch.radii[i] = <float>rounded_up(radius, query.error)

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


cdef inline double rounded_up(double distance, double error) noexcept nogil:
    return distance * (1 + SUMMING) + 4 * error


cdef inline Py_ssize_t bundles_for(Py_ssize_t n_points) noexcept nogil:
    return (n_points + BUNDLE - 1) // BUNDLE


cdef object batch_cuts(sizes):
    """Where the queries, sorted by home, divide into batches of about equal size within a cell."""
    counts = -(-sizes // GROUP)
    cells = np.repeat(np.arange(len(sizes)), counts)
    ranks = np.arange(1, len(cells) + 1) - (np.cumsum(counts) - counts)[cells]
    return np.append(0, (np.cumsum(sizes) - sizes)[cells] + sizes[cells] * ranks // counts[cells])
