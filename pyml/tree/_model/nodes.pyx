"""The compiled view of `Trees`, and sums over their subtrees."""

cimport cython
from libc.stdint cimport uint8_t

import numpy as np


@cython.final
cdef class Nodes:
    """`columns` lists the columns that some split uses, and `slots` maps them back.

    With `origins`, the outputs are followed by as many again, which sum (leaf - origin)^2.
    """

    def __init__(self, trees, origins=None):
        self.nodes, self.starts, self.outputs = trees.nodes, trees.starts, trees.outputs
        # Kernels take the address of the first word, so there is always one.
        self.level_sets = trees.level_sets if len(trees.level_sets) else np.zeros(1, np.int32)
        self.mixed_classes, self.mixed_shares = trees.mixed_classes, trees.mixed_shares
        self.leaf_vectors, self.base, self.divisor = trees.leaf_vectors, trees.base, trees.divisor
        self.half_vote_weight = trees.half_vote_weight
        if origins is not None:
            self.origins, self.n_squares = origins, len(origins)
            self.base = np.append(trees.base, np.zeros(len(origins)))
        self.n_trees, self.n_outputs = len(trees.outputs), self.base.shape[0]
        cdef uint8_t[::1] marks = np.zeros(1 + trees.n_columns, np.uint8)  # the first for leaves
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.nodes.shape[0]):
                marks[1 + (self.nodes[i].rule >> 2)] = True
        used = marks.base[1:]
        used[0] = True  # so that there is always something to read
        self.columns = np.flatnonzero(used)
        self.slots = np.where(used, np.cumsum(used, dtype=np.intp) - 1, -1)


def copy_nodes(trees, Node[::1] out, Py_ssize_t first, Py_ssize_t set_shift,
               Py_ssize_t mixed_shift, Py_ssize_t vector_shift):
    """Write the nodes to out[first:], for a model whose other arrays have moved by these shifts."""
    cdef const Node[::1] nodes = trees.nodes
    cdef const Py_ssize_t[::1] starts = trees.starts, outputs = trees.outputs
    cdef Py_ssize_t tree, i
    cdef Node node
    with nogil:
        for tree in range(outputs.shape[0]):
            for i in range(starts[tree], starts[tree + 1]):
                node = nodes[i]
                if node.rule >= 0:
                    node.link += first
                    if node.rule & 2:
                        node.value += set_shift
                elif outputs[tree] == VECTOR_LEAVES:
                    node.value += vector_shift
                elif outputs[tree] == CLASS_LEAVES and node.value < 0:
                    node.value -= mixed_shift
                out[first + i] = node


def copy_crowns(trees, Node[::1] out, Py_ssize_t max_nodes):
    """Write each tree's first nodes, level by level, and return where each tree's start.

    The value of a crown's leaf is the number of the tree's node in that place.
    """
    cdef const Node[::1] nodes = trees.nodes
    cdef const Py_ssize_t[::1] roots = trees.starts
    cdef Py_ssize_t[::1] starts = np.zeros(roots.shape[0], np.intp)
    cdef Py_ssize_t tree, i = 0, end = 0
    cdef Node node
    for tree in range(roots.shape[0] - 1):
        out[end] = Node(roots[tree], rule=-1, link=0)
        end += 1
        while i < end:
            node = nodes[<Py_ssize_t>out[i].value]
            if node.rule >= 0 and end + 2 <= starts[tree] + max_nodes:
                out[i] = Node(node.value, node.rule, link=end)
                out[end], out[end + 1] = Node(node.link, -1, 0), Node(node.link + 1, -1, 0)
                end += 2
            i += 1
        starts[tree + 1] = end
    return np.asarray(starts)


def subtree_sums(const Node[::1] nodes, Py_ssize_t first, double[::1] values):
    """Give each split the sum of its leaves' values, in place. nodes[0] has the number `first`."""
    cdef Py_ssize_t i, left
    for i in range(nodes.shape[0] - 1, -1, -1):
        if nodes[i].rule >= 0:
            left = nodes[i].link - first
            values[i] = values[left] + values[left + 1]
    return np.asarray(values)


def first_leaves(const Node[::1] nodes, const double[::1] n_leaves):
    """With each tree's leaves numbered from the left, the first one under every node."""
    cdef Py_ssize_t[::1] first = np.zeros(nodes.shape[0], np.intp)
    cdef Py_ssize_t i
    for i in range(nodes.shape[0]):
        if nodes[i].rule >= 0:
            first[nodes[i].link] = first[i]
            first[nodes[i].link + 1] = first[i] + <Py_ssize_t>n_leaves[nodes[i].link]
    return np.asarray(first)
