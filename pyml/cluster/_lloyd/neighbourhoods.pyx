"""Looks for a point's nearest centre only among the neighbours of its present one, its home.

By the triangle inequality, a centre more than twice as far from the home as the point is cannot be
nearer. That leaves a handful of centres in few dimensions, but most of them in many. There, rough
steps take only the closest neighbours (Agustsson, Timofte and Van Gool, 2017).
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from pyml._core.parallel cimport allocate
from pyml._core.simd.dispatch cimport PANEL_ROWS, kernels
from pyml._distances.centres cimport packs_by_row

cdef Py_ssize_t FEWEST_NEIGHBOURS = 24  # a point seldom moves to any farther centre in one step
# The radius is a little over twice the distance, so that rounding in the gaps cannot matter.
cdef float RADIUS_FACTOR = 2.05, SURE_SHARE = 0.99
cdef float LARGEST_LIMIT = 1e30


cdef bint are_worthwhile(Points points, Py_ssize_t n_centres, Py_ssize_t n_pending) noexcept:
    """Whether they save a third of the cycles that it takes to measure a point against all."""
    if points.is_wide or not n_pending:
        return False
    cdef double per_centre = (points.n_columns + 6) / 32.0, sorting = 40
    cdef Py_ssize_t size = rough_size(points, n_centres)
    cdef double per_cluster = n_pending / <double>n_centres
    # A cluster's last panel is not full, or else measures the neighbours of several clusters.
    cdef double spare = 2 if packs_by_row(points, size) else PANEL_ROWS
    cdef double measured = size * (1 + spare / per_cluster)
    return 1.5 * (sorting + per_centre * (measured + n_centres / per_cluster)) < (
        per_centre * n_centres)


cdef Py_ssize_t rough_size(Points points, Py_ssize_t n_centres) noexcept:
    """Finding the neighbours costs k^2 / n distances a point, so a share of that comes free."""
    return max(FEWEST_NEIGHBOURS, n_centres * n_centres // (8 * points.n_rows))


@cython.final
cdef class Neighbourhoods:
    """A thread visits a few clusters, and then hands in their points, sorted by cluster."""

    def __init__(self, Points points, Centres centres, int threads):
        cdef int thread
        cdef Visit* visit
        self.points, self.centres, self.memory = points, centres, []
        self.gaps = CentreGaps(centres, threads)
        self.rough_size = rough_size(points, centres.count)
        self.visits = <Visit**>allocate(self.memory, threads * sizeof(Visit*))
        for thread in range(threads):
            self.visits[thread] = visit = <Visit*>allocate(self.memory, sizeof(Visit))
            visit.listed = <int32_t*>allocate(self.memory, 4 * centres.count)
            visit.chosen = <int32_t*>allocate(self.memory, 4 * centres.count + 4)
            visit.is_chosen = <uint8_t*>allocate(self.memory, centres.count)

    cdef Py_ssize_t usual_size(self, bint exact) noexcept nogil:
        return max(self.rough_size, self.centres.count // 4 if exact else 0)

    cdef void visit(self, Py_ssize_t first, const Py_ssize_t[::1] starts,
                    int thread) noexcept nogil:
        """Turn to the GAP_ROWS clusters from `first` on, or those of them that have points."""
        cdef Visit* visit = self.visits[thread]
        cdef Py_ssize_t cluster
        visit.count = 0
        for cluster in range(first, min(first + GAP_ROWS, self.centres.count)):
            if starts[cluster] < starts[cluster + 1]:
                visit.homes[visit.count], visit.rough_limits[visit.count] = cluster, INFINITY
                visit.count += 1
        visit.gaps = self.gaps.measure(visit.homes, visit.count, thread)

    cdef void find_nearest(self, Panel* panel, const int32_t* labels, bint exact, int thread,
                           Nearest* found, float* unmeasured) noexcept nogil:
        """`unmeasured` gets a bound below each point's distance to the centres left out."""
        cdef Visit* visit = self.visits[thread]
        cdef Py_ssize_t i, start, n_listed, first = 0, last, stop = 0, n_chosen = 0
        cdef Py_ssize_t home
        cdef float[PANEL_ROWS] reach
        cdef float square, limit, slack = self.centres.slack
        cdef bint is_measurable
        while visit.homes[first] != labels[panel.rows[0]]:
            first += 1
        last = first
        while visit.homes[last] != labels[panel.rows[panel.count - 1]]:
            last += 1
        self.centres.pack(self.points, panel, self.usual_size(exact))
        self.centres.measure_chosen(panel, visit.homes + first, last + 1 - first)
        for home in range(first, last + 1):
            start, limit, is_measurable = stop, 0, True
            while stop < panel.count and labels[panel.rows[stop]] == visit.homes[home]:
                square = panel.distances[(home - first) * PANEL_ROWS + stop]
                square += slack * (panel.norms[stop] + square) + 1 / LARGEST_LIMIT
                is_measurable &= 0 < square < LARGEST_LIMIT
                reach[stop], limit = sqrt(square), max(limit, square)
                stop += 1
            if not is_measurable:
                self.centres.find_nearest(self.points, panel, found)
                for i in range(PANEL_ROWS):
                    unmeasured[i] = INFINITY
                break
            limit *= RADIUS_FACTOR * RADIUS_FACTOR
            n_listed = self.list_neighbours(visit, home, exact, &limit)
            for i in range(n_listed):
                visit.chosen[n_chosen] = visit.listed[i]
                n_chosen += not visit.is_chosen[visit.listed[i]]
                visit.is_chosen[visit.listed[i]] = True
            for i in range(start, stop):
                unmeasured[i] = SURE_SHARE * sqrt(limit) - reach[i]
        else:
            self.centres.measure_chosen(panel, visit.chosen, n_chosen)
            self.centres.decide(self.points, panel, visit.chosen, n_chosen, found)
        for i in range(n_chosen):
            visit.is_chosen[visit.chosen[i]] = False

    cdef Py_ssize_t list_neighbours(self, Visit* visit, Py_ssize_t home, bint exact,
                                    float* limit) noexcept nogil:
        """The centres within a squared radius of a home. A rough step may lower that `limit`."""
        cdef const float* gaps = visit.gaps + home * self.gaps.width
        cdef Py_ssize_t _round, n_centres = self.centres.count, size = self.rough_size
        limit[0] = min(limit[0], visit.rough_limits[home])
        cdef Py_ssize_t count = kernels.list_up_to(gaps, n_centres, limit[0], visit.listed)
        if exact or count <= size + size // 4 or limit[0] == visit.rough_limits[home]:
            return count
        cdef float low = 0, high = limit[0]
        for _round in range(12):  # a bisection, which ties could keep from ending
            limit[0] = (low + high) / 2
            count = kernels.list_up_to(gaps, n_centres, limit[0], visit.listed)
            if size <= count <= size + size // 4:
                break
            low, high = (limit[0], high) if count < size else (low, limit[0])
        visit.rough_limits[home] = limit[0]
        return count
