"""The random draws of one tree's rows."""

from libc.stdint cimport int32_t, uint64_t

from pyml._core.random cimport random_below

import numpy as np

cdef uint64_t STEPS = <uint64_t>1 << 32


def draw_bootstrap(Py_ssize_t n_rows, uint64_t seed):
    """How often each row comes up in n_rows draws with replacement."""
    cdef int32_t[::1] counts = np.zeros(n_rows, np.int32)
    cdef Py_ssize_t draw
    with nogil:
        for draw in range(n_rows):
            counts[random_below(seed, draw, n_rows)] += 1
    return counts.base


def thin(const int32_t[::1] counts, const double[::1] chances, uint64_t seed):
    """Keep each row's count with its chance, by the numbers that follow the bootstrap's."""
    cdef Py_ssize_t row, n_rows = counts.shape[0]
    cdef int32_t[::1] kept = np.empty(n_rows, np.int32)
    with nogil:
        for row in range(n_rows):
            kept[row] = counts[row] * (
                random_below(seed, n_rows + row, STEPS) < chances[row] * STEPS)
    return kept.base
