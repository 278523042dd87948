"""Weighted quantiles, by selection instead of sorting."""

from cython.parallel cimport prange

from pyml._core.random cimport random_bits
from pyml._core.teams cimport team_size

import numpy as np


cdef struct Item:
    double value, weight


def weighted_quantile(values, weights, double share):
    """The least of the values with `share` of the weight at or below it."""
    groups = np.zeros(len(values), np.intp)
    return group_quantiles(groups, 1, np.ascontiguousarray(values, np.float64), weights, share)[0]


def robust_spreads(columns, weights):
    """Each column's median absolute deviation; if that is 0, the mean one; if that is too, 1."""
    spreads = []
    for column in columns.T:
        deviations = np.abs(column - weighted_quantile(column, weights, 0.5))
        spreads.append(weighted_quantile(deviations, weights, 0.5)
                       or np.average(deviations, weights=weights) or 1.0)
    return np.array(spreads)


def group_quantiles(const Py_ssize_t[::1] groups, Py_ssize_t n_groups, const double[::1] values,
                    const double[::1] weights, double share, int threads=1):
    """The `weighted_quantile` of each group; 0 if it is empty."""
    cdef Py_ssize_t i, group
    cdef Py_ssize_t[::1] ends = np.append(0, np.cumsum(np.bincount(groups, minlength=n_groups)))
    cdef double[:, ::1] storage = np.empty((groups.shape[0], 2))
    cdef double[::1] totals = np.zeros(n_groups), result = np.zeros(n_groups)
    cdef Item* items = <Item*>&storage[0, 0]
    cdef bint weighted = weights is not None
    with nogil:
        for i in range(groups.shape[0]):
            group = groups[i]
            items[ends[group]] = Item(value=values[i], weight=weights[i] if weighted else 1)
            totals[group] += weights[i] if weighted else 1
            ends[group] += 1
        for group in prange(n_groups, num_threads=team_size(threads), schedule="dynamic"):
            i = ends[group - 1] if group else 0
            if ends[group] > i:
                result[group] = select(items + i, ends[group] - i, share * totals[group])
    return np.asarray(result)


cdef double select(Item* items, Py_ssize_t count, double wanted) noexcept nogil:
    cdef Py_ssize_t i, kept
    cdef double pivot, below, up_to
    cdef bint go_down
    cdef Item item
    while True:
        pivot, below, up_to = items[random_bits(0, count) % count].value, 0, 0
        for i in range(count):
            below += items[i].weight * <int>(items[i].value < pivot)
            up_to += items[i].weight * <int>(items[i].value <= pivot)
        if below < wanted <= up_to:
            return pivot
        go_down, kept = wanted <= below, 0
        for i in range(count):
            items[kept] = item = items[i]
            kept += item.value < pivot if go_down else item.value > pivot
        if not kept:
            return pivot
        count, wanted = kept, wanted if go_down else wanted - up_to
