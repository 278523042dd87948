cimport cython
from libc.stdint cimport int64_t

from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.partition cimport Partition


@cython.final
cdef class Histograms:
    cdef BinnedTable table
    cdef Partition partition
    cdef int threads, n_partials, n_free, n_pairs
    cdef bint is_shard
    cdef int64_t[:, ::1] slots, scratch
    cdef int64_t[:, :, ::1] partials
    cdef int[::1] slot_of, free_slots, built, derived

    cdef void plant(self) noexcept nogil
    cdef void add_pair(self, int parent, int built, int derived) noexcept nogil
    cdef void release(self, int node) noexcept nogil
    cdef int64_t* of(self, int node) noexcept nogil
    cdef void fill(self, const int64_t* cells) noexcept nogil
    cdef void fill_tile(self, int partial, int tile, const int64_t* cells,
                        int64_t* scratch) noexcept nogil
    cdef void complete(self, int pair, int first, int stop, int64_t total) noexcept nogil
