"""Sorts points so that each half of a run of leaves, and each half of that, is compact."""

from cython.parallel cimport prange
from libc.math cimport fabs
from libc.stdint cimport uint32_t, uint64_t

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points
from pyml._neighbors.kd.tree cimport LEAF_ROWS
from pyml._neighbors.shortlist cimport Bits, select

import numpy as np

cdef enum:
    SAMPLED_ROWS = 32  # enough to tell a wide column from a narrow one


def tree_order(Points points, int threads):
    """The order in which `KDTree` is fast. Each node is cut at the median of its widest column."""
    cdef const double[:, ::1] values = points.dense(np.arange(points.n_rows))
    cdef uint64_t[::1] keys = np.arange(points.n_rows, dtype=np.uint64)  # a value, then a row
    cdef const Py_ssize_t[::1] cuts  # between the nodes of one level, in leaves
    cdef Py_ssize_t node, first, middle, stop
    cdef Interrupt interrupt = Interrupt()
    threads = min(threads, count_chunks(30.0 * points.n_rows, 2 * threads))
    level = np.array([0, (points.n_rows + LEAF_ROWS - 1) // LEAF_ROWS], np.intp)
    while np.diff(level).max() > 1:
        cuts = level
        for node in prange(cuts.shape[0] - 1, nogil=True, num_threads=team_size(threads),
                           schedule="static"):
            first, middle = LEAF_ROWS * cuts[node], LEAF_ROWS * ((cuts[node] + cuts[node + 1]) // 2)
            stop = min(LEAF_ROWS * cuts[node + 1], points.n_rows)
            if first < middle and not interrupt.requested():
                divide(&values[0, 0], points.n_columns, &keys[first], stop - first, middle - first)
        interrupt.reraise()
        level = np.union1d(level, (level[1:] + level[:len(level) - 1]) // 2)
    return keys.base.astype(np.uint32).astype(np.intp)


cdef void divide(const double* values, Py_ssize_t n_columns, uint64_t* keys, Py_ssize_t count,
                 Py_ssize_t n_left) noexcept nogil:
    cdef const double* column = values + widest_column(values, n_columns, keys, count)
    # Keys keep 20 bits of a value, so it is taken from one of the node's own rows.
    cdef double origin = column[<uint32_t>keys[count // 2] * n_columns]
    cdef Py_ssize_t i
    cdef uint32_t row
    for i in range(count):
        row = <uint32_t>keys[i]
        keys[i] = in_order(column[row * n_columns] - origin) >> 32 << 32 | row
    select(keys, count, n_left)


cdef Py_ssize_t widest_column(const double* values, Py_ssize_t n_columns, const uint64_t* keys,
                              Py_ssize_t count) noexcept nogil:
    """By the mean absolute deviation of evenly spaced rows."""
    cdef const double* sample[SAMPLED_ROWS]
    cdef Py_ssize_t i, j, widest = 0
    cdef double mean, spread, largest = 0
    for i in range(SAMPLED_ROWS):
        sample[i] = values + <uint32_t>keys[count * i // SAMPLED_ROWS] * n_columns
    for j in range(n_columns):
        mean = spread = 0
        for i in range(SAMPLED_ROWS):
            mean += sample[i][j] / <double>SAMPLED_ROWS
        for i in range(SAMPLED_ROWS):
            spread += fabs(sample[i][j] - mean)
        if spread > largest:
            widest, largest = j, spread
    return widest


cdef inline uint64_t in_order(double value) noexcept nogil:
    """Bits that sort as the values do: flip the sign, and all the rest of a negative value."""
    cdef Bits bits
    bits.number = value
    return bits.pattern ^ (-(bits.pattern >> 63) | <uint64_t>1 << 63)
