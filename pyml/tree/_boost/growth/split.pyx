"""Finds the best split of one feature from its histogram.

A leaf with sums G and H takes the value v that minimises G v + (H + ridge) v^2 / 2 + lasso |v|
within its bounds. Its score is -2 times that minimum, and a split gains its children's scores less
its parent's. Among equal gains, the first feature and the first bin win.
"""

from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memset

from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.cells cimport gradient_of, hessian_of

# A gain below this share of the parent's score is rounding, not structure.
cdef double ROUNDING = 1e-12


cdef inline double shrunk_gradient(int64_t total, const Rules* rules) noexcept nogil:
    return copysign(max(fabs(gradient_of(total)) - rules.lasso, 0), gradient_of(total))


cdef double leaf_value(int64_t total, const Parent* bounds, const Rules* rules) noexcept nogil:
    cdef double value = -shrunk_gradient(total, rules) / max(hessian_of(total) + rules.ridge, 1)
    return min(max(value, bounds.lower), bounds.upper)


cdef inline double score(int64_t total, double value, const Rules* rules) noexcept nogil:
    return -value * (2 * gradient_of(total) + (hessian_of(total) + rules.ridge) * value
                     ) - 2 * rules.lasso * fabs(value)


cdef inline double children_score(int64_t left, int direction, const Parent* parent,
                                  const Rules* rules) noexcept nogil:
    """Minus infinity where a side is too light, or the values run against `direction`."""
    cdef int64_t right = parent.total - left
    if min(hessian_of(left), hessian_of(right)) < rules.least_hessian:
        return -INFINITY
    cdef double low = leaf_value(left, parent, rules), high = leaf_value(right, parent, rules)
    if direction * (high - low) < 0:
        return -INFINITY
    return score(left, low, rules) + score(right, high, rules)


cdef inline bint improves(double children, double handicap, int64_t left, int feature,
                          const Parent* parent, const Rules* rules, Split* best) noexcept nogil:
    """Record the split in `best` if its gain, less the handicap, is the best so far."""
    cdef double own = score(parent.total, leaf_value(parent.total, parent, rules), rules)
    cdef double gain = children - own - handicap
    if not (gain > best.gain and gain > rules.least_gain + ROUNDING * fabs(own)):
        return False
    best.gain, best.left, best.feature = gain, left, feature
    return True


cdef int best_position(const int64_t* left_sums, int count, int direction, const Parent* parent,
                       const Rules* rules) noexcept nogil:
    if not (direction or rules.lasso or parent.lower > -INFINITY or parent.upper < INFINITY):
        return kernels.best_cut(left_sums, count, parent.total, rules.ridge, rules.least_hessian)
    cdef int position, best = -1
    cdef double children, top = -INFINITY
    for position in range(count):
        children = children_score(left_sums[position], direction, parent, rules)
        if children > top:
            top, best = children, position
    return best


cdef inline void pad(int64_t* left_sums, int64_t total) noexcept nogil:
    cdef int i
    for i in range(8):
        left_sums[i] = total


cdef void search_numeric(const int64_t* histogram, int n_bins, int feature, int direction,
                         const Parent* parent, const Rules* rules, Split* best) noexcept nogil:
    """Try every threshold with the missing values on the right, then on the left."""
    cdef int64_t[264] left_sums
    cdef uint8_t[256] bins
    cdef int i, side, position
    cdef int count = kernels.running_sums(histogram + 1, n_bins - 1, left_sums, bins)
    cdef bint saw_missing = histogram[0] != 0
    for side in range(1 + saw_missing):
        for i in range(count * side):
            left_sums[i] += histogram[0]
        pad(left_sums + count, parent.total)
        position = best_position(left_sums, count, direction, parent, rules)
        if position >= 0 and improves(children_score(left_sums[position], direction, parent, rules),
                                      0, left_sums[position], feature, parent, rules, best):
            # A split between all values and the gaps must also hold for values not seen here.
            best.bin = bins[position] + 1 if position < count - 1 else n_bins - 1
            best.missing_right, best.saw_missing = side == 0, saw_missing


cdef void search_categorical(const int64_t* histogram, int n_bins, int feature,
                             const Parent* parent, const Rules* rules, Split* best) noexcept nogil:
    """Sort the levels by their leaf value and cut that order; missing values are one more level.

    Sorting alone finds a gain of about `noise` for each level, so that much is taken off. Levels
    that no row here has will follow the missing values.
    """
    cdef int64_t[264] left_sums
    cdef double[256] keys
    cdef uint8_t[256] order
    cdef int level, i, position, count = 0
    cdef double key
    for level in range(n_bins):
        if histogram[level]:
            key = gradient_of(histogram[level]) / max(hessian_of(histogram[level]) + rules.ridge, 1)
            i = count
            while i and keys[i - 1] > key:
                keys[i], order[i] = keys[i - 1], order[i - 1]
                i -= 1
            keys[i], order[i] = key, level
            count += 1
    for i in range(count):
        left_sums[i] = histogram[order[i]] + (left_sums[i - 1] if i else 0)
    pad(left_sums + count, parent.total)
    position = best_position(left_sums, count, 0, parent, rules)
    if position < 0 or not improves(children_score(left_sums[position], 0, parent, rules),
                                    rules.noise * max(count - 2, 0), left_sums[position], feature,
                                    parent, rules, best):
        return
    memset(best.right_set, 0, 32)
    memset(best.seen_set, 0, 32)
    for i in range(count):
        best.seen_set[order[i] >> 3] |= 1 << (order[i] & 7)
        best.right_set[order[i] >> 3] |= (i > position) << (order[i] & 7)
    best.saw_missing, best.missing_right = best.seen_set[0] & 1, best.right_set[0] & 1
