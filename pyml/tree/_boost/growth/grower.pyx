"""Grows boosted trees: fill histograms, search for splits, divide the rows, and again."""

cimport cython
from libc.math cimport ceil

from pyml._core.parallel cimport Interrupt, allocate
from pyml._core.random cimport random_below, random_bits
from pyml.tree._boost.growth.gain cimport Node, Rules, hessian_of, leaf_value
from pyml.tree._boost.growth.leaves cimport FOLLOW, SUM, WEIGH
from pyml.tree._boost.growth.symmetric cimport MAX_SYMMETRIC_DEPTH

import numpy as np

# Threads and shards meet after every batch of nodes, so their batches are as large as this many
# histogram cells allow. A lone thread takes one node at a time, whose histograms stay in its cache.
cdef Py_ssize_t BATCH_CELLS = 1 << 19

# This many informative rows for each leaf choose its splits about as well as more would. Sampling
# has a cost of its own, which a share above WORTHWHILE_SHARE does not repay.
cdef double ROWS_PER_LEAF = 2048, WORTHWHILE_SHARE = 0.6, LEAST_SHARE = 0.35
cdef double MEAN_FACTOR = 1.35  # about the mean of sqrt(1 + (g / mean |g|)^2), with chances capped
cdef Draw EVERY_ROW = Draw(0, 1, 0)

# Gradients are refined if a few rows hold most of them, and blur this share of the hessian.
cdef double UNEVEN = 1.0 / 8, BLURRED_SHARE = 1.0 / 8


@cython.final
cdef class Grower:
    """The workspace for one tree at a time, on a table of training and then validation rows.

    `start` a tree and `advance` it until that returns False. It is then in `records`, with each
    leaf's Newton step as its value. A shard holds the rows from `first_row` on of `n_train_in_all`,
    and must use `grow`. Weights are positive, with a mean of 1 over all shards.
    """

    def __init__(self, BinnedTable table, settings, Py_ssize_t n_train, weights=None, int threads=1,
                 Py_ssize_t first_row=0, n_train_in_all=None, effective_rows=None):
        n_in_all, columns = n_train_in_all or n_train, table.bins.columns
        self.table, self.is_shard = table, n_train < n_in_all
        self.ridge, self.lasso, self.gamma = settings.reg_lambda, settings.reg_alpha, settings.gamma
        self.min_child_weight, self.subsample = settings.min_child_weight, settings.subsample
        self.thins_rows, self.effective_rows = settings.thin_large_tables, effective_rows or n_in_all
        self.samples_by_gradient = settings.sample_by_gradient
        counts_rows = settings.min_samples_leaf > 1
        directions = (np.zeros(len(columns), np.int8) if settings.directions is None
                      else settings.directions[columns])
        affordable = BATCH_CELLS // table.n_cells if threads > 1 or self.is_shard else 0
        is_unconstrained = not (counts_rows or directions.any() or self.lasso or self.gamma
                                or settings.interactions is not None or settings.max_leaves)
        if is_unconstrained and settings.max_depth <= MAX_SYMMETRIC_DEPTH:
            self.symmetric_share = settings.symmetric_share
        self.cells = Cells(table.n_rows, n_train, n_in_all, first_row, weights, counts_rows, threads)
        self.features = FeatureSampler(table, settings)
        self.frontier = Frontier(settings.max_depth, settings.max_leaves, n_in_all, directions,
                                 affordable, self.symmetric_share > 0)
        self.partition = Partition(table, self.frontier, n_train, threads)
        self.histograms = Histograms(self.partition, self.cells, self.features, self.is_shard)
        self.splitter = Splitter(self.histograms)
        self.splitter.rules.least_count = min(settings.min_samples_leaf, n_in_all) * counts_rows
        self.level_splitter = LevelSplitter(self.splitter)
        self.leaf_rows = Leaves(self.partition, self.cells, weights)
        self.records = <Record*>allocate(self.frontier.memory,
                                         self.frontier.max_nodes * sizeof(Record))

    def grow(self, const float[::1] gradients, const float[::1] hessians, const double[::1] sums,
             uint64_t seed):
        """Grow a whole tree, as a `Pooled` generator that yields only in a shard."""
        cdef Interrupt interrupt = Interrupt()
        cdef bint growing = True
        with nogil:
            self.start(&gradients[0], &hessians[0], &sums[0], seed)
        while growing:
            part = self.leaf_rows if self.stage == LEAVES else self.histograms
            if self.is_shard:
                totals = yield np.append(part.own_sums(), self.blurred)
                self.blurred = totals[len(totals) - 1]
                part.take_totals(totals[:len(totals) - 1])
            with nogil:
                growing = self.advance()
                while growing and not self.is_shard and not interrupt.requested():
                    growing = self.advance()
            interrupt.reraise()

    def leaves(self):
        """The record of each row's leaf."""
        return self.leaf_rows.of_rows()

    cdef void add_leaf_values(self, double* scores) noexcept nogil:
        self.leaf_rows.add_values(self.records, scores)

    cdef void start(self, const float* gradients, const float* hessians, const double* sums,
                    uint64_t seed) noexcept nogil:
        """`sums` holds the weighted sums of |gradient|, hessian and gradient^2 in all shards."""
        # evenness = mean(|g|)^2 / mean(g^2): the share of the rows that hold the gradients
        cdef double evenness = sums[0] / sums[2] * sums[0] / self.cells.n_train_in_all if sums[2] else 0
        self.sums[0], self.sums[1] = sums[0], sums[1]
        self.cells.quantize(gradients, hessians, sums, self.row_draw(evenness, random_bits(seed, 0)))
        self.blurred = self.cells.blurred_hessian() if evenness < UNEVEN else 0
        self.scale_rules()
        self.gain_unit = self.cells.hessian_scale / self.cells.gradient_scale ** 2
        self.features.draw_for_tree(random_bits(seed, 1))
        self.frontier.plant(random_bits(seed, 2), self.features.has_numbers
                            and random_below(seed, 3, 1 << 16) < self.symmetric_share * (1 << 16))
        self.partition.plant(&self.cells.is_left_out[0] if self.cells.draw.least_chance < 1 else NULL)
        self.splitter.plant(evenness)
        self.level_splitter.n_open = 0
        self.histograms.plant()
        self.histograms.fill()
        self.stage = ROOT

    cdef void scale_rules(self) noexcept nogil:
        """A gain is G^2 / H, and twice the fall in the loss."""
        cdef Rules* rules = &self.splitter.rules
        cdef double for_gradients = self.cells.gradient_scale, for_hessians = self.cells.hessian_scale
        rules.ridge = min(self.ridge * for_hessians, 1e100)
        rules.lasso, rules.fine_unit = self.lasso * for_gradients, self.cells.fine_unit
        rules.least_hessian = min(max(ceil(self.min_child_weight * for_hessians), 1), 2.0 ** 31 - 1)
        rules.least_gain = 2 * self.gamma * for_gradients / for_hessians * for_gradients

    cdef Draw row_draw(self, double evenness, uint64_t seed) noexcept nogil:
        """Rows are plenty by their gradients, so a rare class or a few outliers are not thinned."""
        cdef double share = self.subsample, n_leaves = (self.frontier.max_nodes + 1) // 2
        cdef double needed = ROWS_PER_LEAF * n_leaves / max(evenness * self.effective_rows, 1)
        if self.thins_rows and needed < WORTHWHILE_SHARE:
            share = min(max(needed, LEAST_SHARE), share)
        if self.samples_by_gradient and share < 1 and self.sums[0] > 1e-20:
            # chance = share / MEAN_FACTOR * sqrt(1 + (g / mean |g|)^2)
            return Draw(seed, share / MEAN_FACTOR, self.cells.n_train_in_all / self.sums[0])
        return Draw(seed, share, 0)

    cdef int advance(self) except -1 nogil:
        """Go on to the next sums that shards must pool; False if the tree is done."""
        if self.stage == LEAVES:
            return not self.finish_leaves()
        if self.stage == ROOT and not self.finish_root():
            return True
        if not self.descend():
            self.leaf_rows.gather(WEIGH)
            self.stage = LEAVES
        return True

    cdef int finish_root(self) except -1 nogil:
        """False if its histogram had to be filled again, from finer gradients."""
        cdef bint is_blurred = self.blurred > BLURRED_SHARE * self.cells.total_hessian
        self.blurred = 0
        if not is_blurred:
            self.frontier.nodes[0].total, self.stage = self.histograms.root_total(), NODES
            return True
        self.cells.refine()
        if self.histograms.slots.shape[0] < self.cells.n_planes:
            with gil:
                self.histograms.make_room(self.cells.n_planes)
        self.histograms.fill()
        return False

    cdef int descend(self) except -1 nogil:
        """From the histograms of one batch's children to those of the next; False if none is."""
        cdef int node
        while True:
            if self.frontier.is_symmetric:
                self.level_splitter.search()
            elif self.histograms.n_pairs:
                self.splitter.search()
            if not self.frontier.split_batch(&self.splitter.rules):
                return False
            self.partition.divide_batch()
            for node in self.frontier.batch[:self.frontier.n_batch]:
                self.pair_children(node)
            if self.histograms.n_pairs:
                self.histograms.fill()
                return True

    cdef bint finish_leaves(self) noexcept nogil:
        """False if a sample chose the splits, and all training rows have yet to give the values."""
        cdef bint was_refined = self.cells.is_refined
        self.leaf_rows.take_sums()
        if self.leaf_rows.jobs == WEIGH:
            self.leaf_rows.direct_gaps()
            self.frontier.prune()
            if self.cells.draw.slope:
                self.cells.quantize(self.cells.gradients, self.cells.hessians, self.sums, EVERY_ROW)
                self.scale_rules()
                if was_refined:
                    self.cells.refine()
            if self.partition.is_left_out:
                self.leaf_rows.gather(FOLLOW | SUM)
                return False
            self.leaf_rows.gather(FOLLOW)
        self.write_records()
        return True

    cdef void pair_children(self, int parent) noexcept nogil:
        """The smaller child gets a new histogram. Shards go by the hessians, which they all know."""
        cdef const Node* nodes = self.frontier.nodes
        cdef int left = nodes[parent].left_child
        cdef bint is_right_smaller
        if not (self.splitter.can_split(left) or self.splitter.can_split(left + 1)):
            self.histograms.release(parent)
            return
        is_right_smaller = (hessian_of(nodes[left + 1].total) < hessian_of(nodes[left].total)
                            if self.is_shard
                            else self.partition.count(left + 1) < self.partition.count(left))
        self.histograms.add_pair(parent, left + is_right_smaller, left + 1 - is_right_smaller)

    cdef void write_records(self) noexcept nogil:
        cdef double value_unit = self.cells.hessian_scale / self.cells.gradient_scale
        cdef const Node* node
        cdef Record* record
        cdef int i
        self.n_nodes = self.frontier.n_kept
        for i in range(self.n_nodes):
            node, record = &self.frontier.nodes[self.frontier.kept[i]], &self.records[i]
            record[0] = Record(0, 0, 0, 0, 0, node.weight * self.leaf_rows.weight_unit, 0)
            if not node.left_child or self.frontier.nodes[node.left_child].record == i:
                record.value = leaf_value(node.total, node, &self.splitter.rules) * value_unit
                continue
            record.feature, record.bin = node.split.feature, node.split.bin
            record.child = self.frontier.nodes[node.left_child].record
            record.missing_right = node.split.missing_right
            record.gain = max(node.split.gain, 0) * self.gain_unit
