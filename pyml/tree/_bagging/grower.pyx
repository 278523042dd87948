"""What growing a forest's tree takes, however its splits are found: a stack, nodes and leaves."""

from libc.string cimport memcpy

from pyml._core.parallel cimport allocate
from pyml.tree._binning.edges cimport midpoint

import numpy as np

from pyml.tree._model.trees import NODE


cdef class Grower:
    """The workspace of one thread, which grows a tree at a time, depth first."""

    def __init__(self, RankMatrix table, order, Impurity impurity, Py_ssize_t quota,
                 Py_ssize_t max_depth, bint hard_votes, Py_ssize_t max_trees):
        """`order` lists the rows by class. `quota` is the number of features to try in a node.

        `grow` may be given up to `max_trees` at once.
        """
        cdef Py_ssize_t n_rows = table.n_rows, n_leaves = max_trees * n_rows
        self.table, self.order, self.impurity = table, order, impurity
        self.quota, self.max_depth, self.hard_votes = quota, max_depth, hard_votes
        self.edges, self.edge_starts = table.bins.search_table
        self.interrupt, self.memory = table.interrupt, []
        self.samples[0], self.samples[1] = self.new_samples(n_rows), self.new_samples(n_rows)
        self.stack = <Task*>allocate(self.memory, (min(n_rows, max_depth) + 2) * sizeof(Task))
        self.nodes, self.named_bins = np.empty(2 * n_leaves, NODE), np.empty(n_rows, np.int64)
        self.mixed_classes = np.empty(2 * n_leaves, np.int32)
        self.mixed_shares = np.empty(2 * n_leaves)
        self.leaf_vectors = np.empty((n_leaves * (impurity.n_targets > 1), impurity.n_targets))

    cdef Samples new_samples(self, Py_ssize_t count) except *:
        return Samples(<int32_t*>allocate(self.memory, count * sizeof(int32_t)),
                       <int32_t*>allocate(self.memory, count * sizeof(int32_t)))

    def grow(self, const int32_t[:, ::1] weights, const double[::1] units,
             const int32_t[::1] least_weights, const uint64_t[:] seeds):
        """Grow a tree for each seed. A weight of its unit is stored as 1.

        Returns the nodes, where each tree's start, the named bins, each tree's fall in impurity by
        feature, and the arrays of the leaves. Splits name features rather than columns. A
        categorical one names the bins that it parts from the gaps, each as node << 16 | bin.
        """
        cdef Py_ssize_t tree, n_trees = seeds.shape[0]
        cdef Py_ssize_t[::1] starts = np.zeros(n_trees + 1, np.intp)
        cdef double[:, ::1] gains = np.zeros((n_trees, self.table.n_features))
        self.n_nodes = self.n_mixed = self.n_vectors = self.n_named_bins = 0
        with nogil:
            for tree in range(n_trees):
                self.unit, self.impurity.least_weight = units[tree], least_weights[tree]
                self.seed, self.n_draws, self.gains = seeds[tree], 0, &gains[tree, 0]
                self.grow_tree(&weights[tree, 0])
                starts[tree + 1] = self.n_nodes
        self.interrupt.reraise()
        leaves = (self.mixed_classes.base[:self.n_mixed].copy(),
                  self.mixed_shares.base[:self.n_mixed].copy(),
                  self.leaf_vectors.base[:self.n_vectors].copy())
        nodes = self.nodes.base[:self.n_nodes].view(np.int64).copy().view(NODE)  # not by fields
        named_bins = self.named_bins.base[:self.n_named_bins].copy()
        return nodes, starts.base, named_bins, gains.base, leaves

    cdef int grow_tree(self, const int32_t* weights) except -1 nogil:
        cdef Py_ssize_t i, row, count = 0, n_tasks = 1, total_weight = 0
        cdef Samples drawn = self.samples[0]
        cdef int32_t weight
        for i in range(self.table.n_rows):
            row = self.order[i]
            weight = weights[row]
            drawn.rows[count], drawn.weights[count] = row, weight
            total_weight += weight
            count += weight > 0
        self.stack[0] = Task(self.n_nodes, buffer=0, start=0, stop=count, depth=0, n_constant=0)
        self.n_nodes += 1
        while n_tasks:
            n_tasks -= 1
            count = self.stack[n_tasks].stop - self.stack[n_tasks].start
            if count > 64 and self.interrupt.requested():
                break
            n_tasks += self.grow_task(self.stack + n_tasks)
        for i in range(self.table.n_features):
            self.gains[i] /= total_weight
        return 0

    cdef int grow_task(self, Task* slot) except -1 nogil:
        """Make the task a leaf, or replace it by tasks for nodes below it, and count those."""
        raise NotImplementedError

    cdef bint open_task(self, const Task* task) noexcept nogil:
        """Make it the impurity's node at hand, and return whether it may be split."""
        return (self.impurity.open_node(self.samples_of(task), task.stop - task.start)
                and task.depth < self.max_depth
                and self.impurity.weight // 2 >= self.impurity.least_weight)

    cdef double threshold(self, int32_t feature, int32_t below, int32_t above) noexcept nogil:
        """Midway between the highest bin on the left and the lowest on the right."""
        cdef const double* edges = &self.edges[self.edge_starts[feature]]
        return midpoint(edges[below - 1], edges[above - 2])

    cdef void make_leaf(self, const Task* task) noexcept nogil:
        """Of the task that was opened last."""
        cdef Node* node = &self.nodes[task.node]
        cdef Py_ssize_t c, top = 0
        cdef float weight = self.impurity.weight / self.unit
        node.rule = -1
        memcpy(&node.link, &weight, sizeof(float))
        if self.impurity.n_targets > 1:
            for c in range(self.impurity.n_targets):
                self.leaf_vectors[self.n_vectors, c] = (
                    self.impurity.target(0, c) + self.impurity.offsets[c])
            node.value = self.n_vectors
            self.n_vectors += 1
        elif self.impurity.is_regression:
            node.value = self.impurity.target(0, 0) + self.impurity.offsets[0]
        elif self.hard_votes or self.impurity.n_channels == 1:
            for c in range(1, self.impurity.n_channels):
                if self.impurity.channels[c].total > self.impurity.channels[top].total:
                    top = c
            node.value = self.impurity.target(self.impurity.channels[top].start, 0)
        else:
            node.value = -1 - self.n_mixed
            for c in range(self.impurity.n_channels):
                self.mixed_classes[self.n_mixed] = <int32_t>self.impurity.target(
                    self.impurity.channels[c].start, 0)
                self.mixed_shares[self.n_mixed] = (
                    <double>self.impurity.channels[c].total / self.impurity.weight)
                self.n_mixed += 1
            self.mixed_classes[self.n_mixed], self.mixed_shares[self.n_mixed] = -1, 0
            self.n_mixed += 1
