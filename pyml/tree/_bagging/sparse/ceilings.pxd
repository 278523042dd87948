# Spares a regression tree from searching every column again whenever a few rows leave its node.
#
# A branch of weight w in a node of weight W gains excess^2 / w * W / (W - w), where the excess is
# its sum of weight * (target - mean). If the node's mean then drifts by d, |excess| / sqrt(w) rises
# by sqrt(w) * d at most. So a column that has lost no row has the strict ceiling
#
#     (sqrt(last gain) + sqrt(stored weight) * drift since)^2 * W / (W - stored weight).
#
# A row that leaves a column adds what it could add to a branch of 1 / PARTS of the stored weight.
# A smaller branch can rise further unseen, but not for long: a column has no ceiling once it has
# lost that much weight, which for a short column is one row.

from libc.math cimport sqrt
from libc.stdint cimport int32_t

from pyml.tree._bagging.sparse.node_columns cimport Column

cdef enum:
    PARTS = 16


cdef inline void set_ceiling(Column* column, double gain, int32_t stored_weight,
                             double drift) noexcept nogil:
    """`drift` is how far the node's mean has moved in all, step by step."""
    column.weight, column.allowance = stored_weight, stored_weight // PARTS
    column.root_weight = sqrt(stored_weight)
    column.root_gain = sqrt(max(gain, 0)) - column.root_weight * drift


cdef inline void raise_ceiling(Column* column, int32_t weight, double excess) noexcept nogil:
    """For a row that leaves the column."""
    if column.allowance >= 0:
        column.allowance -= weight
        column.root_gain += excess * sqrt(PARTS) / column.root_weight


cdef inline bint may_reach(const Column* column, double gain, int32_t node_weight,
                           double drift) noexcept nogil:
    cdef double root = column.root_gain + column.root_weight * drift
    return column.allowance < 0 or root * root * node_weight >= gain * (node_weight - column.weight)
