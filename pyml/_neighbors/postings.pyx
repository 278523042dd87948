"""Exact search among wide sparse rows, through the list of the rows that use each column.

A measure is the two rows' own sizes, less twice what they share. Where that cancels too many
digits, it is summed again from the differences.

Rows of d columns are centred without filling in their zeros. With the level a = sum(u) / sqrt(d),
the product of two centred rows is u.v - a_u a_v.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt
from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport Shortlist, bound, finish, new_shortlists, offer, restart

import numpy as np

cdef double TRUSTED_SHARE = 1e-7, ROUNDING = 1e-13


@cython.final
cdef class PostingSearch:
    """Distances come in units of `unit`."""

    cdef readonly double unit
    cdef Points points, columns
    cdef bint is_manhattan, is_centred
    cdef double[::1] sizes, levels

    def __init__(self, rows, double unit, bint is_manhattan, bint is_centred):
        cdef Py_ssize_t row
        self.points, self.columns = Points(rows), Points(rows.T.tocsr())
        self.unit, self.is_manhattan, self.is_centred = unit, is_manhattan, is_centred
        self.sizes, self.levels = np.empty(rows.shape[0]), np.empty(rows.shape[0])
        for row in range(rows.shape[0]):
            self.sizes[row] = self.size_of(self.points, row)
            self.levels[row] = self.level_of(self.points, row)

    def search(self, Points queries, const int32_t[::1] excluded, Py_ssize_t k, int threads):
        """The k nearest rows of each query, but for the one `excluded`, and their distances."""
        cdef int32_t[:, ::1] found = np.empty((queries.n_rows, k), np.int32)
        cdef float[:, ::1] distances = np.empty((queries.n_rows, k), np.float32)
        threads = min(threads, queries.n_rows)
        cdef double[:, ::1] shared = np.zeros((threads, self.points.n_rows + 16))
        cdef list memory = []
        cdef Shortlist* shortlists = new_shortlists(memory, threads, k)
        cdef Shortlist shortlist
        cdef Py_ssize_t query
        cdef Interrupt interrupt = Interrupt()
        for query in prange(queries.n_rows, nogil=True, num_threads=threads, schedule="dynamic",
                            chunksize=16):
            if interrupt.requested():
                continue
            shortlist = shortlists[threadid()]
            restart(&shortlist, excluded[query])
            self.add_shared(queries, query, &shared[threadid(), 0])
            self.scan(queries, query, &shared[threadid(), 0], &shortlist)
            finish(&shortlist, not self.is_manhattan, &found[query, 0], &distances[query, 0])
        interrupt.reraise()
        return found.base, distances.base

    cdef void add_shared(self, Points queries, Py_ssize_t query, double* shared) noexcept nogil:
        cdef Py_ssize_t entry, posting, first, stop, row
        cdef double own, other, level = self.level_of(queries, query)
        if self.is_centred:
            for row in range(self.points.n_rows):
                shared[row] = -level * self.levels[row]
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            own, first = queries.values[entry], self.columns.starts[queries.indices[entry]]
            stop = self.columns.starts[queries.indices[entry] + 1]
            if not self.is_manhattan:
                for posting in range(first, stop):
                    shared[self.columns.indices[posting]] += own * self.columns.values[posting]
                continue
            for posting in range(first, stop):
                other = self.columns.values[posting]
                if (own > 0) == (other > 0):
                    shared[self.columns.indices[posting]] += min(fabs(own), fabs(other))

    cdef void scan(self, Points queries, Py_ssize_t query, double* shared,
                   Shortlist* shortlist) noexcept nogil:
        """Offer every row, and leave `shared` zeroed."""
        cdef Py_ssize_t row
        cdef const double* sizes = &self.sizes[0]
        cdef double measure, size = self.size_of(queries, query), limit = bound(shortlist)
        cdef double unit = self.term(self.unit)
        for row in range(self.points.n_rows):
            measure = size + sizes[row] - 2 * shared[row]
            shared[row] = 0
            if measure > limit:
                continue
            if measure < TRUSTED_SHARE * size:
                measure = self.exact_measure(queries, query, row)
            offer(shortlist, measure / unit, row)
            limit = bound(shortlist) * unit + ROUNDING * size

    cdef double exact_measure(self, Points queries, Py_ssize_t query,
                              Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t i = queries.starts[query], i_stop = queries.starts[query + 1]
        cdef Py_ssize_t j = self.points.starts[row], j_stop = self.points.starts[row + 1]
        cdef double total = 0
        cdef bint in_query, in_row
        while i < i_stop or j < j_stop:
            in_query = j == j_stop or i < i_stop and queries.indices[i] <= self.points.indices[j]
            in_row = i == i_stop or j < j_stop and self.points.indices[j] <= queries.indices[i]
            total += self.term((queries.values[i] if in_query else 0)
                               - (self.points.values[j] if in_row else 0))
            i, j = i + in_query, j + in_row
        return max(total - (self.level_of(queries, query) - self.levels[row]) ** 2, 0)

    cdef double size_of(self, Points points, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t entry
        cdef double total = 0
        for entry in range(points.starts[row], points.starts[row + 1]):
            total += self.term(points.values[entry])
        return total - self.level_of(points, row) ** 2

    cdef double level_of(self, Points points, Py_ssize_t row) noexcept nogil:
        """The last column only marks constant rows, and has no part in the mean."""
        cdef Py_ssize_t entry, n_columns = points.n_columns - 1
        cdef double total = 0
        if not self.is_centred:
            return 0
        for entry in range(points.starts[row], points.starts[row + 1]):
            total += points.values[entry] if points.indices[entry] < n_columns else 0
        return total / sqrt(n_columns)

    cdef inline double term(self, double gap) noexcept nogil:
        return fabs(gap) if self.is_manhattan else gap * gap
