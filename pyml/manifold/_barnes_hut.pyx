"""t-SNE's repulsion by the method of Barnes and Hut (1986), on a k-d tree.

A leaf is a bundle of points, which walk the tree together. Nodes are numbered depth first. Their
boxes are measured at every call, so the order of the points can be kept for a while: an old order
costs time, never accuracy.
"""

cimport cython
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyml._core.parallel cimport Interrupt, allocate, count_chunks
from pyml._core.simd.dispatch cimport BUNDLE, Body, kernels
from pyml._core.teams cimport team_size
from pyml._neighbors.shortlist cimport select

import numpy as np

cdef enum:
    CALLS_PER_ORDER = 6
    LIST_LENGTH = 1024


cdef struct Node:
    Body centre
    float[3] low, high
    float squared_size
    int32_t first_leaf, n_leaves


@cython.final
cdef class BarnesHut:
    """A node acts as one body where its diagonal is under `angle` times its distance.

    Angle 0 gives the exact sums, and needs no tree.
    """

    cdef Py_ssize_t n_points, n_leaves, n_axes, n_calls
    cdef float squared_angle
    cdef int threads
    cdef uint64_t[::1] keys  # a point's number, below the coordinate that it was last sorted by
    cdef Body* bodies
    cdef Node* nodes
    cdef list memory

    def __init__(self, Py_ssize_t n_points, Py_ssize_t n_axes, double angle, int threads):
        self.n_points, self.n_axes, self.n_leaves = n_points, n_axes, (n_points - 1) // BUNDLE + 1
        # On a line, no side of a box is shorter than its diagonal, and errors add up faster.
        self.squared_angle, self.memory = (angle / 2 if n_axes == 1 else angle) ** 2, []
        self.threads = min(threads, count_chunks(<double>n_points * n_points, 2 * threads))
        self.keys = np.arange(n_points, dtype=np.uint64)
        self.bodies = <Body*>allocate(self.memory, self.n_leaves * BUNDLE * sizeof(Body))
        self.nodes = <Node*>allocate(self.memory, 2 * self.n_leaves * sizeof(Node))

    def repel(self, const float[:, ::1] positions, float[:, ::1] out):
        """Write each point's sum of q^2 * gap, and return the sum of q over all pairs."""
        cdef double[::1] sums = np.empty(self.n_leaves)
        cdef Py_ssize_t leaf
        cdef Interrupt interrupt = Interrupt()
        with nogil:
            if self.squared_angle and self.n_calls % CALLS_PER_ORDER == 0:
                self.divide(positions, 0, self.n_leaves)
            self.n_calls += 1
            self.measure(positions, self.nodes, 0, self.n_leaves)
            for leaf in prange(self.n_leaves, num_threads=team_size(self.threads),
                               schedule="guided"):
                if not (leaf % 16 == 0 and interrupt.requested() or interrupt.stopped):
                    sums[leaf] = self.repel_leaf(leaf, out)
        interrupt.reraise()
        return float(np.sum(sums))

    cdef void divide(self, const float[:, ::1] positions, Py_ssize_t first_leaf,
                     Py_ssize_t n_leaves) noexcept nogil:
        """Order the points so that these leaves divide in half along the widest axis."""
        cdef uint64_t* keys = &self.keys[first_leaf * BUNDLE]
        cdef Py_ssize_t i, j, axis = 0, half = n_leaves // 2
        cdef Py_ssize_t count = min(n_leaves * BUNDLE, self.n_points - first_leaf * BUNDLE)
        cdef float low, high, value, widest = -1, origin = 0
        cdef uint32_t bits
        if n_leaves == 1:
            return
        for j in range(self.n_axes):
            low, high = INFINITY, -INFINITY
            for i in range(count):
                value = positions[<uint32_t>keys[i], j]
                low, high = min(low, value), max(high, value)
            if high - low > widest:
                axis, widest, origin = j, high - low, low
        for i in range(count):
            value = positions[<uint32_t>keys[i], axis] - origin  # so that its bits sort as it does
            memcpy(&bits, &value, 4)
            keys[i] = <uint64_t>bits << 32 | <uint32_t>keys[i]
        select(keys, count, half * BUNDLE)
        self.divide(positions, first_leaf, half)
        self.divide(positions, first_leaf + half, n_leaves - half)

    cdef void measure(self, const float[:, ::1] positions, Node* node, Py_ssize_t first_leaf,
                      Py_ssize_t n_leaves) noexcept nogil:
        cdef Py_ssize_t i, j, half = n_leaves // 2
        cdef Node* left = node + 1
        cdef Node* right = node + 2 * half
        cdef Body* body
        memset(node, 0, sizeof(Node))
        node.first_leaf, node.n_leaves = first_leaf, n_leaves
        for j in range(self.n_axes):
            node.low[j], node.high[j] = INFINITY, -INFINITY
        if n_leaves > 1:
            self.measure(positions, left, first_leaf, half)
            self.measure(positions, right, first_leaf + half, n_leaves - half)
            absorb(node, &left.centre, left.low, left.high, self.n_axes)
            absorb(node, &right.centre, right.low, right.high, self.n_axes)
        else:
            for i in range(first_leaf * BUNDLE, min((first_leaf + 1) * BUNDLE, self.n_points)):
                body = self.bodies + i
                body.mass = 1
                for j in range(self.n_axes):
                    body.position[j] = positions[<uint32_t>self.keys[i], j]
                absorb(node, body, body.position, body.position, self.n_axes)
        for j in range(self.n_axes):
            node.centre.position[j] /= node.centre.mass
            node.squared_size += (node.high[j] - node.low[j]) ** 2

    cdef double repel_leaf(self, Py_ssize_t leaf, float[:, ::1] out) noexcept nogil:
        cdef float[4][BUNDLE] bundle, sums
        cdef Py_ssize_t i, j, first = leaf * BUNDLE, count = min(BUNDLE, self.n_points - first)
        cdef double total = 0
        for i in range(BUNDLE):
            for j in range(3):
                bundle[j][i] = self.bodies[first + min(i, count - 1)].position[j]
        memset(sums, 0, sizeof(sums))
        if self.squared_angle:
            self.walk(bundle[0], sums[0])
        else:
            kernels.repel_bundle(bundle[0], self.n_axes == 3, self.bodies, self.n_points, sums[0])
        for i in range(count):
            total += sums[3][i]
            for j in range(self.n_axes):
                out[<uint32_t>self.keys[first + i], j] = sums[j][i]
        return total

    cdef void walk(self, const float* bundle, float* sums) noexcept nogil:
        cdef Body[LIST_LENGTH + BUNDLE] listed
        cdef float[3] low, high
        cdef Py_ssize_t i, j, first, count, n_listed = 0
        cdef const Node* node = self.nodes
        cdef const Node* stop = self.nodes + 2 * self.n_leaves - 1
        cdef float square, value
        for j in range(3):
            low[j] = high[j] = bundle[j * BUNDLE]
            for i in range(BUNDLE):
                value = bundle[j * BUNDLE + i]
                low[j], high[j] = min(low[j], value), max(high[j], value)
        while node < stop:
            square = 0
            for j in range(3):
                value = node.centre.position[j]
                square += (value - min(max(value, low[j]), high[j])) ** 2
            # Within a distance of about 1 the kernel is smooth, so even near nodes may merge.
            if node.squared_size < self.squared_angle * (square + <float>0.25):
                listed[n_listed] = node.centre
                n_listed, node = n_listed + 1, node + 2 * node.n_leaves - 1
            else:
                if node.n_leaves == 1:
                    first, count = node.first_leaf * BUNDLE, <Py_ssize_t>node.centre.mass
                    memcpy(listed + n_listed, self.bodies + first, BUNDLE * sizeof(Body))
                    n_listed += count
                node += 1
            if n_listed >= LIST_LENGTH or node >= stop:
                kernels.repel_bundle(bundle, self.n_axes == 3, listed, n_listed, sums)
                n_listed = 0


cdef inline void absorb(Node* node, const Body* body, const float* low, const float* high,
                        Py_ssize_t n_axes) noexcept nogil:
    """Leaves the centre's position as a sum, to be divided by its mass."""
    cdef Py_ssize_t j
    node.centre.mass += body.mass
    for j in range(n_axes):
        node.centre.position[j] += body.mass * body.position[j]
        node.low[j], node.high[j] = min(node.low[j], low[j]), max(node.high[j], high[j])
