"""The features that a tree, and each of its nodes, may split on."""

cimport cython
from libc.string cimport memset

from pyml._core.random cimport random_below

import numpy as np


@cython.final
cdef class FeatureSampler:
    """The tree's features are `chosen`, in rising order; n_before[f] of them come before f.

    Both draws are selection sampling: each candidate is taken with the chance wanted / remaining.
    """

    def __init__(self, columns, settings):
        self.n_features, self.node_share = len(columns), settings.colsample_bynode
        self.n_in_tree = max(1, int(settings.colsample * self.n_features))
        self.chosen, self.n_before = np.zeros((2, self.n_features + 1), np.int32)
        self.interactions = None
        if settings.interactions is not None:
            self.interactions = np.ascontiguousarray(settings.interactions[:, columns], np.uint8)
        self.varies_by_node = self.node_share < 1 or self.interactions is not None

    cdef void draw_for_tree(self, uint64_t seed) noexcept nogil:
        cdef int feature, count = 0
        for feature in range(self.n_features):
            self.chosen[count] = feature
            count += random_below(seed, feature, self.n_features - feature) < self.n_in_tree - count
            self.n_before[feature + 1] = count

    cdef void draw_for_node(self, const Node* nodes, int node, uint8_t* allowed) noexcept nogil:
        """Mark which of the tree's features the node may use."""
        cdef int feature, wanted, remaining = 0
        cdef bint is_candidate
        memset(allowed, self.interactions is None, self.n_features)
        if self.interactions is not None:
            self.allow_interactions(nodes, node, allowed)
        if self.node_share == 1:
            return
        for feature in (&self.chosen[0])[:self.n_in_tree]:
            remaining += allowed[feature]
        wanted = max(1, <int>(self.node_share * remaining + 0.5))
        for feature in (&self.chosen[0])[:self.n_in_tree]:
            is_candidate = allowed[feature]
            # Counters 0 and 1 of the node's seed went to its children.
            allowed[feature] &= random_below(nodes[node].seed, 2 + feature, remaining) < wanted
            wanted -= allowed[feature]
            remaining -= is_candidate

    cdef void allow_interactions(self, const Node* nodes, int node,
                                 uint8_t* allowed) noexcept nogil:
        """Allow each group that holds all the features on the path to the node."""
        cdef int group, feature, ancestor
        cdef const uint8_t* members
        for group in range(self.interactions.shape[0]):
            members, ancestor = &self.interactions[group, 0], node
            while ancestor and members[nodes[nodes[ancestor].parent].split.feature]:
                ancestor = nodes[ancestor].parent
            for feature in range(0 if ancestor else self.n_features):
                allowed[feature] |= members[feature]
