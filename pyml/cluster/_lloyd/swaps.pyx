"""Pairs the best splits with the cheapest merges, so that the number of clusters stays."""

from libc.stdint cimport uint8_t

import numpy as np


def choose_swaps(gains, costs, const Py_ssize_t[::1] heirs, double least_gain,
                 Py_ssize_t n_guesses):
    """Rows of (parent, freed, heir) that share no cluster, and whether they are sure to gain.

    The swaps whose split gains more than their merge costs are sure. Unless those gain over
    `least_gain` in all, the next best are added, up to `n_guesses`: the steps that follow may make
    them pay.
    """
    cdef const double[::1] gain_of = gains, cost_of = costs
    cdef const Py_ssize_t[::1] parents = (-gains).argsort(kind="stable")
    cdef const Py_ssize_t[::1] merges = costs.argsort(kind="stable")
    cdef Py_ssize_t i, parent, freed, heir, first = 0, count = 0, n_clusters = heirs.shape[0]
    cdef Py_ssize_t[:, ::1] swaps = np.empty((n_clusters, 3), np.intp)
    cdef uint8_t[::1] is_taken = np.zeros(n_clusters, np.uint8)
    cdef double net, total = 0
    for parent in parents:
        if is_taken[parent] or not gain_of[parent] > 0:
            continue
        while first < n_clusters and (is_taken[merges[first]] or is_taken[heirs[merges[first]]]):
            first += 1
        for i in range(first, n_clusters):
            freed, heir = merges[i], heirs[merges[i]]
            # With so few clusters that no merge may avoid the parent, the freed one just goes.
            if not (is_taken[freed] or is_taken[heir] or freed == parent
                    or (heir == parent and n_clusters > 3)):
                break
        else:
            continue
        net = gain_of[parent] - cost_of[freed] if heir != parent else 0
        if not net > 0 and (total > least_gain or count >= n_guesses):
            break
        total += max(net, 0)
        swaps[count, 0], swaps[count, 1], swaps[count, 2] = parent, freed, heir
        is_taken[parent] = is_taken[freed] = is_taken[heir] = True
        count += 1
    return swaps.base[:count], total > least_gain
