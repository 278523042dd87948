"""Checks, in one pass, every number in the nodes that a walk or TreeSHAP uses as an index."""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t, uint16_t, uint32_t

from pyml.tree._model.nodes cimport CLASS_LEAVES, VECTOR_LEAVES, Node, leaf_weight

import numpy as np

cdef enum:
    MAX_DEPTH = 20_000  # TreeSHAP recurses on the C stack


def are_sound(trees, const Py_ssize_t[::1] n_levels):
    """`n_levels` is -1 for a numeric column. The caller has checked the other arrays of `trees`."""
    cdef const Node[::1] nodes = trees.nodes
    cdef const Py_ssize_t[::1] starts = trees.starts, outputs = trees.outputs
    cdef Py_ssize_t n_outputs = len(trees.base), n_mixed = len(trees.mixed_classes)
    cdef Py_ssize_t tree, i, left, n_vectors = len(trees.leaf_vectors)
    cdef const int32_t[::1] level_sets = trees.level_sets
    cdef uint16_t[::1] depths = np.zeros(nodes.shape[0], np.uint16)
    cdef const Node* node
    for tree in range(outputs.shape[0]):
        for i in range(starts[tree], starts[tree + 1]):
            node, left = &nodes[i], nodes[i].link
            if depths[i] > MAX_DEPTH or (depths[i] == 0) != (i == starts[tree]):
                return False
            if node.rule == -1:
                if not (0 < leaf_weight(node) < INFINITY and isfinite(node.value)):
                    return False
                if outputs[tree] == CLASS_LEAVES and not -n_mixed <= node.value < n_outputs:
                    return False
                if outputs[tree] == VECTOR_LEAVES and not 0 <= node.value < n_vectors:
                    return False
                continue
            # A node has one parent, which comes before it in the same tree.
            if not i < left < starts[tree + 1] - 1 or depths[left] or depths[left + 1]:
                return False
            depths[left] = depths[left + 1] = depths[i] + 1
            if not is_sound_split(node, n_levels, level_sets):
                return False
    return True


cdef inline bint is_sound_split(const Node* node, const Py_ssize_t[::1] n_levels,
                                const int32_t[::1] level_sets) noexcept nogil:
    if not 0 <= node.rule >> 2 < n_levels.shape[0]:
        return False
    cdef Py_ssize_t count = n_levels[node.rule >> 2]
    if not node.rule & 2:
        return count < 0 and node.value == node.value
    if count < 0 or not 0 <= node.value < level_sets.shape[0]:
        return False
    cdef const int32_t* words = &level_sets[<Py_ssize_t>node.value]
    cdef Py_ssize_t i, size = words[0]
    if node.value + max(size, -size) >= level_sets.shape[0]:
        return False
    for i in range(1, 1 - size):
        if not 0 <= words[i] < count:
            return False
    # A bitmap ends with its highest level.
    return size <= 0 or (32 * (size - 1) < count
                         and not <uint32_t>words[size] >> 1 >> min(count - 32 * size + 31, 31))
