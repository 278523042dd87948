"""Grows boosted trees: fill histograms, search for splits, divide the rows, and again."""

cimport cython
from libc.float cimport FLT_MIN
from libc.stdint cimport INT32_MAX

from pyml._core.parallel cimport Interrupt, allocate
from pyml._core.random cimport random_below, random_bits
from pyml.tree._boost.growth.cells cimport ALL_PLANES, low_half
from pyml.tree._boost.growth.gain cimport Node, Rules, leaf_value
from pyml.tree._boost.growth.leaves cimport FOLLOW, SUM, WEIGH

import numpy as np

# Threads and shards meet after every batch of nodes, so their batches are as large as this many
# histogram cells allow. A lone thread takes one node at a time, whose histograms stay in its cache.
cdef Py_ssize_t BATCH_CELLS = 1 << 19

# This many informative rows for each leaf, drawn by their gradients, choose its splits about as
# well as more would. Drawing costs each row about as much as the histograms of DRAW_COST features.
cdef double ROWS_PER_LEAF = 1024, MOST_SHARE = 0.6, LEAST_SHARE = 0.35, DRAW_COST = 7
cdef double MEAN_FACTOR = 1.35  # about the mean of sqrt(1 + (g / mean |g|)^2), with chances capped
cdef Draw EVERY_ROW = Draw(0, 1, 0)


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
        self.effective_rows = effective_rows or n_in_all
        self.ridge, self.lasso, self.gamma = settings.reg_lambda, settings.reg_alpha, settings.gamma
        self.min_child_weight, self.subsample = settings.min_child_weight, settings.subsample
        self.thins_rows = settings.thin_large_tables
        self.samples_by_gradient = settings.sample_by_gradient
        if settings.allows_symmetry and not table.bins.is_categorical.all():
            self.symmetric_share = settings.symmetric_share

        counts_rows = settings.min_samples_leaf > 1
        directions = (np.zeros(len(columns), np.int8) if settings.directions is None
                      else settings.directions[columns])
        affordable = BATCH_CELLS // table.n_cells if threads > 1 or self.is_shard else 0
        self.cells = Cells(table.n_rows, n_train, n_in_all, first_row, weights, counts_rows,
                           threads)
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
            if self.is_shard and self.stage == LEAVES:
                self.leaf_rows.take_totals((yield self.leaf_rows.own_sums()))
            elif self.is_shard:
                totals = yield np.append(self.cells.losses, self.histograms.own_sums())
                self.cells.losses = totals[:2].tolist()
                self.histograms.take_totals(totals[2:])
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
        cdef bint is_symmetric = random_below(seed, 3, 1 << 16) < self.symmetric_share * (1 << 16)
        self.cells.take(gradients, hessians, sums)
        self.quantize(self.row_draw(random_bits(seed, 0)))
        self.cells.measure_losses()
        self.gain_unit = self.cells.hessian_scale / self.cells.gradient_scale ** 2
        self.features.draw_for_tree(random_bits(seed, 1), is_symmetric)
        self.frontier.plant(random_bits(seed, 2), is_symmetric)
        if self.cells.is_sample() and not self.cells.mutes_rows():
            self.partition.plant(&self.cells.is_left_out[0])
        else:
            self.partition.plant(NULL)
        self.splitter.plant()
        self.level_splitter.plant()
        self.histograms.plant(not is_symmetric)
        self.histograms.fill()
        self.stage = ROOT

    cdef void quantize(self, Draw draw) noexcept nogil:
        """Make the cells, and bring the rules to their units."""
        self.cells.quantize(draw)
        cdef double g_scale = self.cells.gradient_scale, h_scale = self.cells.hessian_scale
        cdef Rules* rules = &self.splitter.rules
        rules.fine_unit = self.cells.fine_unit
        rules.ridge, rules.lasso = min(self.ridge * h_scale, 1e100), self.lasso * g_scale
        rules.least_hessian = min(max(self.min_child_weight * h_scale, rules.fine_unit), INT32_MAX)
        # A gain is G^2 / H, which is twice the fall in the loss.
        rules.least_gain = 2 * self.gamma * g_scale / h_scale * g_scale

    cdef Draw row_draw(self, uint64_t seed) noexcept nogil:
        """Rows are plenty by their gradients, so a rare class or a few outliers are not thinned."""
        cdef double share = self.subsample, n_leaves = (self.frontier.max_nodes + 1) // 2
        cdef double informative = max(self.cells.evenness * self.effective_rows, 1)
        cdef double needed = max(ROWS_PER_LEAF * n_leaves / informative, LEAST_SHARE)
        cdef double mean_gradient = self.cells.sums[0] / self.cells.n_train_in_all
        cdef bint is_thinned = (self.thins_rows and needed < MOST_SHARE
                                and (1 - needed) * self.table.n_features > DRAW_COST)
        if is_thinned:
            share = min(needed, share)
        if (is_thinned or self.samples_by_gradient) and share < 1 and mean_gradient > FLT_MIN:
            # chance = share / MEAN_FACTOR * sqrt(1 + (g / mean |g|)^2)
            return Draw(seed, share / MEAN_FACTOR, 1 / mean_gradient)
        return Draw(seed, share, 0)

    cdef int advance(self) except -1 nogil:
        """Go on to the next sums that shards must pool; False if the tree is done."""
        if self.stage == LEAVES:
            return not self.finish_leaves()
        if self.stage == ROOT:
            if self.cells.n_planes < ALL_PLANES and self.cells.is_too_coarse():
                self.cells.refine()
                self.histograms.refill_root()
                return True
            self.frontier.nodes[0].total, self.stage = self.histograms.root_total(), NODES
        if not self.descend():
            self.leaf_rows.gather(WEIGH)
            self.stage = LEAVES
        return True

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

    cdef int finish_leaves(self) except -1 nogil:
        """False if a sample chose the splits, and all training rows have yet to give the values."""
        cdef bint is_sample = self.cells.is_sample(), is_refined = self.cells.n_planes == ALL_PLANES
        self.leaf_rows.take_sums()
        if self.leaf_rows.jobs == WEIGH:
            self.leaf_rows.direct_gaps()
            self.frontier.prune()
            if self.cells.draw.slope or self.cells.mutes_rows():  # give the rows their own weights
                self.quantize(EVERY_ROW)
                if is_refined:
                    self.cells.refine()
            self.leaf_rows.gather(FOLLOW | SUM * is_sample)
            if is_sample:
                return False
        self.write_records()
        return True

    cdef void pair_children(self, int parent) noexcept nogil:
        """The smaller child gets a new histogram. Shards go by the hessians, which all know."""
        cdef const Node* nodes = self.frontier.nodes
        cdef int left = nodes[parent].left_child
        cdef bint is_right_smaller
        if not (self.splitter.can_split(left) or self.splitter.can_split(left + 1)):
            self.histograms.release(parent)
            return
        is_right_smaller = (low_half(nodes[left + 1].total.cell) < low_half(nodes[left].total.cell)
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
