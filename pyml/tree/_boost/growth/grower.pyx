"""Grows boosted trees: fill histograms, search for splits, divide the rows, and again."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t, int8_t, uint8_t, uint64_t

from pyml._core.parallel cimport Interrupt, allocate
from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.cells cimport hessian_of
from pyml.tree._boost.growth.frontier cimport Frontier, Node
from pyml.tree._boost.growth.histograms cimport Histograms
from pyml.tree._boost.growth.partition cimport Partition, find_sides
from pyml.tree._boost.growth.split cimport Rules, Split, leaf_value, search_categorical, search_numeric
from pyml.tree._boost.leaves cimport node_t

import numpy as np

from pyml.tree._boost.leaves import leaf_sums

cdef double HISTOGRAM_CELLS = 1 << 19  # held at once; beyond it, nodes go a few at a time
cdef Py_ssize_t GROUP_CELLS = 2048  # searched by one task

# What `harvest` returns for each node. `child` is 0 at a leaf.
RECORD = np.dtype([("feature", "i4"), ("bin", "i4"), ("child", "i4"), ("missing_right", "i4"),
                   ("value", "f8"), ("weight", "f8"), ("gain", "f8")])

cdef struct Record:
    int32_t feature, bin, child, missing_right
    double value, weight, gain


@cython.final
cdef class Grower:
    """The workspace for one tree at a time. All its sums are integers, so threads change no bit."""

    cdef readonly object leaves  # each row's leaf in the last tree
    cdef BinnedTable table
    cdef Frontier frontier
    cdef Histograms histograms
    cdef Partition partition
    cdef int threads, n_parts, n_groups
    cdef bint is_shard
    cdef const int8_t[::1] directions
    cdef const int64_t[::1] weights, cells
    cdef const Py_ssize_t[::1] group_starts
    cdef Node* nodes
    cdef Split* candidates
    cdef const uint8_t* allowed
    cdef Rules rules

    def __init__(self, BinnedTable table, Py_ssize_t n_train, Py_ssize_t n_train_in_all, weights,
                 directions, int max_depth, int threads):
        """`weights` are integers or None; `directions` is -1, 0 or 1 for each feature."""
        self.table, self.weights, self.directions = table, weights, directions
        self.threads, self.is_shard = threads, n_train < n_train_in_all
        widest = int(min(ldexp(1, min(max_depth - 1, 40)), n_train_in_all))
        affordable = int(HISTOGRAM_CELLS / table.n_cells)
        batch_size = max(1, widest // 2 if widest <= affordable else affordable // max_depth)
        self.frontier = Frontier(max_depth, 4 * widest, batch_size)
        self.partition = Partition(table, n_train, threads, 4 * widest)
        self.histograms = Histograms(self.partition, min(widest, batch_size * max_depth) + 1,
                                     batch_size, self.is_shard)
        groups = np.asarray(table.offsets[:table.n_features]) // GROUP_CELLS
        self.group_starts = np.append(np.unique(groups, return_index=True)[1], table.n_features)
        self.n_groups, self.nodes = len(self.group_starts) - 1, self.frontier.nodes
        self.leaves = np.empty(table.n_rows, np.uint8 if max_depth < 8 else np.int32)
        self.candidates = <Split*>allocate(self.frontier.memory,
                                           2 * batch_size * self.n_groups * sizeof(Split))

    def grow(self, const int64_t[::1] cells, Rules rules, const uint8_t[::1] allowed,
             double row_share, uint64_t seed):
        """Grow a tree on the allowed features. Returns its records and its categorical splits.

        This is a `Pooled` generator, which yields only in a shard. A share of the rows chooses the
        splits, and all of them give the leaf values. Values and gains are in the units of the
        cells. A categorical split's `bin` is its row in the second result, which marks the bins
        that go right.
        """
        cdef Interrupt interrupt = Interrupt()
        cdef bint growing = True
        self.cells, self.rules, self.allowed = cells, rules, &allowed[0]
        if row_share < 1:
            self.partition.keys = self.table.row_keys()
        with nogil:
            self.plant_root(row_share, seed)
        while growing:
            if self.is_shard:
                self.take_totals((yield self.own_sums()))
            with nogil:
                growing = self.descend()
                while growing and not self.is_shard and not interrupt.requested():
                    growing = self.descend()
            interrupt.reraise()
        if self.leaves.itemsize == 1:
            mark_leaves[uint8_t](self, self.leaves)
        else:
            mark_leaves[int32_t](self, self.leaves)
        if row_share < 1:
            sums = leaf_sums(self.leaves[:self.partition.bounds[self.threads]], cells, self.weights,
                             self.frontier.n_nodes, self.threads).ravel()
            self.refit_leaves((yield sums) if self.is_shard else sums)
        return self.harvest()

    cdef void plant_root(self, double row_share, uint64_t seed) noexcept nogil:
        cdef int shard
        cdef int64_t total = 0
        for shard in prange(self.threads, num_threads=self.threads, schedule="static"):
            self.partition.start_tree(shard, row_share, seed)
            total += self.partition.sum_list(shard, 0, &self.cells[0])
        self.n_parts = 1 if self.partition.count(0) == self.table.n_rows else 3
        self.frontier.plant(total)
        self.weigh(0)
        self.histograms.plant()
        self.histograms.fill(&self.cells[0])

    cdef bint descend(self) noexcept nogil:
        """From the sums of one batch's children to those of the next; False if there is none."""
        self.settle()
        self.search()
        self.frontier.take_batch()
        if self.frontier.n_batch:
            self.divide()
            self.histograms.fill(&self.cells[0])
        return self.frontier.n_batch > 0

    cdef list new_nodes(self):
        """The root, or the smaller child of each node in the batch."""
        return [self.smaller_child(node)
                for node in self.frontier.batch[:self.frontier.n_batch]] or [0]

    cdef object own_sums(self):
        """The root's total, the weights of the new nodes, and the histograms that were filled."""
        cdef int node
        sums = [self.nodes[0].sums.total] + [self.nodes[node].weight for node in self.new_nodes()]
        return np.append(sums, self.histograms.own_sums())

    cdef int take_totals(self, totals) except -1:
        """Replace what `own_sums` gave."""
        cdef int node
        if self.frontier.n_nodes == 1:
            self.nodes[0].sums.total = totals[0]
        for position, node in enumerate(self.new_nodes(), 1):
            self.nodes[node].weight = totals[position]
        self.histograms.take_totals(totals[position + 1:])
        return 0

    cdef int smaller_child(self, int node) noexcept nogil:
        """Shards must agree on it, and so go by the hessians, which they all know."""
        cdef int left = self.nodes[node].left_child
        if self.is_shard:
            return left + (hessian_of(self.nodes[left + 1].sums.total)
                           < hessian_of(self.nodes[left].sums.total))
        return left + (self.partition.count(left + 1) < self.partition.count(left))

    cdef void weigh(self, int node) noexcept nogil:
        self.nodes[node].weight = (self.partition.count(node) if self.weights is None
                                   else self.partition.total(node, &self.weights[0]))

    cdef void refit_leaves(self, const int64_t[::1] sums) noexcept:
        """After sampling, give each leaf the total and the weight of all its rows."""
        cdef Py_ssize_t node
        for node in range(self.frontier.n_nodes):
            if not self.nodes[node].left_child:
                self.nodes[node].sums.total = sums[2 * node]
                self.nodes[node].weight = sums[2 * node + 1]

    cdef void search(self) noexcept nogil:
        """Left goes before right, so that the nodes' numbers do not depend on which was built."""
        cdef int task, pair, group, built, derived
        for task in prange(self.histograms.n_pairs * self.n_groups, num_threads=self.threads,
                           schedule="static", chunksize=1):
            pair, group = task // self.n_groups, task % self.n_groups
            built, derived = self.histograms.built[pair], self.histograms.derived[pair]
            self.histograms.complete(pair, self.group_starts[group], self.group_starts[group + 1],
                                     self.nodes[built].sums.total)
            self.search_group(min(built, derived), group, &self.candidates[2 * task])
            self.search_group(max(built, derived), group, &self.candidates[2 * task + 1])
        for pair in range(self.histograms.n_pairs):
            built, derived = self.histograms.built[pair], self.histograms.derived[pair]
            if derived >= 0:
                self.enqueue(min(built, derived), &self.candidates[2 * pair * self.n_groups])
            self.enqueue(max(built, derived), &self.candidates[2 * pair * self.n_groups + 1])
        self.histograms.n_pairs = 0

    cdef void search_group(self, int node, int group, Split* best) noexcept nogil:
        cdef int feature
        cdef const int64_t* histogram
        best.gain = 0
        if node < 0 or (not self.is_shard and self.partition.count(node) < 2):
            return
        for feature in range(self.group_starts[group], self.group_starts[group + 1]):
            if not self.allowed[feature]:
                continue
            histogram = self.histograms.of(node) + self.table.offsets[feature]
            if self.table.is_categorical[feature]:
                search_categorical(histogram, self.table.counts[feature], feature,
                                   &self.nodes[node].sums, &self.rules, best)
            else:
                search_numeric(histogram, self.table.counts[feature], feature,
                               self.directions[feature], &self.nodes[node].sums, &self.rules, best)

    cdef void enqueue(self, int node, const Split* candidates) noexcept nogil:
        """A node with a split keeps its histogram and waits. Any other is a leaf."""
        cdef const Split* best = candidates
        cdef int group
        for group in range(1, self.n_groups):
            if candidates[2 * group].gain > best.gain:
                best = &candidates[2 * group]
        if best.gain > 0:
            self.frontier.push(node, best)
        else:
            self.histograms.release(node)

    cdef void divide(self) noexcept nogil:
        """The child with fewer rows gets a new histogram, and the other takes over the parent's."""
        cdef int node, left, smaller
        for node in self.frontier.batch[:self.frontier.n_batch]:
            left = self.frontier.n_nodes
            self.frontier.add_children(&self.nodes[node],
                                       self.directions[self.nodes[node].split.feature], &self.rules)
            self.partition.depths[left] = self.partition.depths[left + 1] = self.nodes[left].depth
        self.divide_lists(0, 1)
        for node in self.frontier.batch[:self.frontier.n_batch]:
            smaller = self.smaller_child(node)
            self.weigh(smaller)
            if self.nodes[smaller].depth == self.frontier.max_depth:
                self.histograms.release(node)
            else:
                self.histograms.add_pair(node, smaller, sibling(smaller))

    cdef void settle(self) noexcept nogil:
        """With the smaller children weighed, send unseen gaps to the heavier ones."""
        cdef int parent, smaller
        cdef Node* node
        for parent in self.frontier.batch[:self.frontier.n_batch]:
            node, smaller = &self.nodes[parent], self.smaller_child(parent)
            self.nodes[sibling(smaller)].weight = node.weight - self.nodes[smaller].weight
            if not node.split.saw_missing:
                node.split.missing_right = 2 * self.nodes[node.left_child + 1].weight > node.weight
        # The rows that only follow come second, since they may hold gaps that the others did not.
        if self.frontier.n_batch and self.n_parts > 1:
            self.divide_lists(1, self.n_parts)

    cdef void divide_lists(self, int first, int stop) noexcept nogil:
        cdef int shard, part, i, node
        for shard in prange(self.threads, num_threads=self.threads, schedule="static"):
            for part in range(first, stop):
                for i in range(self.frontier.n_batch):
                    node = self.frontier.batch[i]
                    self.partition.divide(part * self.threads + shard, node,
                                          self.nodes[node].left_child, &self.nodes[node].split)

    cdef tuple harvest(self):
        records_array, sides = np.zeros(self.frontier.n_nodes, RECORD), []
        cdef Record[::1] records = records_array
        cdef uint8_t[::1] goes_right
        cdef Node* node
        cdef int i
        for i in range(self.frontier.n_nodes):
            node = &self.nodes[i]
            records[i].value = leaf_value(node.sums.total, &node.sums, &self.rules)
            records[i].weight, records[i].child = node.weight, node.left_child
            if not node.left_child:
                continue
            records[i].feature, records[i].bin = node.split.feature, node.split.bin
            records[i].missing_right, records[i].gain = node.split.missing_right, node.split.gain
            if self.table.is_categorical[node.split.feature]:
                goes_right = np.zeros(256, np.uint8)
                find_sides(&node.split, True, self.table.counts[node.split.feature], &goes_right[0])
                records[i].bin = len(sides)
                sides.append(goes_right.base)
        return records_array, sides


cdef void mark_leaves(Grower grower, node_t[::1] leaves) noexcept:
    cdef int shard, part, node, row_list
    cdef Py_ssize_t i
    cdef const int32_t* rows
    for shard in prange(grower.threads, nogil=True, num_threads=grower.threads, schedule="static"):
        for node in range(grower.frontier.n_nodes):
            for part in range(0 if grower.nodes[node].left_child else grower.n_parts):
                row_list = part * grower.threads + shard
                rows = grower.partition.rows(row_list, node)
                for i in range(grower.partition.size(row_list, node)):
                    leaves[rows[i]] = node


cdef inline int sibling(int node) noexcept nogil:
    return node + 1 if node % 2 else node - 1
