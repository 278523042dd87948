cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t


# A training row in one tree. `target` is its value or its class.
cdef struct Sample:
    int32_t row, weight
    double target


# The least and the greatest of some bins.
cdef struct Span:
    int32_t low, high


@cython.final
cdef class RankMatrix:
    cdef readonly object bins
    cdef readonly Py_ssize_t n_rows, n_features
    cdef bint is_sparse
    cdef const uint16_t[:, ::1] by_feature, by_row
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] rows
    cdef const uint16_t[::1] stored
    cdef const Py_ssize_t[::1] zero_bins

    cdef Span gather(self, Py_ssize_t feature, const Sample* samples, Py_ssize_t count,
                     int32_t* values, int32_t* scratch) noexcept nogil
    cdef void gather_sparse(self, Py_ssize_t feature, const Sample* samples, Py_ssize_t count,
                            int32_t* values, int32_t* scratch) noexcept nogil
