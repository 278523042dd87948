cimport cython
from libc.stdint cimport int32_t, uint64_t

from pyml._distances.points cimport Points


# A cluster's rows are order[start:stop], and those of its lighter side order[start:middle].
cdef struct Cut:
    Py_ssize_t start, middle, stop
    double side_mass, rest_mass


@cython.final
cdef class Splitter:
    cdef readonly object labels, means, masses, gains, costs
    cdef Points points
    cdef const double[::1] weights
    cdef int32_t[::1] label_view
    cdef double[:, ::1] mean_view, side_sums, scratch
    cdef double[::1] mass_view, gain_view, cost_view, scores
    cdef Py_ssize_t[::1] order
    cdef list memory
    cdef Cut* cuts
    cdef uint64_t seed
    cdef int threads

    cdef void write_halves(self, Py_ssize_t parent, Py_ssize_t child, double[:, ::1] means,
                           int32_t[::1] labels) noexcept
    cdef void find_cut(self, Py_ssize_t cluster, double* scratch) noexcept nogil
    cdef double draw(self, Py_ssize_t cluster, double* scratch, Py_ssize_t* drawn,
                     Py_ssize_t* loner) noexcept nogil
    cdef const double* origin(self, Py_ssize_t cluster) noexcept nogil
    cdef void project(self, Py_ssize_t cluster, double* scratch) noexcept nogil
    cdef bint divide(self, Cut* cut, Py_ssize_t ignored) noexcept nogil
    cdef double sum_side(self, Py_ssize_t cluster, double* scratch) noexcept nogil
