cimport cython
from libc.stdint cimport int32_t

from pyml._distances.centres cimport Centres, Nearest, Panel
from pyml._distances.points cimport Points
from pyml.cluster._lloyd.neighbourhoods cimport Neighbourhoods


@cython.final
cdef class Assignment:
    cdef Points points
    cdef Centres centres
    cdef Neighbourhoods neighbourhoods
    cdef int32_t[::1] labels
    cdef float[:, ::1] deadlines, rounded_drifts
    cdef double[:, ::1] drifts
    cdef Py_ssize_t[::1] pending, counts, by_cluster, starts
    cdef Py_ssize_t n_pending
    cdef list memory
    cdef Panel* panels
    cdef int threads

    cdef int label_all(self, const int32_t[::1] hints) except -1
    cdef void add_moves(self, const double[::1] moves) noexcept
    cdef int update(self, bint exact, bint may_prune) except -1
    cdef void list_pending(self, bint exact) noexcept
    cdef int relabel_pending(self, bint by_neighbourhood, bint exact) except -1
    cdef void relabel_run(self, Py_ssize_t start, Py_ssize_t stop, bint by_neighbourhood,
                          bint exact, int thread) noexcept nogil
