cimport cython
from libc.stdint cimport int32_t, uint8_t

from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.frontier cimport Frontier

cdef enum:
    LEARNERS, FOLLOWERS
cdef enum:
    LOOK_AHEAD = 16  # so many valid row numbers lie past the end of every list


cdef struct RowList:
    int32_t* rows
    int32_t size, buffer


@cython.final
cdef class Partition:
    cdef BinnedTable table
    cdef Frontier frontier
    cdef int n_blocks, threads
    cdef int32_t[:, ::1] buffers
    cdef RowList* lists
    cdef const Py_ssize_t[::1] train_starts, block_starts
    cdef const uint8_t* is_left_out

    cdef void plant(self, const uint8_t* is_left_out) noexcept nogil
    cdef void plant_block(self, int block) noexcept nogil
    cdef void divide_batch(self) noexcept nogil
    cdef void divide(self, int kind, int block, int node) noexcept nogil
    cdef void fetch_block(self, int block, const void* words) noexcept nogil
    cdef Py_ssize_t count(self, int node) noexcept nogil

    cdef inline RowList* list_of(self, int kind, int block, int node) noexcept nogil:
        return &self.lists[<Py_ssize_t>(2 * block + kind) * self.frontier.max_nodes + node]
