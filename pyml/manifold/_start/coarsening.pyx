"""Passes over a graph that split it, shrink it, and smooth values on it."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.teams cimport team_size

import numpy as np

from pyml.manifold._adjacency import Adjacency

# Under 1, or a graph with two sides would swap their values for ever.
cdef float DAMPING = 0.7


def find_components(graph, float least_weight):
    """Each node's component, and each component's depth in hops from its first node.

    Only edges over `least_weight` join nodes.
    """
    cdef const Py_ssize_t[::1] starts = graph.starts
    cdef const int32_t[::1] others = graph.others
    cdef const float[::1] weights = graph.weights
    cdef Py_ssize_t root, node, edge, head = 0, tail = 0, count = 0, n = len(graph)
    cdef int32_t[::1] labels = np.full(n, -1, np.int32), hops = np.zeros(n, np.int32)
    cdef int32_t[::1] queue = np.empty(n, np.int32), depths = np.empty(n, np.int32)
    cdef Interrupt interrupt = Interrupt()
    with nogil:
        for root in range(n):
            if labels[root] >= 0:
                continue
            labels[root], queue[tail] = count, root
            tail += 1
            while head < tail and not (head % 4096 == 0 and interrupt.requested()):
                node = queue[head]
                head += 1
                for edge in range(starts[node], starts[node + 1]):
                    if labels[others[edge]] < 0 and weights[edge] > least_weight:
                        labels[others[edge]], hops[others[edge]] = count, hops[node] + 1
                        queue[tail] = others[edge]
                        tail += 1
            depths[count] = hops[queue[tail - 1]]
            count += 1
    interrupt.reraise()
    return labels.base, depths.base[:count]


def aggregate(graph):
    """A group for each node of a connected graph. Groups have two nodes or more, about three.

    A node joins the neighbour that owes it the largest share of its weight, so hubs do not grow.
    """
    cdef const Py_ssize_t[::1] starts = graph.starts
    cdef const int32_t[::1] others = graph.others
    cdef const float[::1] weights = graph.weights, degrees = graph.degrees
    cdef int32_t[::1] groups = np.full(len(graph), -1, np.int32)
    cdef Py_ssize_t node, edge, partner, count = 0
    cdef float share, best
    with nogil:
        for node in range(groups.shape[0]):
            if groups[node] >= 0:
                continue
            partner, best = node, -1
            for edge in range(starts[node], starts[node + 1]):
                share = weights[edge] / degrees[others[edge]]
                if share > best and others[edge] != node:
                    partner, best = others[edge], share
            if groups[partner] < 0:
                groups[partner] = count
                count += 1
            groups[node] = groups[partner]
    return groups.base


def contract(graph, const int32_t[::1] groups, const Py_ssize_t[::1] members):
    """The graph of the groups, in which the weights between two groups add up.

    `members` lists the nodes to keep, in the order of their groups; all others have the group -1.
    The weight within a group becomes a loop.
    """
    cdef const Py_ssize_t[::1] starts = graph.starts
    cdef const int32_t[::1] others = graph.others
    cdef const float[::1] weights = graph.weights
    cdef Py_ssize_t i, edge, slot, count = 0, room = 0
    cdef Py_ssize_t n_groups = groups[members[members.shape[0] - 1]] + 1
    cdef int32_t group, other
    cdef bint is_new
    for i in range(members.shape[0]):
        room += starts[members[i] + 1] - starts[members[i]]
    cdef Py_ssize_t[::1] new_starts = np.zeros(n_groups + 1, np.intp)
    cdef Py_ssize_t[::1] slots = np.full(n_groups, -1, np.intp)  # of the latest edge to each
    cdef int32_t[::1] new_others = np.empty(room, np.int32)
    cdef float[::1] new_weights = np.zeros(room, np.float32)
    cdef Interrupt interrupt = Interrupt()
    with nogil:
        for i in range(members.shape[0]):
            if i % 4096 == 0 and interrupt.requested():
                break
            group = groups[members[i]]
            for edge in range(starts[members[i]], starts[members[i] + 1]):
                other = groups[others[edge]]
                if other >= 0:
                    # No branch: half of the edges are new, in no pattern.
                    is_new = slots[other] < new_starts[group]
                    slot = slots[other] + is_new * (count - slots[other])
                    slots[other], new_others[slot] = slot, other
                    new_weights[slot] += weights[edge]
                    count += is_new
            new_starts[group + 1] = count
    interrupt.reraise()
    return Adjacency(new_starts.base, new_others.base[:count], new_weights.base[:count])


def smooth(graph, positions, int n_sweeps, int threads):
    """Move each node toward the weighted mean of its neighbours. The width is even."""
    cdef const Py_ssize_t[::1] starts = graph.starts
    cdef const int32_t[::1] others = graph.others
    cdef const float[::1] weights = graph.weights, degrees = graph.degrees
    cdef float[:, ::1] old = positions.copy(), new = np.empty_like(positions)
    cdef Py_ssize_t node, edge, j, _, width = old.shape[1]
    cdef float x, y
    cdef Interrupt interrupt = Interrupt()
    threads = min(threads, count_chunks(<double>width * others.shape[0], 2 * threads))
    for _ in range(n_sweeps):
        for node in prange(old.shape[0], nogil=True, num_threads=team_size(threads),
                           schedule="static"):
            if node % 1024 == 0 and interrupt.requested() or interrupt.stopped:
                continue
            for j in range(0, width, 2):
                x, y = 0, 0
                for edge in range(starts[node], starts[node + 1]):
                    x = x + weights[edge] * old[others[edge], j]
                    y = y + weights[edge] * old[others[edge], j + 1]
                new[node, j] = old[node, j] + DAMPING * (x / degrees[node] - old[node, j])
                new[node, j + 1] = old[node, j + 1] + DAMPING * (
                    y / degrees[node] - old[node, j + 1])
        interrupt.reraise()
        old, new = new, old
    return old.base
