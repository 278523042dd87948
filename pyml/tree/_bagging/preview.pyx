"""Tells from a sample of a large node which features are worth a search of all its rows.

Each class is sampled by itself, and heavy rows and far targets are all taken. So whatever could
gain much is in the sample. Where the features' gains are within its noise, all are searched.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT32_MAX
from libc.stdlib cimport abs

from pyml._core.parallel cimport allocate
from pyml._core.random cimport random_below
from pyml._core.simd.dispatch cimport Channel, Span
from pyml.tree._bagging.impurity cimport TARGET_RANGE

cdef enum:
    FEWEST_DRAWN = 256
    THINNING = 32  # a larger node has one row drawn in so many
    HEAVY = 8  # times a channel's mean amount; counts of a bootstrap stay below it

cdef double SAMPLE_WEIGHT = 1 << 26  # about the sample's, which is at most 1 + HEAVY times that
# In standard errors. The best of many cuts is too high by about as much again.
cdef double MARGIN = 2


@cython.final
cdef class Preview:
    """Of the node that the impurity has at hand."""

    def __init__(self, RankMatrix table, Impurity impurity):
        cdef Py_ssize_t size = table.n_rows if table.n_rows >= FEWEST_PREVIEWED else 0
        self.table, self.node, self.sample, self.memory = table, impurity, impurity.twin(), []
        self.drawn.rows = <int32_t*>allocate(self.memory, size * sizeof(int32_t))
        self.drawn.weights = <int32_t*>allocate(self.memory, size * sizeof(int32_t))
        self.limits = <int32_t*>allocate(self.memory, impurity.max_channels * sizeof(int32_t))
        self.values = <int32_t*>allocate(self.memory, size * sizeof(int32_t))

    cdef bint open(self, uint64_t seed) noexcept nogil:
        """Draw the sample. False if it can show nothing."""
        cdef Py_ssize_t c
        cdef double total
        for c in range(self.node.n_channels):
            total = TARGET_RANGE if c and self.node.is_regression else self.node.channels[c].total
            self.limits[c] = <int32_t>min(
                HEAVY * total / (self.node.channels[c].stop - self.node.channels[c].start),
                INT32_MAX)
        self.count = 0
        self.draw(max(FEWEST_DRAWN, self.node.count // THINNING), seed)
        self.sample.least_weight = <int32_t>max(
            self.node.least_weight * SAMPLE_WEIGHT / self.node.weight, 1)
        if not self.sample.open_node(self.drawn, self.count):
            return False
        # Where there is nothing to find, the root of a gain has the variance `chance_gain`.
        self.margin = MARGIN * sqrt(self.sample.chance_gain(1))
        return True

    cdef void draw(self, Py_ssize_t size, uint64_t seed) noexcept nogil:
        """One row from each of about `size` runs. Half of those go to the classes alike."""
        cdef Py_ssize_t c, i, start, step, n_runs, length
        cdef Py_ssize_t n_classes = 1 if self.node.is_regression else self.node.n_channels
        cdef Py_ssize_t n_own = self.node.n_channels // n_classes  # channels that hold a row
        cdef Channel own
        for c in range(n_classes):
            own = self.node.channels[c]
            n_runs = (size // n_classes + size * (own.stop - own.start) // self.node.count) // 2 + 1
            start, step = own.start, (own.stop - own.start) // n_runs + 1
            while start < own.stop:
                length = min(step, own.stop - start)
                i = start + random_below(seed, start, length)
                if not self.is_heavy(i, c, c + n_own):
                    self.add(i, length)
                start += step
            for i in range(c, c + n_own):
                self.add_heavy_rows(i, c)

    cdef void add_heavy_rows(self, Py_ssize_t c, Py_ssize_t first) noexcept nogil:
        """Those of a channel, unless one of the channels from `first` on has added them."""
        cdef Channel own = self.node.channels[c]
        cdef int32_t amount, n_heavy = 0, limit = self.limits[c]
        cdef Py_ssize_t i
        for amount in own.amounts[own.start:own.stop]:  # in vectors, and seldom is there any
            n_heavy += abs(amount) > limit
        for i in range(own.start, own.stop if n_heavy else 0):
            if abs(own.amounts[i]) > limit and not self.is_heavy(i, first, c):
                self.add(i, 1)

    cdef inline bint is_heavy(self, Py_ssize_t i, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """In one of these channels."""
        cdef Py_ssize_t c
        for c in range(first, stop):
            if abs(self.node.channels[c].amounts[i]) > self.limits[c]:
                return True
        return False

    cdef inline void add(self, Py_ssize_t i, Py_ssize_t n_represented) noexcept nogil:
        self.drawn.rows[self.count] = self.node.samples.rows[i]
        self.drawn.weights[self.count] = 1 + <int32_t>(
            SAMPLE_WEIGHT / self.node.weight * n_represented * self.node.samples.weights[i])
        self.count += 1

    cdef double ceiling(self, int32_t feature) noexcept nogil:
        """What a numeric feature's gain is unlikely to exceed. Infinite if no cut is seen."""
        cdef Py_ssize_t i, count = self.count
        cdef Span span = self.table.gather(feature, self.drawn.rows, count, self.values)
        cdef double gain = self.sample.best_cut(self.values, span).gain
        if span.low == 0:  # the gaps may go right as well
            span.high += 1
            for i in range(count):
                self.values[i] = self.values[i] if self.values[i] else span.high
            gain = max(gain, self.sample.best_cut(self.values, span).gain)
        if gain < 0:
            return INFINITY
        return (sqrt(gain) + self.margin) ** 2 * self.node.weight / SAMPLE_WEIGHT
