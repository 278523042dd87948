# The node format of all tree models; `Trees` in _trees.py describes it.

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy


cdef struct Node:
    double value
    int32_t rule, link


@cython.final
cdef class Nodes:
    cdef const Node[::1] nodes
    cdef const Py_ssize_t[::1] starts, outputs, columns, slots
    cdef const uint8_t[::1] level_sets
    cdef const int32_t[::1] mixed_classes
    cdef const double[::1] mixed_shares, base
    cdef double divisor
    cdef Py_ssize_t n_trees, n_outputs


cdef inline bint goes_right(const Node* node, double value,
                            const uint8_t* level_sets) noexcept nogil:
    if value != value:
        return node.rule & 1
    if node.rule & 2:
        return level_sets[<Py_ssize_t>node.value + (<int>value >> 3)] >> (<int>value & 7) & 1
    return value > node.value


cdef inline float leaf_weight(const Node* leaf) noexcept nogil:
    cdef float weight
    memcpy(&weight, &leaf.link, sizeof(float))
    return weight


cdef inline void add_leaf(Nodes trees, Py_ssize_t output, double value, double factor,
                          double* scores, Py_ssize_t stride) noexcept nogil:
    """Add factor times what a leaf predicts to scores[k * stride], for each output k."""
    cdef Py_ssize_t entry
    if output >= 0:
        scores[output * stride] += factor * value
    elif value >= 0:
        scores[<Py_ssize_t>value * stride] += factor
    else:
        entry = <Py_ssize_t>(-1 - value)
        while trees.mixed_classes[entry] >= 0:
            scores[trees.mixed_classes[entry] * stride] += factor * trees.mixed_shares[entry]
            entry += 1
