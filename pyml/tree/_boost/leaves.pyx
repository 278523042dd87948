"""Passes over the rows in their own order, given each row's leaf. Going leaf by leaf would fetch
every cache line once for each leaf."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t

from pyml._core.parallel cimport chunk_start

import numpy as np


def add_leaf_values(const node_t[::1] leaves, const double[::1] values, double[::1] scores,
                    int threads):
    """scores += values[leaves]"""
    cdef Py_ssize_t row
    for row in prange(leaves.shape[0], nogil=True, num_threads=threads, schedule="static"):
        scores[row] += values[leaves[row]]


def leaf_sums(const node_t[::1] leaves, const int64_t[::1] cells, const int64_t[::1] weights,
              Py_ssize_t n_nodes, int threads):
    """For each node, the sum of its rows' cells and of their weights, or else their count."""
    cdef int64_t[:, :, ::1] sums = np.zeros((threads, n_nodes + 8, 2), np.int64)
    cdef Py_ssize_t row, part, n_rows = leaves.shape[0]
    cdef int64_t* leaf
    cdef bint weighted = weights is not None
    for part in prange(threads, nogil=True, num_threads=threads, schedule="static"):
        for row in range(chunk_start(n_rows, part, threads),
                         chunk_start(n_rows, part + 1, threads)):
            leaf = &sums[part, leaves[row], 0]
            leaf[0] += cells[row]
            leaf[1] += weights[row] if weighted else 1
    return np.add.reduce(sums.base)
