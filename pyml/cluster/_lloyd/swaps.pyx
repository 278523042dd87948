"""Pairs the best splits with the cheapest merges, so that the number of clusters stays.

A swap is a split and a merge. The merge gives a cluster to its heir, and frees it for what the
split takes off: the lighter side of a cut, or one costly point. Gains and costs add up only while a
cluster's mean stays about where it is. So a cluster may take part in one large change, but in any
number of small ones, which lets one round deal with all its outliers.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from pyml.cluster._lloyd.gaps cimport SMALL_SHARE
from pyml.cluster._lloyd.splitting cimport Cut, Splitter

import numpy as np

cdef double HOPEFUL = 0.3  # of its cost: a swap that gains less at once hardly ever pays later

cdef enum:  # the part that a cluster has taken so far
    UNTOUCHED = 0
    SMALL_CHANGE = 1
    LARGE_CHANGE = 2
    FREED = 3


@cython.final
cdef class Swaps:
    """Splits 0 to k - 1 are the clusters' cuts, and the later ones take off the `loners`.

    Merge m frees cluster m % k.
    """

    cdef Splitter splitter
    cdef const Py_ssize_t[::1] heirs, loners
    cdef double[::1] gains, costs, split_order, merge_order
    cdef uint8_t[::1] parts
    cdef Py_ssize_t[:, ::1] chosen
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t n_clusters

    def __init__(self, Splitter splitter, heirs, costs):
        self.splitter, self.n_clusters = splitter, heirs.shape[1]
        self.heirs, self.costs = heirs.ravel(), costs.ravel()
        self.parts = np.empty(self.n_clusters, np.uint8)
        self.chosen = np.empty((self.n_clusters, 2), np.intp)
        self.loners = loners = self.find_loners()
        self.gains = np.concatenate([splitter.gains, splitter.costs[loners]])
        self.split_order, self.merge_order = -self.gains.base, costs.flatten()

    cdef object find_loners(self):
        """Light points that cost more than some merge, and that no small cut takes off anyway."""
        cdef Splitter splitter = self.splitter
        cdef Py_ssize_t k, place, row, count = 0
        cdef Py_ssize_t[::1] found = np.empty(splitter.order.shape[0], np.intp)
        cdef double least = self.costs[0]
        cdef Cut* cut
        for k in range(self.n_clusters):
            least = min(least, self.costs[k])
        for k in range(self.n_clusters):
            cut = splitter.cuts + k
            if not splitter.gain_view[k] > least:  # no point costs more than the cut gains
                continue
            for place in range(cut.middle if self.is_small(cut.side_mass, k) else cut.start,
                               cut.stop):
                found[count] = row = splitter.order[place]
                count += splitter.cost_view[row] > least and self.is_small(splitter.weights[row], k)
        rows = found.base[:count]
        if count > self.n_clusters:
            rows = rows[np.argpartition(-splitter.costs[rows], self.n_clusters)[:self.n_clusters]]
            rows.sort()
        return rows

    cdef bint is_small(self, double mass, Py_ssize_t cluster) noexcept:
        return mass < SMALL_SHARE * self.splitter.mass_view[cluster]

    def choose(self, double least_gain, Py_ssize_t n_guesses):
        """Choose `count` swaps, and return whether they are sure to gain.

        Those whose split gains more than their merge costs are sure. Unless they gain over
        `least_gain` in all, the next best are added, up to `n_guesses`: the steps that follow may
        make them pay.
        """
        cdef const Py_ssize_t[::1] splits = self.split_order.base.argsort(kind="stable")
        cdef const Py_ssize_t[::1] merges = self.merge_order.base.argsort(kind="stable")
        cdef Py_ssize_t split, parent, merge, heir, first = 0
        cdef double net, total = 0
        cdef uint8_t part
        self.parts[:], self.count = UNTOUCHED, 0
        for split in splits:
            parent, part = self.parent_of(split), SMALL_CHANGE
            if split == parent and not self.is_small(self.splitter.cuts[split].side_mass, split):
                part = LARGE_CHANGE
            if not (self.gains[split] > 0 and self.can_take(parent, part)):
                continue
            while first < merges.shape[0] and not self.is_open(merges[first]):
                first += 1
            if first == merges.shape[0]:
                break
            merge = self.find_merge(merges, first, parent, part)
            if merge < 0:
                continue
            net = 0 if self.clashes(merge, parent, part) else self.gains[split] - self.costs[merge]
            if not net > 0 and (total > least_gain or self.count >= n_guesses
                                or self.gains[split] < HOPEFUL * self.costs[merge]):
                break
            total += max(net, 0)
            heir = self.heirs[merge]
            self.parts[parent] = max(self.parts[parent], part)
            self.parts[heir] = max(self.parts[heir], self.part_of_heir(merge))
            self.parts[merge % self.n_clusters] = FREED
            self.chosen[self.count, 0], self.chosen[self.count, 1] = split, merge
            self.count += 1
        return total > least_gain

    cdef Py_ssize_t find_merge(self, const Py_ssize_t[::1] merges, Py_ssize_t first,
                               Py_ssize_t parent, uint8_t part) noexcept:
        """The cheapest that goes with a split, or -1. Among three clusters, all may clash."""
        cdef Py_ssize_t i, merge
        for i in range(first, merges.shape[0]):
            merge = merges[i]
            if merge % self.n_clusters != parent and self.is_open(merge):
                if self.n_clusters <= 3 or not self.clashes(merge, parent, part):
                    return merge
        return -1

    cdef Py_ssize_t parent_of(self, Py_ssize_t split) noexcept:
        if split < self.n_clusters:
            return split
        return self.splitter.label_view[self.loners[split - self.n_clusters]]

    cdef uint8_t part_of_heir(self, Py_ssize_t merge) noexcept:
        cdef double mass = self.splitter.mass_view[merge % self.n_clusters]
        return SMALL_CHANGE if self.is_small(mass, self.heirs[merge]) else LARGE_CHANGE

    cdef bint can_take(self, Py_ssize_t cluster, uint8_t part) noexcept:
        return self.parts[cluster] < (FREED if part == SMALL_CHANGE else LARGE_CHANGE)

    cdef bint is_open(self, Py_ssize_t merge) noexcept:
        return (self.parts[merge % self.n_clusters] == UNTOUCHED and self.costs[merge] < INFINITY
                and self.can_take(self.heirs[merge], self.part_of_heir(merge)))

    cdef bint clashes(self, Py_ssize_t merge, Py_ssize_t parent, uint8_t part) noexcept:
        return self.heirs[merge] == parent and part == self.part_of_heir(merge) == LARGE_CHANGE

    def outcome(self):
        """The means after the chosen swaps, and labels that are about right for them."""
        cdef Splitter splitter = self.splitter
        cdef double[:, ::1] means = splitter.means.copy()
        cdef int32_t[::1] labels = splitter.labels.copy()
        cdef Py_ssize_t i, j, split, freed, heir, row
        cdef double share
        for i in range(self.count):
            freed, heir = self.chosen[i, 1] % self.n_clusters, self.heirs[self.chosen[i, 1]]
            if heir != freed:
                share = 1 / (1 + splitter.mass_view[heir] / splitter.mass_view[freed])
                for j in range(means.shape[1]):
                    means[heir, j] += share * (means[freed, j] - means[heir, j])
            for j in range(splitter.cuts[freed].start, splitter.cuts[freed].stop):
                labels[splitter.order[j]] = heir
        for i in range(self.count):
            split, freed = self.chosen[i, 0], self.chosen[i, 1] % self.n_clusters
            if split < self.n_clusters:
                splitter.write_halves(split, freed, means, labels)
            else:
                row = self.loners[split - self.n_clusters]
                splitter.points.load(row, &means[freed, 0])
                labels[row] = freed
        return means.base, labels.base

    def discourage(self):
        """Put the chosen splits and merges further back, so that others get their turn."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.split_order[self.chosen[i, 0]] *= 0.5
            self.merge_order[self.chosen[i, 1]] *= 2
