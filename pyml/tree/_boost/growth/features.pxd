cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from pyml.tree._boost.growth.gain cimport Node


@cython.final
cdef class FeatureSampler:
    cdef int32_t[::1] chosen, n_before
    cdef const uint8_t[:, ::1] interactions
    cdef int n_features, n_in_tree
    cdef double node_share
    cdef bint varies_by_node

    cdef void draw_for_tree(self, uint64_t seed) noexcept nogil
    cdef void draw_for_node(self, const Node* nodes, int node, uint8_t* allowed) noexcept nogil
    cdef void allow_interactions(self, const Node* nodes, int node, uint8_t* allowed) noexcept nogil
