"""The features and thresholds that a tree, and each of its nodes, may split on."""

cimport cython
from libc.string cimport memset

from pyml._core.parallel cimport allocate, round_up
from pyml._core.random cimport random_below

import numpy as np


@cython.final
cdef class FeatureSampler:
    """The tree's features are `chosen`, in rising order."""

    def __init__(self, BinnedTable table, settings):
        cdef Py_ssize_t feature, stride, n_features = table.n_features
        cdef int max_thresholds = max(settings.max_thresholds, 2)  # so a stride fits in the bins
        self.table, self.memory = table, []
        self.share, self.n_numbers = settings.colsample, np.sum(~table.bins.is_categorical)
        self.chosen = <int32_t*>allocate(self.memory, n_features * sizeof(int32_t))
        self.is_chosen = <uint8_t*>allocate(self.memory, n_features)
        self.entries = <Entries*>allocate(self.memory, n_features * sizeof(Entries))
        for feature in range(n_features):
            stride = 1
            while (stride < 8 and table.counts[feature] - 2 > stride * max_thresholds
                   and not table.is_categorical[feature]):
                stride *= 2
            self.entries[feature].stride = stride
        self.interactions = None
        if settings.interactions is not None:
            self.interactions = np.ascontiguousarray(settings.interactions[:, table.bins.columns],
                                                     np.uint8)

    cdef void draw_for_tree(self, uint64_t seed, bint skips_categories) noexcept nogil:
        """Selection sampling: each feature is taken with the chance wanted / remaining."""
        cdef int feature, n_features = self.table.n_features
        cdef bint is_candidate
        cdef int remaining = self.n_numbers if skips_categories else n_features
        cdef int wanted = max(1, <int>(self.share * remaining))
        cdef Entries* own
        self.n_in_tree = self.n_entries = 0
        for feature in range(n_features):
            is_candidate = not (skips_categories and self.table.is_categorical[feature])
            self.chosen[self.n_in_tree] = feature
            self.is_chosen[feature] = is_candidate & (random_below(seed, feature, remaining)
                                                      < wanted - self.n_in_tree)
            self.n_in_tree += self.is_chosen[feature]
            remaining -= is_candidate
        for feature in self.chosen[:self.n_in_tree]:
            own = &self.entries[feature]
            own.phase = random_below(seed, n_features + feature, own.stride)
            own.count = 2 + (self.table.counts[feature] - 2 + own.phase) // own.stride
            own.offset = self.n_entries
            self.n_entries += round_up(own.count, 8)  # whole cache lines

    cdef void mark_allowed(self, const Node* nodes, int node, uint8_t* allowed) noexcept nogil:
        """Allow each group of `interactions` that holds all features on the path to the node."""
        cdef int group, feature, ancestor
        cdef const uint8_t* members
        memset(allowed, 0, self.table.n_features)
        for group in range(self.interactions.shape[0]):
            members, ancestor = &self.interactions[group, 0], node
            while ancestor and members[nodes[nodes[ancestor].parent].split.feature]:
                ancestor = nodes[ancestor].parent
            for feature in range(0 if ancestor else self.table.n_features):
                allowed[feature] |= members[feature]
