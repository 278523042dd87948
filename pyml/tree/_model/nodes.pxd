# The node format of all tree models; `Trees` in trees.py describes it.

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from pyml.tree._model.level_sets cimport set_contains

cdef enum:
    CLASS_LEAVES = -1
    VECTOR_LEAVES = -2


cdef struct Node:
    double value
    int32_t rule, link


@cython.final
cdef class Nodes:
    cdef const Node[::1] nodes
    cdef const Py_ssize_t[::1] starts, outputs, slots
    cdef readonly const Py_ssize_t[::1] columns
    cdef const int32_t[::1] level_sets, mixed_classes
    cdef const double[::1] mixed_shares, base, origins
    cdef const double[:, ::1] leaf_vectors
    cdef double divisor, half_vote_weight
    cdef Py_ssize_t n_trees, n_squares
    cdef readonly Py_ssize_t n_outputs


cdef inline bint goes_right(const Node* node, double value,
                            const int32_t* level_sets) noexcept nogil:
    if value != value:
        return node.rule & 1
    if node.rule & 2:
        return set_contains(level_sets + <Py_ssize_t>node.value, <int32_t>value) != node.rule & 1
    return value > node.value


cdef inline float leaf_weight(const Node* leaf) noexcept nogil:
    cdef float weight
    memcpy(&weight, &leaf.link, sizeof(float))
    return weight


cdef inline void add_number(Nodes trees, Py_ssize_t output, double value, double factor,
                            double* scores, Py_ssize_t stride) noexcept nogil:
    scores[output * stride] += factor * value
    if trees.n_squares:
        value -= trees.origins[output]
        scores[(trees.n_squares + output) * stride] += factor * value * value


cdef inline void add_leaf(Nodes trees, Py_ssize_t output, const Node* leaf, double factor,
                          double* scores, Py_ssize_t stride) noexcept nogil:
    """Add factor times what a leaf predicts to scores[k * stride], for each output k."""
    cdef Py_ssize_t entry
    cdef double value = leaf.value
    if trees.half_vote_weight:
        factor *= leaf_weight(leaf) / (leaf_weight(leaf) + trees.half_vote_weight)
    if output >= 0:
        add_number(trees, output, value, factor, scores, stride)
    elif output == VECTOR_LEAVES:
        for entry in range(trees.leaf_vectors.shape[1]):
            add_number(trees, entry, trees.leaf_vectors[<Py_ssize_t>value, entry], factor, scores,
                       stride)
    elif value >= 0:
        scores[<Py_ssize_t>value * stride] += factor
    else:
        entry = <Py_ssize_t>(-1 - value)
        while trees.mixed_classes[entry] >= 0:
            scores[trees.mixed_classes[entry] * stride] += factor * trees.mixed_shares[entry]
            entry += 1
