cimport cython
from libc.stdint cimport int32_t

from pyml._distances.points cimport Points


# Over a group's points. `turnover` is `squares` without the subtractions, so it bounds its error.
cdef struct Totals:
    double mass, squares, turnover
    Py_ssize_t size


@cython.final
cdef class GroupMeans:
    cdef Points points
    cdef const double[::1] weight_view
    cdef const double* weights
    cdef double[:, ::1] origins, sums, scratch
    cdef int32_t[::1] labels
    cdef int threads

    cdef void clear(self, const double[:, ::1] origins) noexcept
    cdef Totals* totals(self, Py_ssize_t group) noexcept nogil
    cdef Py_ssize_t follow(self, const int32_t* labels, const Py_ssize_t* rows,
                           Py_ssize_t count) except -1
    cdef Py_ssize_t follow_groups(self, const int32_t* labels, const Py_ssize_t* rows,
                                  Py_ssize_t start, Py_ssize_t stop, int part,
                                  int n_parts) noexcept nogil
    cdef bint write_mean(self, Py_ssize_t group, double* out) noexcept nogil
    cdef double scatter(self, Py_ssize_t group, const double* mean) noexcept nogil
