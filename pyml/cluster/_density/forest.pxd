cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef struct Edge:
    uint64_t key
    int32_t row, other


cdef union SingleBits:
    float number
    uint32_t pattern


@cython.final
cdef class Forest:
    cdef readonly Py_ssize_t n_components, n_edges
    cdef Py_ssize_t n_rows
    cdef const float[::1] cores
    cdef int32_t[::1] component_of, sizes, n_listed
    cdef int32_t[:, ::1] listed
    cdef float[:, ::1] distances
    cdef uint64_t[::1] floors  # for each row, no unlisted edge to another component is lighter
    cdef Edge* lightest  # for each component, of the edges known to leave it
    cdef Edge* chosen
    cdef list memory

    cdef void offer(self, Edge edge) noexcept nogil


cdef inline uint64_t edge_key(float distance, float core, float other_core) noexcept nogil:
    """Keys sort by mutual reachability, max(distance, core, other core), and then by distance."""
    cdef SingleBits weight, length
    weight.number, length.number = max(distance, core, other_core), distance
    return <uint64_t>weight.pattern << 32 | length.pattern


cdef inline float weight_of(uint64_t key) noexcept nogil:
    cdef SingleBits bits
    bits.pattern = key >> 32
    return bits.number


cdef inline float distance_of(uint64_t key) noexcept nogil:
    return weight_of(key << 32)


cdef inline int32_t find_root(int32_t* parents, int32_t node) noexcept nogil:
    """In a union-find structure, whose paths it halves on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
