"""Finds in a k-d tree the edges that a Borůvka round needs beyond the lists of neighbours.

A row searches only if its floor is below its component's lightest edge so far, and only as far as
that edge allows. Threads share these bounds without a lock: a lost update leaves the key of another
real edge, which costs time but cannot hide a lighter one.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport UINT64_MAX, int32_t, uint32_t, uint64_t

from pyml._core.parallel cimport Interrupt, allocate, count_chunks
from pyml._core.teams cimport team_size
from pyml._neighbors.kd.tree cimport LEAF_ROWS, KDTree, Node, Packet, lowest_lane, rounded
from pyml.cluster._density.forest cimport Edge, Forest, distance_of, edge_key, weight_of

import numpy as np


cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED"
    uint64_t atomic_load "__atomic_load_n"(uint64_t* source, int order)
    void atomic_store "__atomic_store_n"(uint64_t* target, uint64_t value, int order)


cdef enum:
    MIXED = -1  # in place of a node's component

cdef double MARGIN = 1 + 1e-6  # covers the rounding of a measure to a distance in float32


# The rows of one leaf and one component, which search together.
cdef struct Party:
    Py_ssize_t first_row
    int32_t component
    uint32_t lanes  # those that may still find a key below the bound
    uint64_t bound


@cython.final
cdef class EdgeSearch:
    """The rows of the forest are those of the tree."""

    cdef Forest forest
    cdef KDTree tree
    cdef float[::1] least_cores  # of each node
    cdef int32_t[::1] node_components
    cdef uint64_t[::1] bounds  # of each component
    cdef Edge* found  # by each row, in this round
    cdef list memory

    def __init__(self, Forest forest, KDTree tree):
        cdef Py_ssize_t node
        cdef Node* nodes = tree.nodes
        self.forest, self.tree, self.memory = forest, tree, []
        self.found = <Edge*>allocate(self.memory, tree.n_rows * sizeof(Edge))
        self.bounds = np.empty(tree.n_rows, np.uint64)
        self.node_components = np.empty(tree.n_nodes, np.int32)
        self.least_cores = np.empty(tree.n_nodes, np.float32)
        cdef float[::1] of_leaves = np.minimum.reduceat(forest.cores,
                                                        np.arange(0, tree.n_rows, LEAF_ROWS))
        for node in reversed(range(tree.n_nodes)):
            self.least_cores[node] = (
                min(self.least_cores[node + 1], self.least_cores[nodes[node].right])
                if nodes[node].right else of_leaves[nodes[node].first])

    def offer_unlisted(self, int threads):
        """Leave each component with its true lightest edge, or with none."""
        cdef Forest forest = self.forest
        cdef Py_ssize_t leaf, row, component
        # The largest component would search longest, and the others will come to it anyway.
        cdef Py_ssize_t largest = np.argmax(forest.sizes[:forest.n_components])
        threads = min(threads, count_chunks(100.0 * forest.n_rows, 2 * threads))
        cdef list memory = []
        cdef Packet* packets = self.tree.new_packets(memory, threads)
        cdef Interrupt interrupt = Interrupt()
        self.mark_nodes()
        for component in range(forest.n_components):
            self.bounds[component] = 0 if component == largest else forest.lightest[component].key
        for leaf in prange(self.tree.n_leaves, nogil=True, num_threads=team_size(threads),
                           schedule="dynamic", chunksize=8):
            if not interrupt.requested():
                self.search_from(leaf, packets + threadid())
        interrupt.reraise()
        for row in range(forest.n_rows):
            if self.found[row].key != UINT64_MAX:
                forest.offer(self.found[row])
        forest.lightest[largest].key = UINT64_MAX

    cdef void mark_nodes(self) noexcept nogil:
        """Note the component of each node whose rows all belong to one."""
        cdef const int32_t* component_of = &self.forest.component_of[0]
        cdef Py_ssize_t node, row, first
        cdef int32_t component
        cdef bint is_mixed
        for node in reversed(range(self.tree.n_nodes)):
            if self.tree.nodes[node].right:
                component = self.node_components[node + 1]
                is_mixed = component != self.node_components[self.tree.nodes[node].right]
            else:
                first = LEAF_ROWS * <Py_ssize_t>self.tree.nodes[node].first
                component, is_mixed = component_of[first], False
                for row in range(first, min(first + LEAF_ROWS, self.tree.n_rows)):
                    is_mixed |= component_of[row] != component
            self.node_components[node] = MIXED if is_mixed else component

    cdef void search_from(self, Py_ssize_t leaf, Packet* packet) noexcept nogil:
        cdef Py_ssize_t row, first = leaf * LEAF_ROWS
        cdef uint32_t waiting = 0
        cdef Party party
        for row in range(first, min(first + LEAF_ROWS, self.tree.n_rows)):
            self.found[row].key = UINT64_MAX
            if self.forest.floors[row] < self.bound_of(self.forest.component_of[row]):
                waiting |= <uint32_t>1 << (row - first)
        if waiting:
            self.tree.take_leaf(packet, leaf)
        while waiting:
            party.first_row, party.bound = first, UINT64_MAX
            party.component = self.forest.component_of[first + lowest_lane(waiting)]
            party.lanes = waiting & ~self.outsiders(first, party.component, INFINITY)
            waiting &= ~party.lanes
            self.walk(&party, packet)

    cdef void walk(self, Party* party, Packet* packet) noexcept nogil:
        cdef uint32_t members = party.lanes
        cdef Py_ssize_t row
        self.tighten(party, packet, self.bound_of(party.component))
        self.tree.start(packet, party.lanes)
        while party.lanes and self.tree.advance(packet):
            if (self.node_components[packet.node] == party.component
                    or edge_key(0, self.least_cores[packet.node], 0) >= party.bound):
                continue
            if self.tree.nodes[packet.node].right:
                self.tree.descend(packet)
            else:
                self.visit(party, packet)
        while members:
            row, members = party.first_row + lowest_lane(members), members & (members - 1)
            self.forest.floors[row] = max(self.forest.floors[row], party.bound)

    cdef void visit(self, Party* party, Packet* packet) noexcept nogil:
        cdef Py_ssize_t row, other
        cdef Py_ssize_t first = LEAF_ROWS * <Py_ssize_t>self.tree.nodes[packet.node].first
        cdef uint32_t targets = self.outsiders(first, party.component, weight_of(party.bound))
        cdef uint32_t near, lanes = packet.lanes if targets else 0
        cdef uint64_t key, best = min(party.bound, self.bound_of(party.component))
        cdef double measure, distance
        while lanes:
            near = targets & self.tree.measure_leaf(packet, lowest_lane(lanes))
            row, lanes = party.first_row + lowest_lane(lanes), lanes & (lanes - 1)
            while near:
                other, near = first + lowest_lane(near), near & (near - 1)
                measure = rounded(packet.measures[other - first])
                distance = min(measure if self.tree.is_manhattan else sqrt(measure), FLT_MAX)
                key = edge_key(<float>distance, self.forest.cores[row], self.forest.cores[other])
                if key < best:
                    best, self.found[row] = key, Edge(key, row, other)
                    atomic_store(&self.bounds[party.component], key, RELAXED)
        if best < party.bound:
            self.tighten(party, packet, best)

    cdef void tighten(self, Party* party, Packet* packet, uint64_t bound) noexcept nogil:
        """Set how far each lane must look for a key below this one."""
        cdef uint32_t lanes = party.lanes
        cdef float weight = weight_of(bound)
        cdef double reach
        cdef int lane
        party.bound = bound
        while lanes:
            lane, lanes = lowest_lane(lanes), lanes & (lanes - 1)
            # If the row's own core distance is the weight, only a shorter edge has a lesser key.
            reach = (distance_of(bound) if weight == self.forest.cores[party.first_row + lane]
                     else weight)
            # "No edge" reads as NaN, and a distance that float32 cannot hold as FLT_MAX.
            reach = MARGIN * reach if reach < FLT_MAX else INFINITY
            packet.limits[lane] = reach if self.tree.is_manhattan else reach * reach
            if self.forest.floors[party.first_row + lane] >= bound:
                packet.limits[lane] = -1
                party.lanes &= ~(<uint32_t>1 << lane)

    cdef inline uint32_t outsiders(self, Py_ssize_t first, int32_t component,
                                   float weight) noexcept nogil:
        """The rows of a leaf that are in other components, with no core distance above `weight`."""
        cdef const int32_t* component_of = &self.forest.component_of[first]
        cdef const float* cores = &self.forest.cores[first]
        cdef uint32_t lanes = 0
        cdef Py_ssize_t i
        for i in range(min(<Py_ssize_t>LEAF_ROWS, self.tree.n_rows - first)):
            lanes |= <uint32_t>((component_of[i] != component) & (not cores[i] > weight)) << i
        return lanes

    cdef inline uint64_t bound_of(self, int32_t component) noexcept nogil:
        return atomic_load(&self.bounds[component], RELAXED)
