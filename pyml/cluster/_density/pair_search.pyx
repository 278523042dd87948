"""Compares dense rows with all the members of one part, but for the tiles that bounds rule out.

Differences are taken in float32 from the part's first member, so they are as precise as the part is
small, wherever it lies.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, copysign, sqrt
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt, allocate, count_chunks, round_up
from pyml._core.simd.dispatch cimport (ABSOLUTE_DIFFERENCE, BUNDLE, PRODUCT, SQUARED_DIFFERENCE,
                                       kernels)
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points

import numpy as np

cdef enum:
    TILE = 64  # members that are ruled out together
    GROUP = 96  # queries that pass over a tile while it is in the cache
    STRIP = 12  # queries in one call of the kernel

cdef double LARGEST = 1e15  # sums of its square fit float32


# One thread's group of queries. A height is a product with `axis`, which points to the group.
cdef struct Group:
    Py_ssize_t count
    float[GROUP] heights
    float* rows
    float* axis
    double* scratch
    const int32_t* parts
    const float* cores
    float* limits
    int32_t* found
    float* distances


@cython.final
cdef class PairSearch:
    """The members come by rising `radii`. No edge shorter than a member's radius is looked for."""

    cdef Py_ssize_t n_members, n_columns
    cdef double scale
    cdef bint is_manhattan
    cdef const float[::1] cores, radii
    cdef const double[::1] origin
    cdef double[::1] centre
    cdef float* bundles
    cdef list memory

    def __init__(self, Points members, cores, radii, double unit, bint is_manhattan):
        cdef Py_ssize_t member, j, d = members.n_columns
        cdef double[::1] scratch = np.empty(d)
        cdef float* slot
        self.n_members, self.n_columns, self.memory = members.n_rows, d, []
        self.cores, self.radii, self.scale, self.is_manhattan = cores, radii, 1 / unit, is_manhattan
        self.origin, self.centre = members.dense([0])[0], np.zeros(d)
        self.bundles = <float*>allocate(self.memory, 4 * d * round_up(self.n_members, BUNDLE))
        # The densest members mark the centre; the last ones may be strays.
        cdef Py_ssize_t n_central = min(self.n_members, <Py_ssize_t>TILE)
        with nogil:
            for member in range(self.n_members):
                slot = self.bundles + member // BUNDLE * BUNDLE * d + member % BUNDLE
                self.round_row(members, member, &scratch[0], slot, BUNDLE)
                for j in range(d if member < n_central else 0):
                    self.centre[j] += slot[j * BUNDLE] / n_central

    def search(self, Points queries, const int32_t[::1] parts, const float[::1] cores, limits,
               int threads):
        """Each query's member of least mutual reachability, and the distance to it.

        Queries come by `parts`. The result is sure only for the best query of each part, if that is
        below its limit. A query that finds nothing gets -1.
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
            groups[i].rows = <float*>allocate(memory, 4 * GROUP * self.n_columns)
            groups[i].axis = <float*>allocate(memory, 4 * self.n_columns)
            groups[i].scratch = <double*>allocate(memory, 8 * self.n_columns)
        for first in prange(0, queries.n_rows, GROUP, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            if interrupt.requested():
                continue
            group = groups + threadid()
            group.count = min(<Py_ssize_t>GROUP, queries.n_rows - first)
            group.parts, group.cores, group.limits = &parts[first], &cores[first], &bounds[first]
            group.found, group.distances = &found[first], &distances[first]
            for i in range(group.count):
                self.round_row(queries, first + i, group.scratch,
                               group.rows + i * self.n_columns, 1)
            self.aim(group)
            self.search_group(group)
        interrupt.reraise()
        return found.base, distances.base

    cdef void aim(self, Group* group) noexcept nogil:
        """No distance is less than a difference of heights, if the axis has a dual norm of 1."""
        cdef Py_ssize_t i, j, d = self.n_columns
        cdef double* offset = group.scratch
        cdef double length = 1e-30
        for j in range(d):
            offset[j] = -group.count * self.centre[j]
        for i in range(group.count):
            for j in range(d):
                offset[j] += group.rows[i * d + j]
        for j in range(d):
            length += offset[j] * offset[j]
        length = sqrt(length)
        for j in range(d):
            group.axis[j] = <float>(copysign(1, offset[j]) if self.is_manhattan
                                    else offset[j] / length)
        for i in range(group.count):
            group.heights[i] = 0
        for j in range(d):  # outermost, so that no sum waits for its own last term
            for i in range(group.count):
                group.heights[i] += group.axis[j] * group.rows[i * d + j]

    cdef void search_group(self, Group* group) noexcept nogil:
        cdef int32_t[GROUP] visitors
        cdef float[TILE] heights
        cdef Py_ssize_t i, tile, first, count, n_visitors
        cdef float top
        for tile in range(round_up(self.n_members, TILE) // TILE):
            first, top, n_visitors = tile * TILE, -INFINITY, 0
            count = min(<Py_ssize_t>TILE, self.n_members - first)
            kernels.pair_sums(PRODUCT, <const float**>&group.axis, 1,
                              self.bundles + first * self.n_columns,
                              round_up(count, BUNDLE) // BUNDLE, self.n_columns, heights, TILE)
            for i in range(count):
                top = max(top, heights[i])
            for i in range(group.count):
                visitors[n_visitors] = i
                n_visitors += max(group.heights[i] - top, self.radii[first]) < group.limits[i]
            for i in range(round_up(n_visitors, STRIP) // STRIP):
                self.visit(group, first, count, visitors + i * STRIP,
                           min(<Py_ssize_t>STRIP, n_visitors - i * STRIP))
            if n_visitors:
                share_limits(group)

    cdef void visit(self, Group* group, Py_ssize_t first, Py_ssize_t count, const int32_t* visitors,
                    Py_ssize_t n_visitors) noexcept nogil:
        cdef float[STRIP][TILE] measures
        cdef const float* rows[STRIP]
        cdef int32_t[TILE] passed
        cdef Py_ssize_t v, i, entry, member
        cdef float limit, distance, weight
        for v in range(n_visitors):
            rows[v] = group.rows + visitors[v] * self.n_columns
        kernels.pair_sums(ABSOLUTE_DIFFERENCE if self.is_manhattan else SQUARED_DIFFERENCE, rows,
                          n_visitors, self.bundles + first * self.n_columns,
                          round_up(count, BUNDLE) // BUNDLE, self.n_columns, measures[0], TILE)
        for v in range(n_visitors):
            i = visitors[v]
            limit = group.limits[i] if self.is_manhattan else group.limits[i] * group.limits[i]
            for entry in range(kernels.list_up_to(measures[v], count, limit, passed)):
                member, distance = first + passed[entry], measures[v][passed[entry]]
                distance = distance if self.is_manhattan else <float>sqrt(distance)
                weight = max(distance, self.cores[member], group.cores[i])
                if weight < group.limits[i]:
                    group.found[i], group.distances[i], group.limits[i] = member, distance, weight

    cdef inline void round_row(self, Points points, Py_ssize_t row, double* scratch, float* out,
                               Py_ssize_t step) noexcept nogil:
        cdef const double* origin = &self.origin[0]
        cdef double scale = self.scale, largest = LARGEST
        cdef Py_ssize_t j
        points.load(row, scratch)
        for j in range(self.n_columns):
            out[j * step] = <float>max(-largest, min((scratch[j] - origin[j]) * scale, largest))


cdef inline void share_limits(Group* group) noexcept nogil:
    """Give each query the least limit among those of its part."""
    cdef Py_ssize_t i
    for i in range(1, group.count):
        if group.parts[i] == group.parts[i - 1]:
            group.limits[i] = min(group.limits[i], group.limits[i - 1])
    for i in range(group.count - 1, 0, -1):
        if group.parts[i] == group.parts[i - 1]:
            group.limits[i - 1] = group.limits[i]
