cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t

from pyml._core.parallel cimport Interrupt
from pyml._core.simd.dispatch cimport Span


@cython.final
cdef class RankMatrix:
    cdef readonly object bins
    cdef readonly Py_ssize_t n_rows, n_features
    cdef readonly bint is_sparse
    cdef Interrupt interrupt
    cdef const uint16_t[:, ::1] by_feature, by_row
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] features
    cdef const uint16_t[::1] stored

    cdef Span gather(self, Py_ssize_t feature, const int32_t* rows, Py_ssize_t count,
                     int32_t* values) noexcept nogil
