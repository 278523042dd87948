"""Passes up or down a tree whose root is node 0, and whose parents come before their children."""

from libc.stdint cimport int32_t, uint8_t

import numpy as np


def subtree_sums(const int32_t[::1] parents, values):
    cdef double[::1] sums = np.array(values, np.float64)
    cdef Py_ssize_t node
    for node in range(parents.shape[0] - 1, 0, -1):
        sums[parents[node]] += sums[node]
    return sums.base


def subtree_minima(const int32_t[::1] parents, values):
    cdef double[::1] minima = np.array(values, np.float64)
    cdef Py_ssize_t node
    for node in range(parents.shape[0] - 1, 0, -1):
        minima[parents[node]] = min(minima[parents[node]], minima[node])
    return minima.base


def outweighs_descendants(const int32_t[::1] parents, const double[::1] stabilities,
                          const uint8_t[::1] is_eligible):
    """Whether each node is eligible, and as stable as the best choice of nodes below it."""
    cdef double[::1] below = np.zeros(parents.shape[0])
    cdef uint8_t[::1] wins = np.zeros(parents.shape[0], np.bool_)
    cdef Py_ssize_t node
    for node in reversed(range(parents.shape[0])):
        wins[node] = is_eligible[node] and stabilities[node] >= below[node]
        if node:
            below[parents[node]] += stabilities[node] if wins[node] else below[node]
    return wins.base


def topmost_marked(const int32_t[::1] parents, const uint8_t[::1] is_marked):
    """The highest marked node among each node and its ancestors, or -1."""
    cdef int32_t[::1] found = np.empty(parents.shape[0], np.int32)
    cdef Py_ssize_t node
    for node in range(parents.shape[0]):
        found[node] = found[parents[node]] if node else -1
        if found[node] < 0 and is_marked[node]:
            found[node] = node
    return found.base
