cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.gain cimport Node


# A feature's entries in this tree's histograms. Entry 0 holds its gaps, and entry e its bins up to
# e * stride - phase.
cdef struct Entries:
    int32_t offset, count, stride, phase


@cython.final
cdef class FeatureSampler:
    cdef BinnedTable table
    cdef list memory
    cdef int32_t* chosen
    cdef uint8_t* is_chosen
    cdef Entries* entries
    cdef const uint8_t[:, ::1] interactions
    cdef int n_numbers, n_in_tree, n_entries
    cdef double share

    cdef void draw_for_tree(self, uint64_t seed, bint skips_categories) noexcept nogil
    cdef void mark_allowed(self, const Node* nodes, int node, uint8_t* allowed) noexcept nogil


cdef inline int last_bin_of(const Entries* entries, int entry, int n_bins) noexcept nogil:
    return min(entry * entries.stride - entries.phase, n_bins - 1)
