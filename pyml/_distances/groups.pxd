cimport cython
from libc.stdint cimport int32_t

from pyml._distances.points cimport Points


@cython.final
cdef class GroupMeans:
    cdef readonly object masses, sizes
    cdef Points points
    cdef const double[::1] weights
    cdef double[:, ::1] origins, sums, scratch
    cdef double[::1] mass_view
    cdef Py_ssize_t[::1] counts
    cdef int32_t[::1] labels
    cdef int threads

    cpdef Py_ssize_t assign(self, const int32_t[::1] labels) noexcept
    cdef bint write_mean(self, Py_ssize_t group, double* out) noexcept
