"""The random draws of the rows, with a line of the result for each tree's seed."""

from libc.stdint cimport int32_t, uint64_t

from pyml._core.random cimport random_below

import numpy as np

cdef uint64_t STEPS = <uint64_t>1 << 32


def draw_bootstrap(Py_ssize_t n_rows, const uint64_t[:] seeds):
    """How often each row comes up in n_rows draws with replacement."""
    cdef int32_t[:, ::1] counts = np.zeros((seeds.shape[0], n_rows), np.int32)
    cdef Py_ssize_t tree, draw
    cdef uint64_t seed
    with nogil:
        for tree in range(seeds.shape[0]):
            seed = seeds[tree]
            for draw in range(n_rows):
                counts[tree, random_below(seed, draw, n_rows)] += 1
    return counts.base


def thin(const int32_t[:, ::1] counts, const double[::1] chances, const uint64_t[:] seeds):
    """Keep each row's count with its chance, by the numbers that follow the bootstrap's."""
    cdef Py_ssize_t tree, row, n_rows = counts.shape[1]
    cdef int32_t[:, ::1] kept = np.empty_like(counts)
    with nogil:
        for tree in range(seeds.shape[0]):
            for row in range(n_rows):
                kept[tree, row] = counts[tree, row] * (
                    random_below(seeds[tree], n_rows + row, STEPS) < chances[row] * STEPS)
    return kept.base


def sum_by_group(const int32_t[:, ::1] weights, const int32_t[::1] groups, Py_ssize_t n_groups):
    cdef int32_t[:, ::1] sums = np.zeros((weights.shape[0], n_groups), np.int32)
    cdef Py_ssize_t tree, row
    with nogil:
        for tree in range(weights.shape[0]):
            for row in range(weights.shape[1]):
                sums[tree, groups[row]] += weights[tree, row]
    return sums.base
