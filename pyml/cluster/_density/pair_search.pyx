"""Compares dense rows with all the members of one part, but for the tiles that bounds rule out.

Differences are taken in float32 from the part's first member, so they are as precise as the part is
small, wherever it lies.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt, allocate, count_chunks, round_up
from pyml._core.simd.dispatch cimport ABSOLUTE_DIFFERENCE, BUNDLE, SQUARED_DIFFERENCE, kernels
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points

import numpy as np

cdef enum:
    TILE = 128  # members that share a bounding ball
    GROUP = 96  # queries that pass over a tile while it is in the cache
    STRIP = 12  # queries in one call of the kernel

cdef double LARGEST = 1e15  # sums of its square fit float32
cdef float MARGIN = 1.0001  # covers the rounding of a sum in float32


# One thread's group of queries.
cdef struct Group:
    Py_ssize_t count
    const float* rows[GROUP]
    float* values
    float* to_centres
    double* scratch
    float* limits
    int32_t* found
    float* distances


@cython.final
cdef class PairSearch:
    """The members come by rising `radii`. No edge shorter than a member's radius is looked for."""

    cdef Py_ssize_t n_members, n_columns, n_tiles
    cdef double scale
    cdef bint is_manhattan
    cdef const float[::1] cores, radii
    cdef const double[::1] origin
    cdef float* bundles
    cdef float* centres  # of the tiles, in bundles too
    cdef float[::1] extents  # how far each tile reaches from its centre
    cdef list memory

    def __init__(self, Points members, cores, radii, double unit, bint is_manhattan):
        cdef Py_ssize_t tile, size = 4 * members.n_columns
        self.n_members, self.n_columns, self.memory = members.n_rows, members.n_columns, []
        self.cores, self.radii, self.scale, self.is_manhattan = cores, radii, 1 / unit, is_manhattan
        self.n_tiles, self.origin = round_up(self.n_members, TILE) // TILE, members.dense([0])[0]
        self.bundles = <float*>allocate(self.memory, round_up(self.n_members, BUNDLE) * size)
        self.centres = <float*>allocate(self.memory, round_up(self.n_tiles, BUNDLE) * size)
        self.extents = np.zeros(self.n_tiles, np.float32)
        cdef double[::1] scratch = np.empty(self.n_columns)
        cdef float[::1] centre = np.empty(self.n_columns, np.float32)
        with nogil:
            for tile in range(self.n_tiles):
                self.pack_tile(members, tile, &scratch[0], &centre[0])

    cdef void pack_tile(self, Points members, Py_ssize_t tile, double* scratch,
                        float* centre) noexcept nogil:
        cdef float[TILE] measures
        cdef Py_ssize_t i, j, count = min(<Py_ssize_t>TILE, self.n_members - tile * TILE)
        cdef float* slot
        for j in range(self.n_columns):
            centre[j] = 0
        for i in range(count):
            slot = self.slot(self.bundles, tile * TILE + i)
            self.round_row(members, tile * TILE + i, scratch, slot, BUNDLE)
            for j in range(self.n_columns):
                centre[j] += slot[j * BUNDLE] / count
        for j in range(self.n_columns):
            self.slot(self.centres, tile)[j * BUNDLE] = centre[j]
        self.measure(<const float**>&centre, 1, self.slot(self.bundles, tile * TILE), count,
                     measures, TILE)
        for i in range(count):
            self.extents[tile] = max(self.extents[tile], self.distance_of(measures[i]))

    def search(self, Points queries, limits, int threads):
        """Each query's member of least max(distance, core distance), and the distance to it.

        The member is -1 if none is below the query's limit.
        """
        cdef float[::1] bounds = np.array(limits, np.float32)
        cdef int32_t[::1] found = np.full(queries.n_rows, -1, np.int32)
        cdef float[::1] distances = np.zeros(queries.n_rows, np.float32)
        cdef double work = (self.n_members / 16.0 + 2) * queries.n_rows * self.n_columns
        threads = min(threads, count_chunks(work, 2 * threads))
        cdef list memory = []
        cdef Group* groups = <Group*>allocate(memory, threads * sizeof(Group))
        cdef Group* group
        cdef Py_ssize_t i, first
        cdef Interrupt interrupt = Interrupt()
        for i in range(threads):
            groups[i].values = <float*>allocate(memory, 4 * GROUP * self.n_columns)
            groups[i].to_centres = <float*>allocate(memory, 4 * GROUP * (self.n_tiles + BUNDLE))
            groups[i].scratch = <double*>allocate(memory, 8 * self.n_columns)
        for first in prange(0, queries.n_rows, GROUP, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            if interrupt.requested():
                continue
            group = groups + threadid()
            group.count = min(<Py_ssize_t>GROUP, queries.n_rows - first)
            group.limits, group.found = &bounds[first], &found[first]
            group.distances = &distances[first]
            for i in range(group.count):
                group.rows[i] = group.values + i * self.n_columns
                self.round_row(queries, first + i, group.scratch, <float*>group.rows[i], 1)
            self.search_group(group)
        interrupt.reraise()
        return found.base, distances.base

    cdef void search_group(self, Group* group) noexcept nogil:
        cdef int32_t[GROUP] visitors
        cdef Py_ssize_t i, tile, n_visitors, stride = round_up(self.n_tiles, BUNDLE)
        cdef float least
        self.measure(group.rows, group.count, self.centres, self.n_tiles, group.to_centres, stride)
        for tile in range(self.n_tiles):
            n_visitors = 0
            for i in range(group.count):
                # |query - member| >= |query - centre| - |member - centre|
                least = self.distance_of(group.to_centres[i * stride + tile]) / MARGIN
                least = max(least - MARGIN * self.extents[tile], self.radii[tile * TILE])
                visitors[n_visitors] = i
                n_visitors += least < group.limits[i]
            for i in range(round_up(n_visitors, STRIP) // STRIP):
                self.visit(group, tile * TILE, visitors + i * STRIP,
                           min(<Py_ssize_t>STRIP, n_visitors - i * STRIP))

    cdef void visit(self, Group* group, Py_ssize_t first, const int32_t* visitors,
                    Py_ssize_t n_visitors) noexcept nogil:
        cdef float[STRIP][TILE] measures
        cdef const float* rows[STRIP]
        cdef int32_t[TILE] passed
        cdef Py_ssize_t v, i, entry, member, count = min(<Py_ssize_t>TILE, self.n_members - first)
        cdef float limit, distance
        for v in range(n_visitors):
            rows[v] = group.rows[visitors[v]]
        self.measure(rows, n_visitors, self.slot(self.bundles, first), count, measures[0], TILE)
        for v in range(n_visitors):
            i = visitors[v]
            limit = group.limits[i] if self.is_manhattan else group.limits[i] * group.limits[i]
            for entry in range(kernels.list_up_to(measures[v], count, limit, passed)):
                member = first + passed[entry]
                distance = self.distance_of(measures[v][passed[entry]])
                if max(distance, self.cores[member]) < group.limits[i]:
                    group.limits[i] = max(distance, self.cores[member])
                    group.found[i], group.distances[i] = member, distance

    cdef inline void measure(self, const float** rows, Py_ssize_t n_rows, const float* bundles,
                             Py_ssize_t count, float* out, Py_ssize_t stride) noexcept nogil:
        kernels.pair_sums(ABSOLUTE_DIFFERENCE if self.is_manhattan else SQUARED_DIFFERENCE, rows,
                          n_rows, bundles, round_up(count, BUNDLE) // BUNDLE, self.n_columns, out,
                          stride)

    cdef inline void round_row(self, Points points, Py_ssize_t row, double* scratch, float* out,
                               Py_ssize_t step) noexcept nogil:
        cdef const double* origin = &self.origin[0]
        cdef double scale = self.scale, largest = LARGEST
        cdef Py_ssize_t j
        points.load(row, scratch)
        for j in range(self.n_columns):
            out[j * step] = <float>max(-largest, min((scratch[j] - origin[j]) * scale, largest))

    cdef inline float* slot(self, float* bundles, Py_ssize_t point) noexcept nogil:
        return bundles + point // BUNDLE * BUNDLE * self.n_columns + point % BUNDLE

    cdef inline float distance_of(self, float measure) noexcept nogil:
        return measure if self.is_manhattan else <float>sqrt(measure)
