"""Grows one tree of a forest, depth first, on one thread."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from pyml._core.parallel cimport Interrupt, allocate
from pyml._core.random cimport random_below
from pyml.tree._binning.edges cimport midpoint
from pyml.tree._bagging.impurity cimport Cut, Impurity
from pyml.tree._model.nodes cimport Node
from pyml.tree._bagging.rank_matrix cimport RankMatrix, Sample, Span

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


def draw_bootstrap(Py_ssize_t n_rows, uint64_t seed):
    """How often each row comes up in n_rows draws with replacement."""
    cdef int32_t[::1] counts = np.zeros(n_rows, np.int32)
    cdef Py_ssize_t draw
    with nogil:
        for draw in range(n_rows):
            counts[random_below(seed, draw, n_rows)] += 1
    return counts.base


@cython.final
cdef class DeepGrower:
    """The workspace of one thread."""

    cdef RankMatrix table
    cdef Impurity impurity
    cdef const double[::1] targets, edges
    cdef const Py_ssize_t[::1] order, edge_starts
    cdef const uint8_t[::1] is_categorical
    cdef Py_ssize_t quota, max_depth, n_nodes, n_mixed, n_sets
    cdef bint hard_votes
    cdef double weight_unit
    cdef uint64_t seed, n_draws
    cdef list memory
    cdef Sample* samples[2]
    cdef Task* stack
    cdef int32_t* features
    cdef int32_t* values
    cdef int32_t* best_values
    cdef int32_t* scratch
    cdef int32_t[256] ranks, best_ranks
    cdef Node[::1] nodes
    cdef int32_t[::1] mixed_classes
    cdef double[::1] mixed_shares, gains
    cdef uint8_t[:, ::1] sets

    def __init__(self, RankMatrix table, targets, order, Impurity impurity, Py_ssize_t quota,
                 Py_ssize_t max_depth, bint hard_votes, double weight_unit):
        """`order` lists the rows by class. A weight of 1 stands for `weight_unit`."""
        cdef Py_ssize_t n_rows = table.n_rows
        self.table, self.targets, self.order, self.impurity = table, targets, order, impurity
        self.quota, self.max_depth = quota, max_depth
        self.hard_votes, self.weight_unit = hard_votes, weight_unit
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
        self.sets = np.empty((n_rows if table.bins.is_categorical.any() else 0, 32), np.uint8)

    def grow(self, const int32_t[::1] weights, uint64_t seed):
        """Returns the nodes, the mixed classes and shares, the sets, and each feature's gain.

        Splits name features rather than columns, and a categorical one's value is its row in the
        sets, whose bits mark the bins that go right.
        """
        cdef Py_ssize_t i, row, count = 0, n_tasks = 1
        cdef Interrupt interrupt = Interrupt()
        self.seed, self.n_draws, self.gains = seed, 0, np.zeros(self.table.n_features)
        self.n_nodes, self.n_mixed, self.n_sets = 1, 0, 0
        with nogil:
            for i in range(self.table.n_features):
                self.features[i] = i
            for i in range(self.table.n_rows):
                row = self.order[i]
                self.samples[0][count] = Sample(row, weights[row], self.targets[row])
                count += weights[row] > 0
            self.stack[0] = Task(node=0, start=0, stop=count, depth=0, n_constant=0)
            while n_tasks:
                n_tasks -= 1
                count = self.stack[n_tasks].stop - self.stack[n_tasks].start
                if count > 64 and interrupt.requested():
                    break
                n_tasks += self.grow_node(self.stack + n_tasks)
        interrupt.reraise()
        return (self.nodes.base[:self.n_nodes].copy(), np.array(self.mixed_classes[:self.n_mixed]),
                np.array(self.mixed_shares[:self.n_mixed]), np.array(self.sets[:self.n_sets]),
                self.gains.base)

    cdef int grow_node(self, Task* slot) noexcept nogil:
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
        n_left = self.make_split(&self.nodes[task.node], &choice, count)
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
                self.try_levels(feature, count, span, best)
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

    cdef void try_levels(self, int32_t feature, Py_ssize_t count, Span span,
                         Choice* best) noexcept nogil:
        """Rank the levels by their mean target, or by their share of one random row's class."""
        cdef double[256] weights, means
        cdef uint8_t[256] order
        cdef Py_ssize_t i, level, c = 1, n_levels = 0
        if not self.impurity.is_regression:
            i, c = random_below(self.seed, self.n_draws, count), 0
            self.n_draws += 1
            while self.impurity.channels[c].stop <= i:
                c += 1
        for level in range(span.low, span.high + 1):
            weights[level] = means[level] = 0
        for i in range(count):
            weights[self.values[i]] += self.impurity.amounts[i]
        for i in range(self.impurity.channels[c].start, self.impurity.channels[c].stop):
            means[self.values[i]] += self.impurity.channels[c].amounts[i]
        for level in range(span.low, span.high + 1):
            if weights[level]:
                means[level] /= weights[level]
                i = n_levels
                while i and means[order[i - 1]] > means[level]:
                    order[i] = order[i - 1]
                    i -= 1
                order[i] = level
                n_levels += 1
        for level in range(256):
            self.ranks[level] = -1
        for i in range(n_levels):
            self.ranks[order[i]] = i
        for i in range(count):
            self.values[i] = self.ranks[self.values[i]]
        # Sorting alone finds some gain for each level, which must not outbid other features.
        if self.offer(feature, Span(low=0, high=n_levels - 1), self.ranks[0],
                      (n_levels - 2) * self.impurity.chance_gain(), best):
            memcpy(self.best_ranks, self.ranks, sizeof(self.ranks))

    cdef Py_ssize_t make_split(self, Node* node, const Choice* choice,
                               Py_ssize_t count) noexcept nogil:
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
        node.rule, node.link = choice.feature << 2 | missing_right, self.n_nodes
        if self.is_categorical[choice.feature]:
            node.rule |= 2
            node.value = self.add_set(limit, missing_right)
        else:
            node.value = self.threshold(choice, below, above)
        return n_left

    cdef double threshold(self, const Choice* choice, int32_t below, int32_t above) noexcept nogil:
        """Midway between the highest bin on the left and the lowest on the right."""
        cdef const double* edges = &self.edges[self.edge_starts[choice.feature]]
        if above == choice.missing_value:
            return INFINITY
        return midpoint(edges[below - 1], edges[above - 2])

    cdef Py_ssize_t add_set(self, int32_t limit, bint missing_right) noexcept nogil:
        """Levels that the node has not seen follow the missing values."""
        cdef Py_ssize_t level
        self.sets[self.n_sets, :] = 0
        for level in range(256):
            self.sets[self.n_sets, level >> 3] |= (
                missing_right if self.best_ranks[level] < 0 else self.best_ranks[level] > limit
            ) << (level & 7)
        self.n_sets += 1
        return self.n_sets - 1

    cdef void make_leaf(self, Node* node, const Sample* samples) noexcept nogil:
        cdef Py_ssize_t c, top = 0
        cdef float weight = self.impurity.weight * self.weight_unit
        node.rule = -1
        memcpy(&node.link, &weight, sizeof(float))
        if self.impurity.is_regression:
            node.value = self.impurity.mean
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
