"""What growing a forest's tree takes, however its splits are found: a stack, nodes and leaves."""

from libc.string cimport memcpy

from pyml._core.parallel cimport allocate
from pyml.tree._binning.edges cimport midpoint

import numpy as np

from pyml.tree._model.trees import NODE


cdef class Grower:
    """The workspace of one thread, which grows a tree at a time, depth first."""

    def __init__(self, RankMatrix table, order, Impurity impurity, Py_ssize_t quota,
                 Py_ssize_t max_depth, bint hard_votes):
        """`order` lists the rows by class. `quota` is the number of features to try in a node."""
        cdef Py_ssize_t n_rows = table.n_rows
        self.table, self.order, self.impurity = table, order, impurity
        self.quota, self.max_depth, self.hard_votes = quota, max_depth, hard_votes
        self.edges, self.edge_starts = table.bins.search_table
        self.interrupt, self.memory = table.interrupt, []
        self.samples[0], self.samples[1] = self.new_samples(n_rows), self.new_samples(n_rows)
        self.stack = <Task*>allocate(self.memory, (min(n_rows, max_depth) + 2) * sizeof(Task))
        self.nodes = np.empty(2 * n_rows, NODE)
        self.mixed_classes, self.mixed_shares = np.empty(2 * n_rows, np.int32), np.empty(2 * n_rows)
        self.leaf_vectors = np.empty((n_rows * (impurity.n_targets > 1), impurity.n_targets))
        self.named_bins = np.empty(n_rows, np.int64)

    cdef Samples new_samples(self, Py_ssize_t count) except *:
        return Samples(<int32_t*>allocate(self.memory, count * sizeof(int32_t)),
                       <int32_t*>allocate(self.memory, count * sizeof(int32_t)))

    def grow(self, const int32_t[::1] weights, double unit, int32_t least_weight, uint64_t seed):
        """The nodes, the named bins, each feature's fall in impurity, and the arrays of the leaves.

        Splits name features rather than columns. A categorical one names the bins that it parts
        from the missing values, each as node << 16 | bin. A weight of `unit` is stored as 1.
        """
        cdef Py_ssize_t i, row, count = 0, n_tasks = 1, total_weight = 0
        cdef Samples drawn = self.samples[0]
        cdef int32_t weight
        self.unit, self.impurity.least_weight = unit, least_weight
        self.seed, self.n_draws, self.gains = seed, 0, np.zeros(self.table.n_features)
        self.n_nodes, self.n_mixed, self.n_vectors, self.n_named_bins = 1, 0, 0, 0
        with nogil:
            for i in range(self.table.n_rows):
                row = self.order[i]
                weight = weights[row]
                drawn.rows[count], drawn.weights[count] = row, weight
                total_weight += weight
                count += weight > 0
            self.stack[0] = Task(node=0, buffer=0, start=0, stop=count, depth=0, n_constant=0)
            while n_tasks:
                n_tasks -= 1
                count = self.stack[n_tasks].stop - self.stack[n_tasks].start
                if count > 64 and self.interrupt.requested():
                    break
                n_tasks += self.grow_task(self.stack + n_tasks)
        self.interrupt.reraise()
        leaves = (self.mixed_classes.base[:self.n_mixed].copy(),
                  self.mixed_shares.base[:self.n_mixed].copy(),
                  self.leaf_vectors.base[:self.n_vectors].copy())
        return (self.nodes.base[:self.n_nodes].copy(),
                self.named_bins.base[:self.n_named_bins].copy(),
                self.gains.base / total_weight, leaves)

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
