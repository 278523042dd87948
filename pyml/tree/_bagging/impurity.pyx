"""Finds the cut of one feature that lowers a node's Gini impurity, entropy or variance most.

In a small node every row's value is a candidate. A larger one counts its rows into a histogram over
the range that the node spans, so the cuts grow finer with depth and end exact.
"""

cimport cython
from libc.math cimport fabs, log
from libc.string cimport memset

from pyml._core.parallel cimport allocate
from pyml._core.simd.dispatch cimport CANDIDATE_STRIDE, kernels

cdef enum:
    SMALL_NODE = 32  # rows; comparing all pairs of them in vectors beats a histogram
    FEWEST_BINS = 32
    MOST_BINS = 256
    FEW_BINS = 16
    LONG_RUN = 64  # rows, which repay clearing and adding four small histograms
    SEARCHED_ROWS = 32  # for each class; in a larger node the classes' ends are found by bisection

TARGET_RANGE = 1 << 30
cdef double LEAST_SPREAD = 1e-280  # keeps TARGET_RANGE / spread finite
LOG2_E = 1.4426950408889634


@cython.final
cdef class Impurity:
    """Weights are integers that sum to under 2**31. A classifier's samples are sorted by class."""

    def __init__(self, targets, target_scales, Py_ssize_t n_classes, bint is_entropy,
                 n_merged=None):
        """For regression `n_classes` is 0, and the variances count times target_scales**2.

        `n_merged` says for how many drawn rows each row stands, if not for one.
        """
        self.n_merged = n_merged
        self.is_regression, self.is_entropy = not n_classes, is_entropy
        self.targets, self.target_scales, self.n_targets = targets, target_scales, targets.shape[1]
        cdef Py_ssize_t n_channels = n_classes or 1 + self.n_targets
        self.max_channels, self.memory = n_channels, []
        self.channels = <Channel*>allocate(self.memory, n_channels * sizeof(Channel))
        self.offsets = <double*>allocate(self.memory, self.n_targets * sizeof(double))
        self.deviations = <double*>allocate(self.memory, self.is_regression * targets.nbytes)
        self.amounts = <int32_t*>allocate(self.memory, self.is_regression * targets.size * 4)
        self.histograms = <int32_t*>allocate(self.memory, n_channels * CANDIDATE_STRIDE * 4)
        self.left = <int32_t*>allocate(self.memory, n_channels * CANDIDATE_STRIDE * 4)

    cdef Impurity twin(self):
        """The same measure, with a workspace of its own."""
        return Impurity(self.targets.base, self.target_scales,
                        0 if self.is_regression else self.max_channels, self.is_entropy)

    cdef bint open_node(self, Samples samples, Py_ssize_t count) noexcept nogil:
        """Sum the samples into channels, and return whether their targets differ."""
        cdef Py_ssize_t c
        self.samples, self.count = samples, count
        if not (self.open_numbers() if self.is_regression else self.open_classes()):
            return False
        for c in range(self.n_channels):
            self.channels[c].mean = <float>self.channels[c].total / self.weight
        return True

    cdef bint open_classes(self) noexcept nogil:
        cdef Channel* channels = self.channels
        cdef Py_ssize_t c, last = (
            self.list_classes_by_search() if self.count > SEARCHED_ROWS * self.max_channels
            else self.list_classes_by_row())
        self.weight, self.n_channels = channels[last].total, last + 1
        for c in range(last, 0, -1):
            channels[c].amounts, channels[c].start = self.samples.weights, channels[c - 1].stop
            channels[c].total -= channels[c - 1].total
        channels[0].amounts, channels[0].start = self.samples.weights, 0
        self.gain_unit = 2 if last == 1 else 1  # the kernel sums only one of two classes
        return last > 0

    cdef inline Py_ssize_t list_classes_by_row(self) noexcept nogil:
        """Give each class's channel its stop and the weight up to there. Returns the last one."""
        cdef Py_ssize_t i, last = 0
        cdef int32_t running = 0
        cdef double label, previous = self.target(0, 0)
        cdef const double* labels = &self.targets[0, 0]
        cdef Samples samples = self.samples
        cdef Channel* channels = self.channels
        for i in range(self.count):
            label = labels[samples.rows[i]]
            last, previous = last + (label > previous), label
            running += samples.weights[i]
            channels[last].stop, channels[last].total = i + 1, running
        return last

    cdef Py_ssize_t list_classes_by_search(self) noexcept nogil:
        cdef Py_ssize_t size, half, start = 0, end, last = -1
        cdef int32_t weight, running = 0
        while start < self.count:
            end, size = start, self.count - start
            while size > 1:
                half = size // 2
                end += half * (self.target(end + half, 0) <= self.target(start, 0))
                size -= half
            for weight in self.samples.weights[start:end + 1]:
                running += weight
            start, last = end + 1, last + 1
            self.channels[last].stop, self.channels[last].total = start, running
        return last

    cdef bint open_numbers(self) noexcept nogil:
        """Targets are centred and scaled in each node, so fixed point keeps their digits."""
        cdef Py_ssize_t i, k, count = self.count
        cdef int32_t total = 0
        cdef double factor, widest = 0
        cdef int32_t* amounts
        cdef const double* deviations
        for i in range(count):
            total += self.samples.weights[i]
        self.weight, self.n_channels = total, 1 + self.n_targets
        self.channels[0] = Channel(self.samples.weights, start=0, stop=count, total=total, mean=1)
        for k in range(self.n_targets):
            factor = self.centre(k) * self.target_scales[k]
            widest = max(widest, factor)
        if not widest > LEAST_SPREAD:
            return False
        # amount = weight * (target - mean) * scale, so that sum(|amount|) <= TARGET_RANGE
        cdef double scale = TARGET_RANGE / widest
        for k in range(self.n_targets):
            amounts, deviations = self.amounts + k * count, self.deviations + k * count
            factor, total = scale * self.target_scales[k], 0
            for i in range(count):
                amounts[i] = <int32_t>(deviations[i] * factor)
                total += amounts[i]
            self.channels[1 + k] = Channel(amounts, start=0, stop=count, total=total, mean=0)
        self.gain_unit = 1 / (scale * scale)
        return True

    cdef inline double centre(self, Py_ssize_t k) noexcept nogil:
        """deviation = weight * (target - mean), for target k. Returns the sum of their sizes."""
        cdef double* deviations = self.deviations + k * self.count
        cdef const int32_t* weights = self.samples.weights
        cdef double first = self.target(0, k), offset = 0, spread = 0
        cdef Py_ssize_t i
        for i in range(self.count):
            deviations[i] = self.target(i, k) - first
            offset += weights[i] * deviations[i]
        self.offsets[k] = offset = offset / self.weight
        for i in range(self.count):
            deviations[i] = weights[i] * (deviations[i] - offset)
            spread += fabs(deviations[i])
        return spread

    cdef Cut best_cut(self, const int32_t* values, Span span) noexcept nogil:
        cdef Py_ssize_t c, i, best, n_candidates = self.count
        cdef Py_ssize_t most_bins = min(max(4 * self.count // self.n_channels, FEWEST_BINS),
                                        MOST_BINS)
        cdef int shift = 0
        cdef int32_t* histogram
        cdef Channel channel
        cdef float contrast
        cdef Cut cut
        cdef bint by_row = self.count <= SMALL_NODE
        if by_row:
            kernels.sums_up_to(values, self.count, self.channels, self.n_channels, self.left)
        else:
            while (span.high - span.low) >> shift >= most_bins:
                shift += 1
            for c in range(self.n_channels):
                channel, histogram = self.channels[c], self.histograms + c * CANDIDATE_STRIDE
                if span.high - span.low < FEW_BINS and channel.stop - channel.start > LONG_RUN:
                    count_few_bins(values, span.low, channel, histogram)
                    continue
                for i in range(channel.start, channel.stop):
                    histogram[(values[i] - span.low) >> shift] += channel.amounts[i]
            n_candidates = ((span.high - span.low) >> shift) + 1
            kernels.cumulate(self.histograms, self.n_channels, n_candidates, self.left)
        if self.is_entropy:
            best = self.best_entropy(n_candidates, &cut.gain)
        else:
            best = kernels.best_contrast(self.left, self.channels, self.n_channels,
                                         1 if self.is_regression else self.n_channels, n_candidates,
                                         self.weight, self.least_weight, &contrast)
            cut.gain = contrast * self.gain_unit * self.weight
        if best < 0:
            return Cut(gain=-1, limit=0)
        cut.limit = values[best] if by_row else span.low + ((best + 1) << shift) - 1
        return cut

    cdef Py_ssize_t best_entropy(self, Py_ssize_t n_candidates, double* gain) noexcept nogil:
        """With f(x) = x log x, weight times entropy is f(weight) - the sum of f(class weight)."""
        cdef Py_ssize_t j, c, best = -1
        cdef int32_t count, own, previous = 0
        cdef double score, top = 0, parent = -times_log(self.weight)
        for c in range(self.n_channels):
            parent += times_log(self.channels[c].total)
        for j in range(n_candidates):
            count = 0
            for c in range(self.n_channels):
                count += self.left[c * CANDIDATE_STRIDE + j]
            if count == previous or min(count, self.weight - count) < self.least_weight:
                continue
            previous, score = count, -times_log(count) - times_log(self.weight - count)
            for c in range(self.n_channels):
                own = self.left[c * CANDIDATE_STRIDE + j]
                score += times_log(own) + times_log(self.channels[c].total - own)
            if best < 0 or score > top:
                best, top = j, score
        gain[0] = max(top - parent, 0) * LOG2_E
        return best

    cdef double chance_gain(self, Py_ssize_t channel) noexcept nogil:
        """The gain that one degree of freedom has on average where there is nothing to find."""
        cdef Py_ssize_t i
        cdef double share, impurity = 0, n_rows = self.count
        if self.n_merged is not None:
            for i in range(self.count):
                n_rows += self.n_merged[self.samples.rows[i]] - 1
        cdef double per_row = self.weight / n_rows
        if self.is_entropy:
            return per_row * LOG2_E / 2
        if self.is_regression:
            for i in range(self.count):
                impurity += ((<double>self.channels[channel].amounts[i]) ** 2
                             / self.samples.weights[i])
            return per_row * impurity * self.gain_unit / self.weight
        for i in range(self.n_channels):
            share = self.channels[i].mean
            impurity = max(impurity, 2 * share * (1 - share))
        return per_row * impurity


cdef inline void count_few_bins(const int32_t* values, int32_t low, Channel channel,
                                int32_t* histogram) noexcept nogil:
    """Four histograms take turns, or each row would wait for the last one's sum in the same bin."""
    cdef int32_t[4][FEW_BINS] parts
    cdef Py_ssize_t j, i = channel.start
    memset(parts, 0, sizeof(parts))
    while i + 4 <= channel.stop:
        for j in range(4):
            parts[j][values[i + j] - low] += channel.amounts[i + j]
        i += 4
    for j in range(i, channel.stop):
        parts[0][values[j] - low] += channel.amounts[j]
    for j in range(FEW_BINS):
        histogram[j] = parts[0][j] + parts[1][j] + parts[2][j] + parts[3][j]


cdef int index
for index in range(1, TABLED):
    TIMES_LOG[index] = index * log(index)
