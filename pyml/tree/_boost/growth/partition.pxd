cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.split cimport Split


@cython.final
cdef class Partition:
    cdef BinnedTable table
    cdef readonly int n_shards, n_lists
    cdef int32_t[:, ::1] buffers
    cdef int32_t[:, :, ::1] segments
    cdef uint8_t[::1] depths
    cdef const Py_ssize_t[::1] bounds
    cdef const uint32_t[::1] keys

    cdef void start_tree(self, int shard, double share, uint64_t seed) noexcept nogil
    cdef const int32_t* rows(self, int row_list, int node) noexcept nogil
    cdef Py_ssize_t size(self, int row_list, int node) noexcept nogil
    cdef Py_ssize_t count(self, int node) noexcept nogil
    cdef int64_t total(self, int node, const int64_t* values) noexcept nogil
    cdef int64_t sum_list(self, int row_list, int node, const int64_t* values) noexcept nogil
    cdef void divide(self, int row_list, int node, int left_child,
                     const Split* split) noexcept nogil


cdef void find_sides(const Split* split, bint categorical, int n_bins,
                     uint8_t* goes_right) noexcept nogil
