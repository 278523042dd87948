"""From a spanning tree to the tree of clusters (Campello, Moulavi and Sander, 2013).

As the distance falls, edges break. A piece of under `min_cluster_size` rows just leaves its
cluster. Where two or more larger pieces come apart, each is a new cluster. Edges with equal keys
break at once, so the result depends neither on the order of the rows nor on the spanning tree.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t

from pyml.cluster._density.forest cimport Edge, edge_key, find_root, weight_of

import numpy as np


def condense(edges, counts, const float[::1] cores, Py_ssize_t min_cluster_size):
    """Row i stands for counts[i] copies. The edges may be too many for a tree, or too few.

    Returns each cluster's parent, size and distance of birth, with a parent before its children;
    then each row's last cluster, and the distance at which it leaves that.
    """
    cdef Dendrogram tree = Dendrogram(edges[np.argsort(edges["key"])], counts)
    cdef const uint8_t[::1] is_large = tree.large_pieces(cores, min_cluster_size)
    cdef const int32_t[::1] n_large = tree.count_pieces(is_large)
    cdef Py_ssize_t node, above, n_clusters = 1, n_rows = cores.shape[0], root = 2 * n_rows - 2
    cdef int32_t[::1] clusters = np.zeros(root + 1, np.int32)
    cdef float[::1] exits = np.full(root + 1, np.inf, np.float32)
    cdef uint8_t[::1] has_left = np.full(root + 1, tree.sizes[root] < min_cluster_size)
    cdef int32_t[::1] parents = np.full(root + 1, -1, np.int32)
    cdef int32_t[::1] tops = np.full(root + 1, root, np.int32)  # the first node of each cluster
    cdef float[::1] births = np.full(root + 1, np.inf, np.float32)
    with nogil:
        for node in reversed(range(root)):
            above = tree.parents[node]
            clusters[node], exits[node] = clusters[above], exits[above]
            has_left[node] = has_left[above]
            if has_left[node] or tree.is_tied(node):
                continue
            if not is_large[node]:
                has_left[node], exits[node] = True, weight_of(tree.keys[above])
            elif n_large[above] > 1:
                parents[n_clusters], tops[n_clusters] = clusters[above], node
                births[n_clusters], clusters[node] = weight_of(tree.keys[above]), n_clusters
                n_clusters += 1
        for node in range(n_rows):
            if not has_left[node]:  # its own copies keep it in a cluster
                exits[node] = cores[node]
    return (np.array(parents[:n_clusters]), np.take(tree.sizes, tops[:n_clusters]),
            np.array(births[:n_clusters]), np.array(clusters[:n_rows]), np.array(exits[:n_rows]))


@cython.final
cdef class Dendrogram:
    """Single linkage. The first nodes are the rows, and each later one merges two earlier ones."""

    cdef Py_ssize_t n_rows, n_nodes
    cdef int32_t[::1] parents, roots
    cdef Py_ssize_t[::1] sizes
    cdef uint64_t[::1] keys

    def __init__(self, const Edge[::1] sorted_edges, counts):
        cdef Py_ssize_t i, size = 2 * len(counts) - 1
        self.n_rows = self.n_nodes = len(counts)
        self.parents, self.keys = np.zeros(size, np.int32), np.zeros(size, np.uint64)
        self.roots = np.arange(size, dtype=np.int32)
        self.sizes = np.append(counts, np.zeros(self.n_rows - 1, np.intp))
        with nogil:
            for i in range(sorted_edges.shape[0]):
                self.join(sorted_edges[i])
            for i in range(self.n_rows):  # parts with no known distance meet at infinity
                if self.n_nodes < size:
                    self.join(Edge(edge_key(INFINITY, 0, 0), 0, i))

    cdef inline void join(self, Edge edge) noexcept nogil:
        cdef int32_t first = find_root(&self.roots[0], edge.row)
        cdef int32_t second = find_root(&self.roots[0], edge.other), node = self.n_nodes
        if first != second:
            self.parents[first] = self.parents[second] = node
            self.roots[first] = self.roots[second] = node
            self.sizes[node], self.keys[node] = self.sizes[first] + self.sizes[second], edge.key
            self.n_nodes += 1

    cdef inline bint is_tied(self, Py_ssize_t node) noexcept nogil:
        """Whether this merge and the next one above are steps of one merge of many pieces."""
        return node >= self.n_rows and self.keys[node] == self.keys[self.parents[node]]

    cdef object large_pieces(self, const float[::1] cores, Py_ssize_t least):
        """Whether each node has enough rows to go on as a cluster.

        One that holds copies must also outlast the distance at which it parts, or else each point
        of a grid would be a cluster that dies as it is born.
        """
        cdef uint8_t[::1] is_large = np.zeros(self.n_nodes, np.bool_)
        cdef uint8_t[::1] has_copies = np.zeros(self.n_nodes, np.bool_)
        cdef float[::1] deaths = np.full(self.n_nodes, np.inf, np.float32)
        cdef Py_ssize_t node, above
        for node in range(self.n_nodes - 1):
            above = self.parents[node]
            has_copies[node] |= node < self.n_rows and self.sizes[node] > 1
            has_copies[above] |= has_copies[node]
            if self.sizes[node] >= least:
                deaths[node] = min(deaths[node], cores[node] if node < self.n_rows
                                   else weight_of(self.keys[node]))
                deaths[above] = min(deaths[above], deaths[node])
                is_large[node] = deaths[node] < weight_of(self.keys[above]) or not has_copies[node]
        return is_large.base

    cdef object count_pieces(self, const uint8_t[::1] is_counted):
        """For each merge, with those tied to it, how many of its pieces are counted."""
        cdef int32_t[::1] counts = np.zeros(self.n_nodes, np.int32)
        cdef Py_ssize_t node
        for node in range(self.n_nodes - 1):
            counts[self.parents[node]] += counts[node] if self.is_tied(node) else is_counted[node]
        for node in reversed(range(self.n_nodes - 1)):
            if self.is_tied(node):
                counts[node] = counts[self.parents[node]]
        return counts.base
