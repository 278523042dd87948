"""Grows boosted trees: fill histograms, search for splits, divide the rows, and again."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t, int64_t, int8_t, uint8_t, uint64_t
from libc.string cimport memcpy

from pyml._core.parallel cimport Interrupt, allocate
from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.cells cimport hessian_of
from pyml.tree._boost.growth.histogram cimport TILE_CELLS, add_rows, add_zeros, begin_tile, finish_tile
from pyml.tree._boost.leaves cimport node_t
from pyml.tree._boost.growth.partition cimport Partition, find_sides
from pyml.tree._boost.growth.split cimport Parent, Rules, Split, leaf_value, search_categorical, search_numeric

import numpy as np

from pyml.tree._boost.leaves import leaf_sums

cdef double HISTOGRAM_CELLS = 1 << 19  # held at once; beyond it, nodes go a few at a time
cdef Py_ssize_t GROUP_CELLS = 2048  # searched by one task


cdef struct Node:
    Parent sums
    Split split
    int64_t weight
    int depth, slot, left_child


# Two siblings. The histogram of `built` comes from its rows, and that of `derived` by subtraction.
cdef struct Pair:
    int built, derived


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
    cdef Partition partition
    cdef int threads, max_depth, batch_size, n_partials, n_parts, n_nodes, n_free
    cdef int n_waiting, n_batch, n_pairs  # the batch is listed right after the waiting nodes
    cdef bint is_shard
    cdef const int8_t[::1] directions
    cdef const int64_t[::1] weights, cells
    cdef const Py_ssize_t[::1] group_starts
    cdef int64_t[:, ::1] histograms, scratch
    cdef int64_t[:, :, ::1] partials
    cdef int[::1] free_slots, waiting
    cdef list memory
    cdef Node* nodes
    cdef Pair* pairs
    cdef Split* candidates
    cdef const uint8_t* allowed
    cdef Rules rules

    def __init__(self, BinnedTable table, Py_ssize_t n_train, Py_ssize_t n_train_in_all, weights,
                 directions, int max_depth, int threads):
        """`weights` are integers or None; `directions` is -1, 0 or 1 for each feature."""
        self.table, self.weights, self.directions = table, weights, directions
        self.max_depth, self.threads, self.is_shard = max_depth, threads, n_train < n_train_in_all
        widest_level = int(min(ldexp(1, min(max_depth - 1, 40)), n_train_in_all))
        affordable = int(HISTOGRAM_CELLS / table.n_cells)
        fits = widest_level <= affordable
        self.batch_size = max(1, widest_level // 2 if fits else affordable // max_depth)
        n_slots = min(widest_level, self.batch_size * max_depth) + 1
        self.partition = Partition(table, n_train, threads, 4 * widest_level)
        # With tiles enough to go round, threads share out features; otherwise rows.
        self.n_partials = 1 if table.n_tiles >= 4 * threads else threads
        stride = (table.n_cells + 15) // 8 * 8
        self.histograms = np.empty((n_slots, stride), np.int64)
        self.partials = np.empty((self.n_partials - 1, self.batch_size, stride), np.int64)
        self.scratch = np.zeros((threads, TILE_CELLS + 8), np.int64)
        self.free_slots, self.waiting = np.empty((2, n_slots), np.intc)
        groups = np.asarray(table.offsets[:table.n_features]) // GROUP_CELLS
        self.group_starts = np.append(np.unique(groups, return_index=True)[1], table.n_features)
        self.leaves = np.empty(table.n_rows, np.uint8 if max_depth < 8 else np.int32)
        self.memory = []
        self.nodes = <Node*>allocate(self.memory, 4 * widest_level * sizeof(Node))
        self.pairs = <Pair*>allocate(self.memory, self.batch_size * sizeof(Pair))
        self.candidates = <Split*>allocate(
            self.memory, 2 * self.batch_size * len(self.group_starts) * sizeof(Split))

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
        self.note_leaves()
        if row_share < 1:
            sums = leaf_sums(self.leaves[:self.partition.bounds[self.threads]], cells, self.weights,
                             self.n_nodes, self.threads).ravel()
            self.refit_leaves((yield sums) if self.is_shard else sums)
        return self.harvest()

    cdef bint descend(self) noexcept nogil:
        """From the sums of one batch's children to those of the next; False if there is none."""
        self.settle()
        if self.n_pairs:
            self.search(self.n_pairs)
            self.n_waiting = self.enqueue(self.n_pairs, self.n_waiting)
        self.n_batch = self.take_batch(self.n_waiting)
        self.n_waiting -= self.n_batch
        if self.n_batch:
            self.divide(&self.waiting[self.n_waiting], self.n_batch)
            self.n_pairs = self.pair_children(&self.waiting[self.n_waiting], self.n_batch)
            self.fill(self.n_pairs)
        return self.n_batch > 0

    cdef list new_nodes(self):
        """The root, or the smaller child of each node in the batch."""
        return [self.smaller_child(self.waiting[self.n_waiting + i])
                for i in range(self.n_batch)] or [0]

    cdef object own_sums(self):
        """The root's total, the weights of the new nodes, and the histograms that were filled."""
        cdef Py_ssize_t n_cells = self.table.n_cells
        cdef int node
        slots = [self.nodes[self.pairs[pair].built].slot for pair in range(self.n_pairs)]
        built = self.histograms.base[slots, :n_cells]
        for partial in self.partials.base:
            built += partial[:self.n_pairs, :n_cells]
        sums = [self.nodes[0].sums.total if self.n_nodes == 1 else 0]
        sums += [self.nodes[node].weight for node in self.new_nodes()]
        return np.append(sums, built)

    cdef int take_totals(self, const int64_t[::1] totals) except -1:
        """Replace what `own_sums` gave."""
        cdef Py_ssize_t pair, start = 1, n_cells = self.table.n_cells
        cdef int node
        if self.n_nodes == 1:
            self.nodes[0].sums.total = totals[0]
        for node in self.new_nodes():
            self.nodes[node].weight = totals[start]
            start += 1
        for pair in range(self.n_pairs):
            memcpy(&self.histograms[self.nodes[self.pairs[pair].built].slot, 0],
                   &totals[start + pair * n_cells], n_cells * sizeof(int64_t))
        return 0

    cdef void plant_root(self, double row_share, uint64_t seed) noexcept nogil:
        cdef int shard
        cdef int64_t total = 0
        self.nodes[0].depth = 0
        for shard in prange(self.threads, num_threads=self.threads, schedule="static"):
            self.partition.start_tree(shard, row_share, seed)
            total += self.sum_over(&self.cells[0], shard, 0)
        self.n_free = self.free_slots.shape[0] - 1
        for shard in range(self.n_free):
            self.free_slots[shard] = self.n_free - shard
        self.n_parts = 1 if self.count(0) == self.table.n_rows else 3
        self.n_nodes = 0
        self.add_node(Parent(total=total, lower=-INFINITY, upper=INFINITY), 0)
        self.nodes[0].slot, self.nodes[0].weight = 0, self.weigh(0)
        self.pairs[0] = Pair(built=0, derived=-1)
        self.n_waiting, self.n_batch, self.n_pairs = 0, 0, 1
        self.fill(1)

    cdef void add_node(self, Parent sums, int depth) noexcept nogil:
        cdef Node* node = &self.nodes[self.n_nodes]
        node.sums, node.depth, node.left_child = sums, depth, 0
        self.n_nodes += 1

    cdef Py_ssize_t count(self, int node) noexcept nogil:
        cdef Py_ssize_t total = 0
        cdef int shard
        for shard in range(self.threads):
            total += self.partition.size(shard, node)
        return total

    cdef int smaller_child(self, int node) noexcept nogil:
        """Shards must agree on it, and so go by the hessians, which they all know."""
        cdef int left = self.nodes[node].left_child
        if self.is_shard:
            return left + (hessian_of(self.nodes[left + 1].sums.total)
                           < hessian_of(self.nodes[left].sums.total))
        return left + (self.count(left + 1) < self.count(left))

    cdef int sibling(self, int node) noexcept nogil:
        return node + 1 if node % 2 else node - 1

    cdef int64_t weigh(self, int node) noexcept nogil:
        cdef int row_list
        cdef int64_t total = 0
        for row_list in range(self.threads):
            total += (self.partition.size(row_list, node) if self.weights is None
                      else self.sum_over(&self.weights[0], row_list, node))
        return total

    cdef int64_t sum_over(self, const int64_t* values, int row_list, int node) noexcept nogil:
        cdef const int32_t* rows = self.partition.rows(row_list, node, self.nodes[node].depth)
        cdef Py_ssize_t i
        cdef int64_t total = 0
        for i in range(self.partition.size(row_list, node)):
            total += values[rows[i]]
        return total

    cdef void note_leaves(self):
        if self.leaves.itemsize == 1:
            mark_leaves[uint8_t](self, self.leaves)
        else:
            mark_leaves[int32_t](self, self.leaves)

    cdef void refit_leaves(self, const int64_t[::1] sums) noexcept:
        """After sampling, give each leaf the total and the weight of all its rows."""
        cdef Py_ssize_t node
        for node in range(self.n_nodes):
            if not self.nodes[node].left_child:
                self.nodes[node].sums.total = sums[2 * node]
                self.nodes[node].weight = sums[2 * node + 1]

    cdef void fill(self, int n_pairs) noexcept nogil:
        cdef int task
        if not n_pairs:
            return
        for task in prange(self.n_partials * self.table.n_tiles, num_threads=self.threads,
                           schedule="static"):
            self.fill_tile(task // self.table.n_tiles, task % self.table.n_tiles, n_pairs,
                           &self.scratch[threadid(), 0])

    cdef void fill_tile(self, int partial, int tile, int n_pairs, int64_t* scratch) noexcept nogil:
        cdef int pair, node, shard, n_shards = self.threads // self.n_partials
        cdef int64_t* histogram
        for pair in range(n_pairs):
            node = self.pairs[pair].built
            histogram = (&self.partials[partial - 1, pair, 0] if partial
                         else &self.histograms[self.nodes[node].slot, 0])
            begin_tile(self.table, histogram)
            for shard in range(partial, partial + n_shards):
                add_rows(self.table, tile, self.partition.rows(shard, node, self.nodes[node].depth),
                         self.partition.size(shard, node), &self.cells[0], scratch, histogram)
            finish_tile(self.table, tile, scratch, histogram)

    cdef void search(self, int n_pairs) noexcept nogil:
        cdef int task, n_groups = self.group_starts.shape[0] - 1
        for task in prange(n_pairs * n_groups, num_threads=self.threads, schedule="static",
                           chunksize=1):
            self.complete_histograms(task // n_groups, task % n_groups)
            self.search_group(self.pairs[task // n_groups].built, task % n_groups,
                              &self.candidates[2 * task])
            self.search_group(self.pairs[task // n_groups].derived, task % n_groups,
                              &self.candidates[2 * task + 1])

    cdef void complete_histograms(self, int pair, int group) noexcept nogil:
        """Sum the threads' parts of `built`, and take it from the parent's to leave `derived`."""
        cdef Py_ssize_t partial, feature, cell
        cdef Py_ssize_t first = self.table.offsets[self.group_starts[group]]
        cdef Py_ssize_t stop = self.table.offsets[self.group_starts[group + 1]]
        cdef Node* node = &self.nodes[self.pairs[pair].built]
        cdef int64_t* built = &self.histograms[node.slot, 0]
        cdef int64_t* other
        for partial in range(0 if self.is_shard else self.n_partials - 1):  # or `own_sums` did
            other = &self.partials[partial, pair, 0]
            for cell in range(first, stop):
                built[cell] += other[cell]
        if self.table.is_sparse:
            for feature in range(self.group_starts[group], self.group_starts[group + 1]):
                add_zeros(self.table, feature, node.sums.total, built)
        if self.pairs[pair].derived >= 0:
            other = &self.histograms[self.nodes[self.pairs[pair].derived].slot, 0]
            for cell in range(first, stop):
                other[cell] -= built[cell]

    cdef void search_group(self, int node, int group, Split* best) noexcept nogil:
        cdef int feature
        cdef const int64_t* histogram
        best.gain = 0
        if node < 0 or (not self.is_shard and self.count(node) < 2):
            return
        for feature in range(self.group_starts[group], self.group_starts[group + 1]):
            if not self.allowed[feature]:
                continue
            histogram = &self.histograms[self.nodes[node].slot, self.table.offsets[feature]]
            if self.table.is_categorical[feature]:
                search_categorical(histogram, self.table.counts[feature], feature,
                                   &self.nodes[node].sums, &self.rules, best)
            else:
                search_numeric(histogram, self.table.counts[feature], feature,
                               self.directions[feature], &self.nodes[node].sums, &self.rules, best)

    cdef int enqueue(self, int n_pairs, int n_waiting) noexcept nogil:
        """Nodes with a split keep their histogram and wait. The others are leaves.

        Left goes before right, so that the nodes' numbers do not depend on which was built.
        """
        cdef int pair, turn, side, node, group, n_groups = self.group_starts.shape[0] - 1
        cdef Split* best
        for pair in range(n_pairs):
            for turn in range(1 + (self.pairs[pair].derived >= 0)):
                side = turn ^ (0 <= self.pairs[pair].derived < self.pairs[pair].built)
                node = self.pairs[pair].derived if side else self.pairs[pair].built
                best = &self.candidates[2 * pair * n_groups + side]
                for group in range(1, n_groups):
                    if self.candidates[2 * (pair * n_groups + group) + side].gain > best.gain:
                        best = &self.candidates[2 * (pair * n_groups + group) + side]
                if best.gain > 0:
                    self.nodes[node].split, self.waiting[n_waiting] = best[0], node
                    n_waiting += 1
                else:
                    self.release(node)
        return n_waiting

    cdef void release(self, int node) noexcept nogil:
        self.free_slots[self.n_free] = self.nodes[node].slot
        self.n_free += 1

    cdef int take_batch(self, int n_waiting) noexcept nogil:
        """How many of the last waiting nodes to split now. Those of the last level need no slot."""
        cdef int n_batch = 0, n_slots = 0
        while n_batch < n_waiting:
            n_slots += self.nodes[self.waiting[n_waiting - 1 - n_batch]].depth + 1 < self.max_depth
            if n_slots > self.batch_size:
                break
            n_batch += 1
        return n_batch

    cdef void divide(self, const int* batch, int n_batch) noexcept nogil:
        cdef int i, smaller
        for i in range(n_batch):
            self.add_children(&self.nodes[batch[i]])
        self.divide_lists(batch, n_batch, 0, 1)
        for i in range(n_batch):
            smaller = self.smaller_child(batch[i])
            self.nodes[smaller].weight = self.weigh(smaller)

    cdef void settle(self) noexcept nogil:
        """With the smaller children weighed, send unseen gaps to the heavier ones."""
        cdef const int* batch = &self.waiting[self.n_waiting]
        cdef int i, smaller
        cdef Node* node
        for i in range(self.n_batch):
            node, smaller = &self.nodes[batch[i]], self.smaller_child(batch[i])
            self.nodes[self.sibling(smaller)].weight = node.weight - self.nodes[smaller].weight
            if not node.split.saw_missing:
                node.split.missing_right = 2 * self.nodes[node.left_child + 1].weight > node.weight
        # The rows that only follow come second, since they may hold gaps that the others did not.
        if self.n_batch and self.n_parts > 1:
            self.divide_lists(batch, self.n_batch, 1, self.n_parts)

    cdef void divide_lists(self, const int* batch, int n_batch, int first, int stop) noexcept nogil:
        cdef int shard, part, i
        for shard in prange(self.threads, num_threads=self.threads, schedule="static"):
            for part in range(first, stop):
                for i in range(n_batch):
                    self.partition.divide(part * self.threads + shard, batch[i],
                                          self.nodes[batch[i]].depth,
                                          self.nodes[batch[i]].left_child,
                                          &self.nodes[batch[i]].split)

    cdef void add_children(self, Node* node) noexcept nogil:
        """Under a monotone constraint, the mean of the children's values bounds both subtrees."""
        cdef Parent left = node.sums, right = node.sums
        left.total, right.total = node.split.left, node.sums.total - node.split.left
        cdef double middle = (leaf_value(left.total, &left, &self.rules)
                              + leaf_value(right.total, &right, &self.rules)) / 2
        if self.directions[node.split.feature] > 0:
            left.upper = right.lower = middle
        elif self.directions[node.split.feature] < 0:
            left.lower = right.upper = middle
        node.left_child = self.n_nodes
        self.add_node(left, node.depth + 1)
        self.add_node(right, node.depth + 1)

    cdef int pair_children(self, const int* batch, int n_batch) noexcept nogil:
        """The child with fewer rows gets a new histogram, and the other takes over the parent's."""
        cdef int i, smaller, n_pairs = 0
        for i in range(n_batch):
            if self.nodes[batch[i]].depth + 1 == self.max_depth:
                self.release(batch[i])
                continue
            smaller = self.smaller_child(batch[i])
            self.n_free -= 1
            self.nodes[smaller].slot = self.free_slots[self.n_free]
            self.nodes[self.sibling(smaller)].slot = self.nodes[batch[i]].slot
            self.pairs[n_pairs] = Pair(built=smaller, derived=self.sibling(smaller))
            n_pairs += 1
        return n_pairs

    cdef tuple harvest(self):
        records_array, sides = np.zeros(self.n_nodes, RECORD), []
        cdef Record[::1] records = records_array
        cdef uint8_t[::1] goes_right
        cdef Node* node
        cdef int i
        for i in range(self.n_nodes):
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
        for node in range(grower.n_nodes):
            for part in range(0 if grower.nodes[node].left_child else grower.n_parts):
                row_list = part * grower.threads + shard
                rows = grower.partition.rows(row_list, node, grower.nodes[node].depth)
                for i in range(grower.partition.size(row_list, node)):
                    leaves[rows[i]] = node
