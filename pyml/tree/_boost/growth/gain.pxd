# Nodes, their splits, and what a split gains.
#
# A leaf with sums G and H takes the value v that minimises G v + (H + ridge) v^2 / 2 + lasso |v|
# within its bounds. Its score is -2 times that minimum, and a split gains its children's scores
# less its parent's.

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int64_t, uint32_t, uint64_t

from pyml.tree._boost.growth.cells cimport Sum, high_half, low_half, minus


# The objective's settings, in the units of the cells.
cdef struct Rules:
    double ridge, lasso, least_hessian, least_gain, fine_unit
    int64_t least_count  # 0 where rows are not counted


# Splits compete by `gain`. Their `evidence` is what they gain beyond chance, in variances of their
# node; one with none is tentative, and stays only if the splits below make up for it.
cdef struct Split:
    double gain, evidence
    Sum left
    int feature
    bint missing_right, saw_missing
    int bin  # of a number: the last that goes left; during the search, the last entry
    uint32_t first_rank, last_rank  # of a category: the levels that go left, as they are sorted
    Py_ssize_t sides  # and where the side of each level is listed


cdef struct Node:
    Sum total
    double lower, upper  # the bounds that monotone constraints put on its value
    Split split
    int64_t weight
    uint64_t seed  # follows from its path, so the order of growth changes no draw
    int depth, parent, left_child, record


# Entry e of a feature sums all up to e. A plane that is not in use is NULL.
cdef struct Histogram:
    const int64_t* cells
    const int64_t* counts
    const int64_t* remainders


cdef inline Sum sum_up_to(Histogram histogram, Py_ssize_t entry) noexcept nogil:
    return Sum(histogram.cells[entry], histogram.counts[entry] if histogram.counts else 0,
               histogram.remainders[entry] if histogram.remainders else 0)


cdef inline double gradient_of(Sum rows, const Rules* rules) noexcept nogil:
    return high_half(rows.cell) + high_half(rows.remainder) * rules.fine_unit


cdef inline double hessian_of(Sum rows, const Rules* rules) noexcept nogil:
    return low_half(rows.cell) + low_half(rows.remainder) * rules.fine_unit


cdef inline double mean_of(Sum rows, const Rules* rules) noexcept nogil:
    return gradient_of(rows, rules) / max(hessian_of(rows, rules), rules.fine_unit)


cdef inline double excess_of(Sum rows, double mean, const Rules* rules) noexcept nogil:
    """How far some rows' gradient lies above their share of the node's."""
    return gradient_of(rows, rules) - mean * hessian_of(rows, rules)


cdef inline double pull_of(Sum rows, const Rules* rules) noexcept nogil:
    cdef double gradient = gradient_of(rows, rules)
    return copysign(max(fabs(gradient) - rules.lasso, 0), gradient)


cdef inline bint is_bounded(const Node* node) noexcept nogil:
    return node.lower > -INFINITY or node.upper < INFINITY


cdef inline double leaf_value(Sum rows, const Node* bounds, const Rules* rules) noexcept nogil:
    cdef double curvature = max(hessian_of(rows, rules) + rules.ridge, rules.fine_unit)
    return min(max(-pull_of(rows, rules) / curvature, bounds.lower), bounds.upper)


cdef inline double score(Sum rows, double value, const Rules* rules) noexcept nogil:
    cdef double curvature = hessian_of(rows, rules) + rules.ridge
    return -2 * (gradient_of(rows, rules) * value + curvature * value * value / 2
                 + rules.lasso * fabs(value))


cdef inline double own_score(const Node* node, const Rules* rules) noexcept nogil:
    return score(node.total, leaf_value(node.total, node, rules), rules)


cdef inline bint can_be_leaf(Sum rows, const Rules* rules) noexcept nogil:
    return hessian_of(rows, rules) >= rules.least_hessian and rows.count >= rules.least_count


cdef inline double children_score(Sum left, int direction, const Node* node,
                                  const Rules* rules) noexcept nogil:
    """Minus infinity where a side is too light, or the values run against `direction`."""
    cdef Sum right = minus(node.total, left)
    if not (can_be_leaf(left, rules) and can_be_leaf(right, rules)):
        return -INFINITY
    cdef double low, high
    if not (direction or is_bounded(node)):  # each score is then pull^2 / (H + ridge)
        low, high = pull_of(left, rules), pull_of(right, rules)
        return (low * low / (hessian_of(left, rules) + rules.ridge)
                + high * high / (hessian_of(right, rules) + rules.ridge))
    low, high = leaf_value(left, node, rules), leaf_value(right, node, rules)
    if direction * (high - low) < 0:
        return -INFINITY
    return score(left, low, rules) + score(right, high, rules)


cdef inline bint is_worthwhile(double gain, double parent_score, const Rules* rules) noexcept nogil:
    """A gain below 1e-12 of the parent's score is rounding, not structure."""
    return gain > rules.least_gain + 1e-12 * fabs(parent_score)
