"""Borůvka's algorithm: in each round, every component takes the lightest edge that leaves it.

Which of several edges with equal keys is taken does not matter. All minimum spanning trees have the
same components below each key, and the hierarchy is made of nothing else.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX

from pyml._core.parallel cimport allocate

import numpy as np

EDGE = np.dtype([("key", np.uint64), ("row", np.int32), ("other", np.int32)])


def edges_of(const int32_t[:] rows, const int32_t[:] others, const float[:] distances,
             const float[::1] cores):
    """The edges between these pairs of rows, as an array of `EDGE`."""
    cdef Edge[::1] edges = np.empty(rows.shape[0], EDGE)
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        edges[i] = Edge(edge_key(distances[i], cores[rows[i]], cores[others[i]]), rows[i],
                        others[i])
    return edges.base


def weights_of(edges):
    """The mutual reachability distance of each edge."""
    return (edges["key"] >> np.uint64(32)).astype(np.uint32).view(np.float32)


@cython.final
cdef class Forest:
    """Part of a minimum spanning tree. A round offers edges to the components, then merges them."""

    def __init__(self, neighbours, const float[::1] cores):
        cdef Py_ssize_t row, width = neighbours.rows.shape[1]
        self.n_rows = self.n_components = cores.shape[0]
        self.cores, self.memory = cores, []
        self.component_of = np.arange(self.n_rows, dtype=np.int32)
        self.sizes = np.ones(self.n_rows, np.int32)
        self.listed = np.array(neighbours.rows, order="C")
        self.distances = np.array(neighbours.distances, order="C")
        self.n_listed = np.full(self.n_rows, width, np.int32)
        self.floors = np.empty(self.n_rows, np.uint64)
        self.lightest = <Edge*>allocate(self.memory, self.n_rows * sizeof(Edge))
        self.chosen = <Edge*>allocate(self.memory, self.n_rows * sizeof(Edge))
        for row in range(self.n_rows):
            self.floors[row] = edge_key(self.distances[row, width - 1] if width else INFINITY,
                                        cores[row], 0)

    def offer_listed(self):
        """Begin a round with the edges to listed neighbours. Inner ones are dropped for good."""
        cdef Py_ssize_t row, rank, count
        cdef int32_t other, component
        cdef uint64_t key
        with nogil:
            for component in range(self.n_components):
                self.lightest[component].key = UINT64_MAX
            for row in range(self.n_rows):
                count, component = 0, self.component_of[row]
                for rank in range(self.n_listed[row]):
                    other = self.listed[row, rank]
                    self.listed[row, count] = other
                    self.distances[row, count] = self.distances[row, rank]
                    count += self.component_of[other] != component
                self.n_listed[row] = count
                for rank in range(count):
                    other = self.listed[row, rank]
                    key = edge_key(self.distances[row, rank], self.cores[row], self.cores[other])
                    self.offer(Edge(key, row, other))

    cdef void offer(self, Edge edge) noexcept nogil:
        cdef Edge* own = self.lightest + self.component_of[edge.row]
        cdef Edge* other = self.lightest + self.component_of[edge.other]
        if edge.key < own.key:
            own[0] = edge
        if edge.key < other.key:
            other[0] = edge

    def withhold_doubtful(self, Py_ssize_t most_rows):
        """A component takes no edge if over `most_rows` of its rows may have a lighter one."""
        cdef int32_t[::1] n_doubtful = np.zeros(self.n_components, np.int32)
        cdef Py_ssize_t row, component
        for row in range(self.n_rows):
            component = self.component_of[row]
            n_doubtful[component] += self.floors[row] < self.lightest[component].key
        for component in range(self.n_components):
            if n_doubtful[component] > most_rows:
                self.lightest[component].key = UINT64_MAX

    def merge(self):
        """End the round, and number the components anew. Returns whether any edge was taken."""
        cdef int32_t[::1] parents = np.arange(self.n_components, dtype=np.int32)
        cdef int32_t[::1] numbers = np.empty(self.n_components, np.int32)
        cdef int32_t first, second, component, n_before = self.n_components
        cdef Py_ssize_t row
        cdef Edge edge
        with nogil:
            for component in range(n_before):
                edge = self.lightest[component]
                if edge.key == UINT64_MAX:
                    continue
                first = find_root(&parents[0], self.component_of[edge.row])
                second = find_root(&parents[0], self.component_of[edge.other])
                if first != second:
                    parents[max(first, second)] = min(first, second)
                    self.chosen[self.n_edges] = edge
                    self.n_edges += 1
            self.n_components = 0
            for component in range(n_before):  # a parent comes before its children
                if parents[component] == component:
                    numbers[component], self.sizes[self.n_components] = self.n_components, 0
                    self.n_components += 1
                else:
                    numbers[component] = numbers[parents[component]]
            for row in range(self.n_rows):
                self.component_of[row] = component = numbers[self.component_of[row]]
                self.sizes[component] += 1
        return self.n_components < n_before

    def components(self):
        """The component of each row."""
        return np.array(self.component_of)

    def edges(self):
        """Those taken so far, in that order."""
        cdef Edge[::1] edges = np.empty(self.n_edges, EDGE)
        cdef Py_ssize_t i
        for i in range(self.n_edges):
            edges[i] = self.chosen[i]
        return edges.base
