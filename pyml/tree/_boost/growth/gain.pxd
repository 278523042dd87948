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


# Entry b of a feature sums its bins 0 to b. `extras` is NULL where they are not in use.
cdef struct Histogram:
    const int64_t* cells
    const int64_t* extras


cdef inline Sum sum_up_to(Histogram histogram, Py_ssize_t entry) noexcept nogil:
    return Sum(cell=histogram.cells[entry],
               extra=histogram.extras[entry] if histogram.extras else 0)


cdef inline double gradient_of(Sum rows, const Rules* rules) noexcept nogil:
    return high_half(rows.cell) + high_half(rows.extra) * rules.fine_unit


cdef inline double hessian_of(Sum rows) noexcept nogil:
    return low_half(rows.cell)


cdef inline double leaf_value(Sum rows, const Node* bounds, const Rules* rules) noexcept nogil:
    cdef double gradient = gradient_of(rows, rules)
    cdef double pull = copysign(max(fabs(gradient) - rules.lasso, 0), gradient)
    return min(max(-pull / max(hessian_of(rows) + rules.ridge, 1), bounds.lower), bounds.upper)


cdef inline double score(Sum rows, double value, const Rules* rules) noexcept nogil:
    return (-value * (2 * gradient_of(rows, rules) + (hessian_of(rows) + rules.ridge) * value)
            - 2 * rules.lasso * fabs(value))


cdef inline double own_score(const Node* node, const Rules* rules) noexcept nogil:
    return score(node.total, leaf_value(node.total, node, rules), rules)


cdef inline bint can_be_leaf(Sum rows, const Rules* rules) noexcept nogil:
    return hessian_of(rows) >= rules.least_hessian and low_half(rows.extra) >= rules.least_count


cdef inline double children_score(Sum left, int direction, const Node* node,
                                  const Rules* rules) noexcept nogil:
    """Minus infinity where a side is too light, or the values run against `direction`."""
    cdef Sum right = minus(node.total, left)
    if not (can_be_leaf(left, rules) and can_be_leaf(right, rules)):
        return -INFINITY
    cdef double low = leaf_value(left, node, rules), high = leaf_value(right, node, rules)
    if direction * (high - low) < 0:
        return -INFINITY
    return score(left, low, rules) + score(right, high, rules)


cdef inline bint is_worthwhile(double gain, double parent_score, const Rules* rules) noexcept nogil:
    """A gain below 1e-12 of the parent's score is rounding, not structure."""
    return gain > rules.least_gain + 1e-12 * fabs(parent_score)
