"""Weighted quantiles, by selection instead of sorting."""

from pyml._core.random cimport random_bits

import numpy as np


def weighted_quantile(values, weights, double share):
    """The least of the values with `share` of the weight at or below it."""
    cdef double[:, ::1] items = np.empty((len(values), 2))
    items.base[:, 0], items.base[:, 1] = values, 1 if weights is None else weights
    return select(<Item*>&items[0, 0], items.shape[0], share * items.base[:, 1].sum())


cdef double select(Item* items, Py_ssize_t count, double wanted) noexcept nogil:
    """The least value with `wanted` weight at or below it. The items are overwritten."""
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
