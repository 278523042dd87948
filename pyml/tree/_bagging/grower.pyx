"""Grows one tree of a forest, depth first, on one thread."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from pyml._core.parallel cimport Interrupt, allocate
from pyml._core.random cimport random_below
from pyml.tree._bagging.impurity cimport Cut, Impurity
from pyml.tree._bagging.level_ranker cimport LevelRanker, Ranking
from pyml.tree._bagging.rank_matrix cimport RankMatrix, Sample, Span
from pyml.tree._binning.edges cimport midpoint
from pyml.tree._model.nodes cimport Node

import numpy as np

from pyml.tree._model.trees import NODE

# Features that turn out constant are not counted as tried, up to this many times the quota.
cdef Py_ssize_t PATIENCE = 4


# A node still to be grown. The first `n_constant` of the grower's features are constant in it.
cdef struct Task:
    int32_t node, start, stop, depth, n_constant


# The best split so far. Its rows' values, as the search last arranged them, are in `best_values`.
cdef struct Choice:
    Cut cut
    double merit
    int32_t feature
    int32_t missing_value  # what a gap was turned into, or -1 if the node has none


@cython.final
cdef class DeepGrower:
    """The workspace of one thread."""

    cdef RankMatrix table
    cdef Impurity impurity
    cdef LevelRanker ranker
    cdef const double[::1] edges
    cdef const Py_ssize_t[::1] order, edge_starts
    cdef const uint8_t[::1] is_categorical
    cdef Py_ssize_t quota, max_depth, n_nodes, n_mixed, n_vectors, n_named_bins
    cdef bint hard_votes
    cdef double unit
    cdef uint64_t seed, n_draws
    cdef list memory
    cdef Sample* samples[2]
    cdef Task* stack
    cdef int32_t* features
    cdef int32_t* values
    cdef int32_t* best_values
    cdef int32_t* scratch
    cdef Node[::1] nodes
    cdef int32_t[::1] mixed_classes
    cdef double[::1] mixed_shares, gains
    cdef double[:, ::1] leaf_vectors
    cdef int64_t[::1] named_bins

    def __init__(self, RankMatrix table, order, Impurity impurity, Py_ssize_t quota,
                 Py_ssize_t max_depth, bint hard_votes):
        """`order` lists the rows by class. `quota` is the number of features to try in a node."""
        cdef Py_ssize_t n_rows = table.n_rows
        self.table, self.order, self.impurity = table, order, impurity
        self.quota, self.max_depth, self.hard_votes = quota, max_depth, hard_votes
        self.ranker = LevelRanker(table.bins.counts[table.bins.is_categorical].max(initial=1))
        self.edges, self.edge_starts = table.bins.search_table
        self.is_categorical = table.bins.is_categorical.view(np.uint8)
        self.memory = []
        self.samples[0] = <Sample*>allocate(self.memory, n_rows * sizeof(Sample))
        self.samples[1] = <Sample*>allocate(self.memory, n_rows * sizeof(Sample))
        self.stack = <Task*>allocate(self.memory, (min(n_rows, max_depth) + 2) * sizeof(Task))
        self.features = <int32_t*>allocate(self.memory, 4 * table.n_features)
        self.values = <int32_t*>allocate(self.memory, 4 * n_rows + 128)
        self.best_values = <int32_t*>allocate(self.memory, 4 * n_rows + 128)
        self.scratch = <int32_t*>allocate(self.memory, 4 * n_rows * table.is_sparse)
        self.nodes = np.empty(2 * n_rows, NODE)
        self.mixed_classes, self.mixed_shares = np.empty(2 * n_rows, np.int32), np.empty(2 * n_rows)
        self.leaf_vectors = np.empty((n_rows * (impurity.n_targets > 1), impurity.n_targets))
        self.named_bins = np.empty(n_rows, np.int64)

    def grow(self, const int32_t[::1] weights, double unit, int32_t least_weight, uint64_t seed):
        """The nodes, the named bins, each feature's fall in impurity, and the arrays of the leaves.

        Splits name features rather than columns. A categorical one names the bins that it parts
        from the missing values, each as node << 16 | bin. A weight of `unit` is stored as 1.
        """
        cdef Py_ssize_t i, row, count = 0, n_tasks = 1, total_weight = 0
        cdef Interrupt interrupt = Interrupt()
        self.unit, self.impurity.least_weight = unit, least_weight
        self.seed, self.n_draws, self.gains = seed, 0, np.zeros(self.table.n_features)
        self.n_nodes, self.n_mixed, self.n_vectors, self.n_named_bins = 1, 0, 0, 0
        with nogil:
            for i in range(self.table.n_features):
                self.features[i] = i
            for i in range(self.table.n_rows):
                row = self.order[i]
                self.samples[0][count] = Sample(row, weights[row], self.impurity.targets[row, 0])
                total_weight += weights[row]
                count += weights[row] > 0
            self.stack[0] = Task(node=0, start=0, stop=count, depth=0, n_constant=0)
            while n_tasks:
                n_tasks -= 1
                count = self.stack[n_tasks].stop - self.stack[n_tasks].start
                if count > 64 and interrupt.requested():
                    break
                n_tasks += self.grow_node(self.stack + n_tasks)
        interrupt.reraise()
        leaves = (self.mixed_classes.base[:self.n_mixed].copy(),
                  self.mixed_shares.base[:self.n_mixed].copy(),
                  self.leaf_vectors.base[:self.n_vectors].copy())
        return (self.nodes.base[:self.n_nodes].copy(),
                self.named_bins.base[:self.n_named_bins].copy(),
                self.gains.base / total_weight, leaves)

    cdef int grow_node(self, Task* slot) except -1 nogil:
        """Make the task a leaf, or replace it by two tasks. Returns the number of new tasks."""
        cdef Task task = slot[0]
        cdef const Sample* samples = self.samples[task.depth & 1] + task.start
        cdef Py_ssize_t n_left, count = task.stop - task.start
        cdef Choice choice
        choice.feature = -1
        if (self.impurity.open_node(samples, count) and task.depth < self.max_depth
                and self.impurity.weight // 2 >= self.impurity.least_weight):
            task.n_constant = self.choose(samples, count, task.n_constant, &choice)
        if choice.feature < 0:
            self.make_leaf(&self.nodes[task.node], samples)
            return 0
        self.gains[choice.feature] += choice.cut.gain
        if choice.missing_value >= 0 and not self.is_categorical[choice.feature]:
            move_lone_gaps_right(self.best_values, count, &choice)
        n_left = self.make_split(task.node, &choice, count)
        divide(samples, self.best_values, count, choice.cut.limit, n_left,
               self.samples[~task.depth & 1] + task.start)
        task.depth += 1
        slot[0] = slot[1] = task
        slot[0].node, slot[0].start = self.n_nodes + 1, task.start + n_left
        slot[1].node, slot[1].stop = self.n_nodes, task.start + n_left
        self.n_nodes += 2
        return 2

    cdef int32_t choose(self, const Sample* samples, Py_ssize_t count, int32_t n_constant,
                        Choice* best) noexcept nogil:
        """Try features in random order; return how many are now known to be constant."""
        cdef Py_ssize_t position, n_drawn = 0, n_tried = 0, n_left = self.table.n_features
        # Every feature that tells two rows apart does it equally well.
        cdef Py_ssize_t quota = 1 if count == 2 else self.quota
        cdef int32_t feature
        cdef Span span
        best.merit = -INFINITY
        while n_constant < n_left and (
                best.feature < 0 or (n_tried < quota and n_drawn < PATIENCE * quota)):
            position = n_constant + random_below(self.seed, self.n_draws, n_left - n_constant)
            feature = self.features[position]
            self.n_draws += 1
            n_drawn += 1
            span = self.table.gather(feature, samples, count, self.values, self.scratch)
            if span.low == span.high:
                self.features[position] = self.features[n_constant]
                self.features[n_constant] = feature
                n_constant += 1
                continue
            n_left -= 1
            n_tried += 1
            self.features[position], self.features[n_left] = self.features[n_left], feature
            if self.is_categorical[feature]:
                self.try_levels(feature, count, best)
            elif span.low == 0:
                self.try_with_gaps(feature, count, span, best)
            else:
                self.offer(feature, span, -1, 0, best)
        return n_constant

    cdef bint offer(self, int32_t feature, Span span, int32_t missing_value, double handicap,
                    Choice* best) noexcept nogil:
        """If `values` has the best cut so far, it becomes `best_values`."""
        cdef Cut cut = self.impurity.best_cut(self.values, span)
        if cut.gain < 0 or not cut.gain - handicap > best.merit:
            return False
        best.cut, best.merit = cut, cut.gain - handicap
        best.feature, best.missing_value = feature, missing_value
        self.values, self.best_values = self.best_values, self.values
        return True

    cdef void try_with_gaps(self, int32_t feature, Py_ssize_t count, Span span,
                            Choice* best) noexcept nogil:
        """Try the gaps just above all values, then just below them."""
        cdef Py_ssize_t i
        cdef int32_t low = span.high, above = span.high + 1
        for i in range(count):
            self.values[i] = self.values[i] if self.values[i] else above
            low = min(low, self.values[i])
        cdef const int32_t* source = self.values
        self.offer(feature, Span(low=low, high=above), above, 0, best)
        for i in range(count):
            self.values[i] = low - 1 if source[i] == above else source[i]
        self.offer(feature, Span(low=low - 1, high=span.high), low - 1, 0, best)

    cdef void try_levels(self, int32_t feature, Py_ssize_t count, Choice* best) noexcept nogil:
        """Rank the levels by a random target, or by their share of a random row's class."""
        cdef Py_ssize_t row, channel = 1
        if not self.impurity.is_regression:
            row, channel = random_below(self.seed, self.n_draws, count), 0
            while self.impurity.channels[channel].stop <= row:
                channel += 1
        else:
            channel += random_below(self.seed, self.n_draws, self.impurity.n_targets)
        self.n_draws += self.impurity.n_targets > 1 or not self.impurity.is_regression
        self.ranker.rank(self.values, count, self.impurity.amounts,
                         &self.impurity.channels[channel])
        cdef Ranking ranking = self.ranker.latest
        # Sorting alone finds some gain for each level, which must not outbid other features.
        if self.offer(feature, Span(low=0, high=ranking.count - 1), ranking.missing_rank,
                      (ranking.count - 2) * self.impurity.chance_gain(channel), best):
            self.ranker.keep_latest()

    cdef Py_ssize_t make_split(self, int64_t number, const Choice* choice,
                               Py_ssize_t count) except -1 nogil:
        """Write the node; return how many rows go left."""
        cdef int32_t value, below = -1, above = 1 << 20, limit = choice.cut.limit
        cdef int32_t left_weight = 0, is_left, n_left = 0
        cdef const int32_t* values = self.best_values
        cdef const int32_t* weights = self.impurity.amounts
        cdef Py_ssize_t i
        for i in range(count):
            value = values[i]
            is_left = value <= limit
            n_left += is_left
            left_weight += -is_left & weights[i]
            below = max(below, value | is_left - 1)
            above = min(above, value | is_left << 20)
        cdef bint missing_right = (choice.missing_value > limit if choice.missing_value >= 0
                                   else self.impurity.weight - left_weight > left_weight)
        cdef Node* node = &self.nodes[number]
        node.rule, node.link = choice.feature << 2 | missing_right, self.n_nodes
        if self.is_categorical[choice.feature]:
            node.rule |= 2
            self.name_bins(number, limit, missing_right)
        else:
            node.value = self.threshold(choice, below, above)
        return n_left

    cdef double threshold(self, const Choice* choice, int32_t below, int32_t above) noexcept nogil:
        """Midway between the highest bin on the left and the lowest on the right."""
        cdef const double* edges = &self.edges[self.edge_starts[choice.feature]]
        if above == choice.missing_value:
            return INFINITY
        return midpoint(edges[below - 1], edges[above - 2])

    cdef int name_bins(self, int64_t node, int32_t limit, bint missing_right) except -1 nogil:
        """Levels that the node has not seen are not named, and so follow the missing values."""
        cdef Ranking ranking = self.ranker.best
        cdef Py_ssize_t rank
        if self.n_named_bins + ranking.count > self.named_bins.shape[0]:
            with gil:
                self.named_bins = np.tile(self.named_bins, 2)
        for rank in range(0 if missing_right else limit + 1,
                          limit + 1 if missing_right else ranking.count):
            self.named_bins[self.n_named_bins] = node << 16 | ranking.levels[rank].bin
            self.n_named_bins += 1
        return 0

    cdef void make_leaf(self, Node* node, const Sample* samples) noexcept nogil:
        cdef Py_ssize_t c, top = 0
        cdef float weight = self.impurity.weight / self.unit
        node.rule = -1
        memcpy(&node.link, &weight, sizeof(float))
        if self.impurity.n_targets > 1:
            for c in range(self.impurity.n_targets):
                self.leaf_vectors[self.n_vectors, c] = (
                    self.impurity.target(samples, c) + self.impurity.offsets[c])
            node.value = self.n_vectors
            self.n_vectors += 1
        elif self.impurity.is_regression:
            node.value = samples[0].target + self.impurity.offsets[0]
        elif self.hard_votes or self.impurity.n_channels == 1:
            for c in range(1, self.impurity.n_channels):
                if self.impurity.channels[c].total > self.impurity.channels[top].total:
                    top = c
            node.value = samples[self.impurity.channels[top].start].target
        else:
            node.value = -1 - self.n_mixed
            for c in range(self.impurity.n_channels):
                self.mixed_classes[self.n_mixed] = <int32_t>samples[
                    self.impurity.channels[c].start].target
                self.mixed_shares[self.n_mixed] = (
                    <double>self.impurity.channels[c].total / self.impurity.weight)
                self.n_mixed += 1
            self.mixed_classes[self.n_mixed], self.mixed_shares[self.n_mixed] = -1, 0
            self.n_mixed += 1


cdef void move_lone_gaps_right(int32_t* values, Py_ssize_t count, Choice* choice) noexcept nogil:
    """No threshold sends every number right, but infinity sends them all left."""
    cdef Py_ssize_t i
    for i in range(count):
        if (values[i] <= choice.cut.limit) != (values[i] == choice.missing_value):
            return
    for i in range(count):
        values[i] = values[i] == choice.missing_value
    choice.cut.limit, choice.missing_value = 0, 1


cdef inline void divide(const Sample* samples, const int32_t* values, Py_ssize_t count,
                        int32_t limit, Py_ssize_t n_left, Sample* out) noexcept nogil:
    """Both sides keep their order, so they stay sorted by class."""
    cdef Py_ssize_t i, is_right, left = 0, right = n_left
    for i in range(count):
        is_right = values[i] > limit
        out[left + ((right - left) & -is_right)] = samples[i]
        left += 1 - is_right
        right += is_right
