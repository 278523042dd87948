"""Splits a forest's nodes by fetching each tried feature for all of the node's rows."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from pyml._core.parallel cimport allocate
from pyml._core.random cimport random_below, random_bits
from pyml._core.simd.dispatch cimport LeftSide, Samples, Span, kernels
from pyml.tree._bagging.grower cimport Grower, Task
from pyml.tree._bagging.impurity cimport Cut
from pyml.tree._bagging.level_ranker cimport LevelRanker, Ranking
from pyml.tree._bagging.preview cimport FEWEST_PREVIEWED, Preview
from pyml.tree._bagging.rank_matrix cimport RankMatrix
from pyml.tree._model.nodes cimport Node

import numpy as np

# Features that turn out constant are not counted as tried, up to this many times the quota.
cdef Py_ssize_t PATIENCE = 4


# The best split so far. Its rows' values, as the search last arranged them, are in `best_values`.
cdef struct Choice:
    Cut cut
    double merit
    int32_t feature
    int32_t missing_value  # what a gap was turned into, or -1 if the node has none


# A feature that the preview has seen, and whose search waits for those that promise more.
cdef struct Waiting:
    double ceiling
    int32_t feature


@cython.final
cdef class DenseGrower(Grower):
    cdef LevelRanker ranker
    cdef Preview preview
    cdef Waiting* waiting
    cdef const uint8_t[::1] is_categorical
    cdef int32_t* features
    cdef int32_t* values
    cdef int32_t* best_values

    def __init__(self, RankMatrix table, *arguments):
        Grower.__init__(self, table, *arguments)
        self.ranker = LevelRanker(table.bins.counts[table.bins.is_categorical].max(initial=1))
        self.is_categorical = table.bins.is_categorical.view(np.uint8)
        self.preview = Preview(table, self.impurity)
        self.waiting = <Waiting*>allocate(self.memory, self.quota * sizeof(Waiting))
        self.features = <int32_t*>allocate(self.memory, 4 * table.n_features)
        self.values = <int32_t*>allocate(self.memory, 4 * table.n_rows + 128)
        self.best_values = <int32_t*>allocate(self.memory, 4 * table.n_rows + 128)

    cdef int grow_task(self, Task* slot) except -1 nogil:
        cdef Task task = slot[0]
        cdef Samples samples = self.samples_of(&task)
        cdef Py_ssize_t i, count = task.stop - task.start
        cdef Choice choice
        choice.feature = -1
        if task.depth == 0:  # a tree must not depend on those that this thread grew before
            for i in range(self.table.n_features):
                self.features[i] = i
        if self.open_task(&task):
            task.n_constant = self.choose(task.n_constant, &choice)
        if choice.feature < 0:
            self.make_leaf(&task)
            return 0
        self.gains[choice.feature] += choice.cut.gain
        if choice.missing_value >= 0 and not self.is_categorical[choice.feature]:
            move_lone_gaps_right(self.best_values, count, &choice)
        task.buffer, task.depth = 1 - task.buffer, task.depth + 1
        cdef LeftSide left = kernels.divide_samples(samples, self.best_values, count,
                                                    choice.cut.limit, self.samples_of(&task))
        self.make_split(task.node, &choice, left)
        slot[0] = slot[1] = task
        slot[0].node, slot[0].start = self.n_nodes + 1, task.start + left.count
        slot[1].node, slot[1].stop = self.n_nodes, task.start + left.count
        self.n_nodes += 2
        return 2

    cdef int32_t choose(self, int32_t n_constant, Choice* best) noexcept nogil:
        """Try features in random order; return how many are now known to be constant."""
        cdef Py_ssize_t position, n_drawn = 0, n_tried = 0, n_waiting = 0
        cdef Py_ssize_t count = self.impurity.count, n_left = self.table.n_features
        # Every feature that tells two rows apart does it equally well.
        cdef Py_ssize_t quota = 1 if count == 2 else self.quota
        cdef bint previews = (count >= FEWEST_PREVIEWED and quota > 1
                              and self.preview.open(random_bits(~self.seed, self.n_draws)))
        cdef int32_t feature
        cdef double ceiling = INFINITY
        cdef bint has_enough = False
        best.merit = -INFINITY
        while n_constant < n_left and (best.feature < 0 or not has_enough):
            position = n_constant + random_below(self.seed, self.n_draws, n_left - n_constant)
            feature = self.features[position]
            self.n_draws += 1
            n_drawn += 1
            if previews:
                ceiling = (INFINITY if self.is_categorical[feature]
                           else self.preview.ceiling(feature))
                self.waiting[n_waiting] = Waiting(ceiling, feature)
                n_waiting += ceiling < INFINITY
            if ceiling < INFINITY or self.try_feature(feature, best):
                n_left, n_tried = n_left - 1, n_tried + 1
                self.features[position], self.features[n_left] = self.features[n_left], feature
            else:
                self.features[position] = self.features[n_constant]
                self.features[n_constant] = feature
                n_constant += 1
            has_enough = n_tried >= quota or n_drawn >= PATIENCE * quota or n_constant == n_left
            if has_enough and n_waiting:
                self.try_waiting(n_waiting, best)
                n_waiting = 0
        return n_constant

    cdef void try_waiting(self, Py_ssize_t count, Choice* best) noexcept nogil:
        """From the highest ceiling down, for as long as one is above the best split."""
        cdef Py_ssize_t i, top
        while count:
            top = 0
            for i in range(count):
                top = i if self.waiting[i].ceiling > self.waiting[top].ceiling else top
            if self.waiting[top].ceiling < best.merit:
                return
            self.try_feature(self.waiting[top].feature, best)
            count -= 1
            self.waiting[top] = self.waiting[count]

    cdef inline bint try_feature(self, int32_t feature, Choice* best) noexcept nogil:
        """Search all the node's rows. False if the feature is constant in them."""
        cdef Py_ssize_t count = self.impurity.count
        cdef Span span = self.table.gather(feature, self.impurity.samples.rows, count, self.values)
        if span.low == span.high:
            return False
        if self.is_categorical[feature]:
            self.try_levels(feature, count, best)
        elif span.low == 0:
            self.try_with_gaps(feature, count, span, best)
        else:
            self.offer(feature, span, -1, 0, best)
        return True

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
        self.ranker.rank(self.values, count, self.impurity.samples.weights,
                         &self.impurity.channels[channel])
        cdef Ranking ranking = self.ranker.latest
        # Sorting alone finds some gain for each level, which must not outbid other features.
        if self.offer(feature, Span(low=0, high=ranking.count - 1), ranking.missing_rank,
                      (ranking.count - 2) * self.impurity.chance_gain(channel), best):
            self.ranker.keep_latest()

    cdef int make_split(self, int64_t number, const Choice* choice, LeftSide left) except -1 nogil:
        cdef int32_t limit = choice.cut.limit
        cdef bint missing_right = (choice.missing_value > limit if choice.missing_value >= 0
                                   else self.impurity.weight - left.weight > left.weight)
        cdef Node* node = &self.nodes[number]
        node.rule, node.link = choice.feature << 2 | missing_right, self.n_nodes
        if self.is_categorical[choice.feature]:
            node.rule |= 2
            self.name_bins(number, limit, missing_right)
        elif left.above == choice.missing_value:
            node.value = INFINITY
        else:
            node.value = self.threshold(choice.feature, left.below, left.above)
        return 0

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


cdef void move_lone_gaps_right(int32_t* values, Py_ssize_t count, Choice* choice) noexcept nogil:
    """No threshold sends every number right, but infinity sends them all left."""
    cdef Py_ssize_t i
    for i in range(count):
        if (values[i] <= choice.cut.limit) != (values[i] == choice.missing_value):
            return
    for i in range(count):
        values[i] = values[i] == choice.missing_value
    choice.cut.limit, choice.missing_value = 0, 1
