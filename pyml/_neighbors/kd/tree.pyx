"""Exact search in a balanced tree of boxes over runs of rows.

Queries from one leaf walk the tree as a packet, so one vector kernel tests a box against them all.
A measure is a squared Euclidean distance or a Manhattan one, from differences in float64. That of
a box takes the same steps as those of its rows, so rounding never makes it the greater.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.string cimport memcpy

from pyml._core.parallel cimport Interrupt, allocate, count_chunks
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size
from pyml._neighbors.shortlist cimport bound, finish, new_shortlists, offer, restart, trim

import numpy as np

cdef double LARGEST = 1e150  # its square is still finite


@cython.final
cdef class KDTree:
    """Right for rows in any order, and fast for `tree_order`. Distances are in units of `unit`."""

    def __init__(self, rows, double unit, bint is_manhattan, int threads):
        self.n_rows, self.n_columns = rows.shape
        self.unit, self.is_manhattan, self.memory = unit, is_manhattan, []
        self.n_leaves = (self.n_rows + LEAF_ROWS - 1) // LEAF_ROWS
        self.panels = <double*>allocate(self.memory, 8 * self.n_leaves * LEAF_ROWS * self.n_columns)
        self.nodes = <Node*>allocate(self.memory, 2 * self.n_leaves * sizeof(Node))
        self.boxes = <double*>allocate(self.memory, 8 * 4 * self.n_leaves * self.n_columns)
        self.pack_leaves(Points(rows), threads)
        with nogil:
            self.add_node(0, self.n_leaves)

    cdef int pack_leaves(self, Points points, int threads) except -1:
        """The last leaf is filled up with the last row."""
        threads = min(threads, count_chunks(4.0 * self.n_rows * self.n_columns, 2 * threads))
        cdef double[:, ::1] scratch = np.empty((threads, self.n_columns + 16))
        cdef Py_ssize_t leaf, lane
        for leaf in prange(self.n_leaves, nogil=True, num_threads=team_size(threads),
                           schedule="static"):
            for lane in range(LEAF_ROWS):
                self.load(points, min(leaf * LEAF_ROWS + lane, self.n_rows - 1),
                          &scratch[threadid(), 0])
                set_lane(self.panels + leaf * LEAF_ROWS * self.n_columns, lane,
                         &scratch[threadid(), 0], self.n_columns)
        return 0

    cdef Py_ssize_t add_node(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t node = self.n_nodes
        self.n_nodes += 1
        self.nodes[node].first, self.nodes[node].stop = first, stop
        if stop - first == 1:
            self.enclose_leaf(node)
        else:
            self.add_node(first, (first + stop) // 2)
            self.nodes[node].right = self.add_node((first + stop) // 2, stop)
            self.enclose_children(node)
        return node

    cdef void enclose_leaf(self, Py_ssize_t node) noexcept nogil:
        """A box is the least value of each column, then the greatest."""
        cdef Py_ssize_t j, lane, n_columns = self.n_columns
        cdef const double* values = self.panels + n_columns * LEAF_ROWS * self.nodes[node].first
        cdef double* box = self.boxes + 2 * n_columns * node
        cdef double low, high
        for j in range(n_columns):
            low, high = INFINITY, -INFINITY
            for lane in range(LEAF_ROWS):
                low, high = min(low, values[lane]), max(high, values[lane])
            box[j], box[n_columns + j], values = low, high, values + LEAF_ROWS

    cdef void enclose_children(self, Py_ssize_t node) noexcept nogil:
        """Also finds the column that divides them: the one in which they overlap least."""
        cdef Py_ssize_t j, d = self.n_columns
        cdef double* box = self.boxes + 2 * d * node
        cdef const double* left = box + 2 * d
        cdef const double* right = self.boxes + 2 * d * self.nodes[node].right
        cdef double gap, widest = -INFINITY
        for j in range(d):
            box[j], box[d + j] = min(left[j], right[j]), max(left[d + j], right[d + j])
            gap = (right[j] - left[d + j]) / (box[d + j] - box[j]) if box[d + j] > box[j] else -1
            if gap > widest:
                widest, self.nodes[node].column = gap, j
                self.nodes[node].threshold = (right[j] + left[d + j]) / 2

    cdef void load(self, Points points, Py_ssize_t row, double* out) noexcept nogil:
        cdef Py_ssize_t j
        cdef double scale = 1 / self.unit
        points.load(row, out)
        for j in range(self.n_columns):
            out[j] = max(-LARGEST, min(scale * out[j], LARGEST))

    def search(self, Points queries, const int32_t[::1] excluded, Py_ssize_t k, int threads):
        """The k nearest rows of each query, but for the one `excluded`, and their distances.

        A query that excludes a row is taken to be that row, which only steers the search.
        """
        own = np.asarray(excluded)
        homes = self.homes_of(queries) if (own < 0).any() else own // LEAF_ROWS
        cdef const Py_ssize_t[::1] order = np.argsort(homes, kind="stable")
        cdef const Py_ssize_t[::1] cuts = packet_cuts(homes[order.base])
        cdef int32_t[:, ::1] found = np.empty((queries.n_rows, k), np.int32)
        cdef float[:, ::1] distances = np.empty((queries.n_rows, k), np.float32)
        cdef Py_ssize_t group, lane, query, count, d = self.n_columns
        threads = min(threads, count_chunks(100.0 * queries.n_rows * (k + d), 2 * threads))
        cdef list memory = []
        cdef Packet* packets = self.new_packets(memory, threads)
        cdef Shortlist* all_shortlists = new_shortlists(memory, threads * LEAF_ROWS, k)
        cdef Packet* packet
        cdef Shortlist* shortlists
        cdef Interrupt interrupt = Interrupt()
        for group in prange(cuts.shape[0] - 1, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic", chunksize=4):
            if interrupt.requested():
                continue
            packet, shortlists = packets + threadid(), all_shortlists + threadid() * LEAF_ROWS
            count = cuts[group + 1] - cuts[group]
            for lane in range(count):
                query = order[cuts[group] + lane]
                self.load(queries, query, packet.rows + lane * d)
                set_lane(packet.panel, lane, packet.rows + lane * d, d)
                restart(shortlists + lane, excluded[query])
                packet.limits[lane] = INFINITY
            self.start(packet, first_lanes(count))
            self.search_packet(packet, shortlists)
            for lane in range(count):
                query = order[cuts[group] + lane]
                finish(shortlists + lane, not self.is_manhattan, &found[query, 0],
                       &distances[query, 0])
        interrupt.reraise()
        return found.base, distances.base

    cdef object homes_of(self, Points queries):
        """The leaf that each query comes to first."""
        cdef int32_t[::1] homes = np.empty(queries.n_rows, np.int32)
        cdef double[::1] point = np.empty(self.n_columns)
        cdef Py_ssize_t query
        cdef const Node* node
        with nogil:
            for query in range(queries.n_rows):
                self.load(queries, query, &point[0])
                node = self.nodes
                while node.right:
                    node = node + 1 if is_left(&point[0], node) else self.nodes + node.right
                homes[query] = node.first
        return homes.base

    cdef void search_packet(self, Packet* packet, Shortlist* shortlists) noexcept nogil:
        cdef uint32_t lanes, near
        cdef int lane, slot
        cdef int32_t first
        cdef Shortlist* shortlist
        while self.advance(packet):
            if self.nodes[packet.node].right:
                self.descend(packet)
                continue
            lanes, first = packet.lanes, self.nodes[packet.node].first * LEAF_ROWS
            while lanes:
                lane, lanes = lowest_lane(lanes), lanes & (lanes - 1)
                near, shortlist = self.measure_leaf(packet, lane), shortlists + lane
                if not near:
                    continue
                while near:
                    slot, near = lowest_lane(near), near & (near - 1)
                    offer(shortlist, rounded(packet.measures[slot]), first + slot)
                if packet.limits[lane] == INFINITY:
                    trim(shortlist)
                packet.limits[lane] = bound(shortlist)

    cdef Packet* new_packets(self, list owner, int count) except NULL:
        cdef Packet* packets = <Packet*>allocate(owner, count * sizeof(Packet))
        cdef int i
        for i in range(count):
            packets[i].panel = <double*>allocate(owner, 8 * LEAF_ROWS * self.n_columns)
            packets[i].rows = <double*>allocate(owner, 8 * LEAF_ROWS * self.n_columns)
        return packets

    cdef void take_leaf(self, Packet* packet, Py_ssize_t leaf) noexcept nogil:
        """Make the rows of a leaf the packet's queries."""
        cdef Py_ssize_t lane, j, size = LEAF_ROWS * self.n_columns
        memcpy(packet.panel, self.panels + leaf * size, size * sizeof(double))
        for lane in range(LEAF_ROWS):
            for j in range(self.n_columns):
                packet.rows[lane * self.n_columns + j] = packet.panel[j * LEAF_ROWS + lane]

    cdef void start(self, Packet* packet, uint32_t lanes) noexcept nogil:
        packet.n_waiting = 0
        put_off(packet, 0, lanes)

    cdef bint advance(self, Packet* packet) noexcept nogil:
        """Move to the next node whose box is within the limit of some lane, if there is one."""
        while packet.n_waiting:
            packet.n_waiting -= 1
            packet.node = packet.waiting_nodes[packet.n_waiting]
            packet.lanes = packet.waiting_lanes[packet.n_waiting] & kernels.lanes_near_box(
                self.is_manhattan, packet.panel, self.n_columns,
                self.boxes + 2 * self.n_columns * packet.node, packet.limits)
            if packet.lanes:
                return True
        return False

    cdef void descend(self, Packet* packet) noexcept nogil:
        """The child on the side of the first lane comes next, so that limits shrink early."""
        cdef const Node* node = self.nodes + packet.node
        cdef bint left = is_left(packet.rows + lowest_lane(packet.lanes) * self.n_columns, node)
        put_off(packet, node.right if left else packet.node + 1, packet.lanes)
        put_off(packet, packet.node + 1 if left else node.right, packet.lanes)

    cdef uint32_t measure_leaf(self, Packet* packet, int lane) noexcept nogil:
        """Measure from one lane to the rows of the leaf, and mark those within its limit."""
        cdef Py_ssize_t first = self.nodes[packet.node].first * LEAF_ROWS
        return first_lanes(self.n_rows - first) & kernels.lanes_near_point(
            self.is_manhattan, self.panels + first * self.n_columns, self.n_columns,
            packet.rows + lane * self.n_columns, packet.limits[lane], packet.measures)


cdef inline bint is_left(const double* point, const Node* node) noexcept nogil:
    return point[node.column] < node.threshold


cdef inline void put_off(Packet* packet, int32_t node, uint32_t lanes) noexcept nogil:
    packet.waiting_nodes[packet.n_waiting], packet.waiting_lanes[packet.n_waiting] = node, lanes
    packet.n_waiting += 1


cdef inline void set_lane(double* panel, Py_ssize_t lane, const double* row,
                          Py_ssize_t n_columns) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n_columns):
        panel[j * LEAF_ROWS + lane] = row[j]


cdef object packet_cuts(const int32_t[::1] homes):
    """Where queries, sorted by home, divide into packets."""
    cdef Py_ssize_t[::1] cuts = np.zeros(homes.shape[0] + 1, np.intp)
    cdef Py_ssize_t i, count = 0
    for i in range(1, homes.shape[0] + 1):
        if i == homes.shape[0] or homes[i] != homes[i - 1] or i - cuts[count] == LEAF_ROWS:
            count += 1
            cuts[count] = i
    return cuts[:count + 1]
