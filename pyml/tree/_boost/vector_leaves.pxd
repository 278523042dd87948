cimport cython
from libc.stdint cimport int32_t, uint64_t

from pyml.tree._boost.derivatives cimport Derivatives
from pyml.tree._boost.growth.grower cimport Grower
from pyml.tree._boost.growth.workspace cimport Buffer


@cython.final
cdef class VectorLeaves:
    cdef Derivatives train
    cdef float[::1] direction, gradients, hessians
    cdef double[:, ::1] chunk_sums, scores
    cdef double[::1] sums, leaf_numbers
    cdef int32_t[::1] leaves
    cdef double[:, :, ::1] leaf_sums
    cdef Buffer vectors
    cdef Py_ssize_t n_outputs, n_leaves
    cdef double ridge, lasso, rate, max_step

    cdef void project(self, uint64_t seed) noexcept nogil
    cdef void project_chunk(self, Py_ssize_t chunk) noexcept nogil
    cdef int sum_leaves(self, Grower grower) except -1 nogil
    cdef void sum_output(self, Py_ssize_t k) noexcept nogil
    cdef int add_leaves(self, Grower grower) except -1 nogil
    cdef void add_output(self, Py_ssize_t k) noexcept nogil
