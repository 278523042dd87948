cimport cython
from libc.stdint cimport int8_t, uint64_t

from pyml.tree._boost.growth.gain cimport Node, Rules
from pyml.tree._boost.growth.workspace cimport Buffer

# The side of a level. No row of the node has an UNSEEN one.
cdef enum:
    LEFT, RIGHT, UNSEEN


@cython.final
cdef class Frontier:
    cdef list memory
    cdef Node* nodes
    cdef int* waiting
    cdef int* batch
    cdef int* kept
    cdef int max_depth, max_nodes, max_held, max_batch, batch_size
    cdef int n_nodes, n_waiting, n_batch, n_kept
    cdef bint is_best_first, is_symmetric
    cdef const int8_t[::1] directions
    cdef Buffer sides

    cdef void plant(self, uint64_t seed, bint is_symmetric) noexcept nogil
    cdef void push(self, int node) noexcept nogil
    cdef bint split_batch(self, const Rules* rules) noexcept nogil
    cdef void add_children(self, int parent, const Rules* rules) noexcept nogil
    cdef bint has_room_below(self, int node, int n_levels) noexcept nogil
    cdef void sum_upwards(self) noexcept nogil
    cdef void prune(self) noexcept nogil
