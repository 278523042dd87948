"""Finds the best cut of a column by visiting its stored values alone.

Every cut has a side without the zeros, the branch. The other side is the node less the branch.
"""

cimport cython

from pyml._core.parallel cimport allocate
from pyml._core.simd.dispatch cimport Channel
from pyml.tree._bagging.impurity cimport LOG2_E, times_log

# The amounts are in a fixed point that suits the node as it was opened. Once the rows that are
# left have this share of its squared deviations, they are opened anew.
cdef double SPENT_SHARE = 1.0 / 64


@cython.final
cdef class Scanner:
    """Works on the impurity's node at hand, from which rows may then be removed."""

    def __init__(self, Impurity impurity):
        self.impurity, self.memory = impurity, []
        self.channel_of = <int32_t*>allocate(self.memory, len(impurity.targets) * sizeof(int32_t))
        self.sums = <int64_t*>allocate(self.memory, impurity.max_channels * sizeof(int64_t))

    cdef void open_node(self) noexcept nogil:
        cdef Py_ssize_t c, i
        cdef Channel channel
        self.count, self.n_classes = self.impurity.count, self.impurity.n_channels
        self.squares = self.total_squares = 0
        for c in range(self.impurity.is_regression, self.impurity.n_channels):
            channel = self.impurity.channels[c]
            self.total_squares += <double>channel.total * channel.total
            for i in range(channel.start, channel.stop):
                if self.impurity.is_regression:
                    self.squares += ((<double>channel.amounts[i]) ** 2
                                     / self.impurity.samples.weights[i])
                else:
                    self.channel_of[i] = c
        self.first_spread = self.spread()

    cdef void remove(self, Py_ssize_t sample) noexcept nogil:
        cdef int32_t amount, weight = self.impurity.samples.weights[sample]
        cdef Py_ssize_t c, first = 1, stop = self.impurity.n_channels
        cdef Channel* channel
        self.count -= 1
        self.impurity.weight -= weight
        if not self.impurity.is_regression:
            first = self.channel_of[sample]
            stop = first + 1
        for c in range(first, stop):
            channel = &self.impurity.channels[c]
            amount = channel.amounts[sample]
            self.squares -= <double>amount * amount / weight
            self.total_squares -= (2.0 * channel.total - amount) * amount
            channel.total -= amount
            self.n_classes -= channel.total == 0

    cdef inline double spread(self) noexcept nogil:
        """The sum of weight * (target - mean)^2, in the units of the amounts."""
        return self.squares - self.total_squares / self.impurity.weight

    cdef bint is_spent(self) noexcept nogil:
        """Whether the rows that are left must be opened anew, as they must if they are pure."""
        if self.impurity.is_regression:
            return self.spread() < SPENT_SHARE * self.first_spread
        return self.n_classes < 2

    cdef Branch best_branch(self, const Column* column, int32_t zero_bin) noexcept nogil:
        """For a column that is fresh and has entries. Gaps are tried on either side."""
        cdef const Entry* entries = column.entries
        cdef int32_t n_gaps = 0, count = column.count
        cdef int takes_gaps
        cdef Branch best = Branch(-1, 0, 0, 0, False, False)
        while n_gaps < count and entries[n_gaps].bin == 0:
            n_gaps += 1
        for takes_gaps in range(2 if n_gaps else 1):
            self.scan(column, zero_bin, Branch(0, count, count, n_gaps, True, takes_gaps), &best)
            if n_gaps < count and entries[n_gaps].bin < zero_bin:
                self.scan(column, zero_bin, Branch(0, n_gaps, n_gaps, n_gaps, False, takes_gaps),
                          &best)
        return best

    cdef inline void scan(self, const Column* column, int32_t zero_bin, Branch branch,
                          Branch* best) noexcept nogil:
        """Widen a branch that has no numbers, a bin at a time, from its end toward zero."""
        cdef const Entry* entries = column.entries
        cdef Py_ssize_t i, step = -1 if branch.is_upper else 1
        cdef Py_ssize_t end = branch.n_gaps - 1 if branch.is_upper else column.count
        cdef int32_t previous = 0
        for i in range(branch.n_gaps * branch.takes_gaps):
            self.add(entries[i].sample)
        i = branch.first - branch.is_upper
        while True:
            if self.weight and (i == end or entries[i].bin != previous):
                branch.gain = self.gain()
                if branch.gain > best.gain:
                    best[0] = branch
                    if branch.is_upper:
                        best.first = i + 1
                    else:
                        best.stop = i
            if i == end or (entries[i].bin > zero_bin) != branch.is_upper:
                break
            self.add(entries[i].sample)
            previous, i = entries[i].bin, i + step
        self.clear(entries, column.count)

    cdef inline void add(self, Py_ssize_t sample) noexcept nogil:
        cdef int64_t own, total, weight = self.impurity.samples.weights[sample]
        cdef Py_ssize_t c
        self.weight += weight
        if self.impurity.is_regression:
            for c in range(1, self.impurity.n_channels):
                self.sums[c] += self.impurity.channels[c].amounts[sample]
            return
        c = self.channel_of[sample]
        own, total = self.sums[c], self.impurity.channels[c].total
        self.sums[c] += weight
        if self.impurity.is_entropy:
            self.logs += (times_log(own + weight) + times_log(total - own - weight)
                          - times_log(own) - times_log(total - own))
        else:
            self.sum_squares += (2 * own + weight) * weight
            self.products += weight * total

    cdef inline double gain(self) noexcept nogil:
        """As `Impurity` measures it, or -1 if a side is too light."""
        cdef int64_t whole = self.impurity.weight, rest = whole - self.weight
        cdef double excess = 0, share = <double>self.weight / whole
        cdef Py_ssize_t c
        if min(self.weight, rest) < self.impurity.least_weight:
            return -1
        if self.impurity.is_entropy:
            return LOG2_E * max(
                self.logs + times_log(whole) - times_log(self.weight) - times_log(rest), 0)
        # gain = the sum over channels of (sum - share * total)^2, over share * rest
        if self.impurity.is_regression:
            for c in range(1, self.impurity.n_channels):
                excess += (self.sums[c] - share * self.impurity.channels[c].total) ** 2
            return excess * self.impurity.gain_unit / (share * rest)
        excess = self.sum_squares - share * (2.0 * self.products - share * self.total_squares)
        return max(excess, 0) / (share * rest)

    cdef inline void clear(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        """Empty the branch, whose rows are among these entries."""
        cdef Py_ssize_t i
        self.weight = self.sum_squares = self.products = 0
        self.logs = 0
        if self.impurity.is_regression:
            for i in range(self.impurity.n_channels):
                self.sums[i] = 0
        else:
            for i in range(count):
                self.sums[self.channel_of[entries[i].sample]] = 0
