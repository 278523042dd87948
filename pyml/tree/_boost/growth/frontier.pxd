cimport cython
from libc.stdint cimport int64_t

from pyml.tree._boost.growth.split cimport Parent, Rules, Split


cdef struct Node:
    Parent sums
    Split split
    int64_t weight
    int depth, left_child


@cython.final
cdef class Frontier:
    cdef list memory
    cdef Node* nodes
    cdef int* waiting
    cdef int* batch
    cdef int max_depth, batch_size, n_nodes, n_waiting, n_batch

    cdef void plant(self, int64_t total) noexcept nogil
    cdef void push(self, int node, const Split* split) noexcept nogil
    cdef void take_batch(self) noexcept nogil
    cdef void add_children(self, Node* node, int direction, const Rules* rules) noexcept nogil
    cdef void add_node(self, Parent sums, int depth) noexcept nogil
