cimport cython
from libc.stdint cimport int32_t

from pyml._core.simd.dispatch cimport Curve, Law


@cython.final
cdef class Edges:
    cdef readonly Py_ssize_t n_points
    cdef readonly object graph
    cdef Py_ssize_t[::1] starts
    cdef int32_t[::1] others
    cdef float[::1] weights

    cdef void pull(self, Law law, const Curve* curve, const float* positions, Py_ssize_t width,
                   Py_ssize_t point, float factor, float* force) noexcept nogil
