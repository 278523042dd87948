"""Checks, in one pass, every number in the nodes that a walk or TreeSHAP uses as an index."""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport uint16_t

from pyml.tree._model.nodes cimport Node, leaf_weight

import numpy as np

cdef enum:
    MAX_DEPTH = 20_000  # TreeSHAP recurses on the C stack


def are_sound(trees, const Py_ssize_t[::1] n_levels):
    """`n_levels` is -1 for a numeric column. The caller has checked the other arrays of `trees`."""
    cdef const Node[::1] nodes = trees.nodes
    cdef const Py_ssize_t[::1] starts = trees.starts, outputs = trees.outputs
    cdef Py_ssize_t n_outputs = len(trees.base), n_mixed = len(trees.mixed_classes)
    cdef Py_ssize_t tree, i, left, n_set_bytes = len(trees.level_sets)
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
                if outputs[tree] < 0 and not -n_mixed <= node.value < n_outputs:
                    return False
                continue
            # A node has one parent, which comes before it in the same tree.
            if not i < left < starts[tree + 1] - 1 or depths[left] or depths[left + 1]:
                return False
            depths[left] = depths[left + 1] = depths[i] + 1
            if not is_sound_split(node, n_levels, n_set_bytes):
                return False
    return True


cdef inline bint is_sound_split(const Node* node, const Py_ssize_t[::1] n_levels,
                                Py_ssize_t n_set_bytes) noexcept nogil:
    if not 0 <= node.rule >> 2 < n_levels.shape[0]:
        return False
    cdef Py_ssize_t count = n_levels[node.rule >> 2]
    if node.rule & 2:
        return count > 0 and 0 <= node.value <= n_set_bytes - (count + 7) // 8
    return count < 0 and node.value == node.value
