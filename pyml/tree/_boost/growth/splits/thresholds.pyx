"""Finds the best threshold of numeric features. Of equal gains, the first feature and bin win."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.cells cimport Sum, minus
from pyml.tree._boost.growth.features cimport last_bin_of
from pyml.tree._boost.growth.gain cimport (
    children_score,
    is_bounded,
    is_worthwhile,
    leaf_value,
    own_score,
)


cdef int list_cuts(Histogram histogram, int feature, const Entries* entries, const Node* node,
                   const Rules* rules, Cuts* out) noexcept nogil:
    """A feature's thresholds with any missing values on the right, then with them on the left."""
    cdef int i, n_runs = 1 + (histogram.cells[entries.offset] != 0)
    cdef const int64_t* counts
    cdef int64_t skipped
    for i in range(n_runs):
        out[i] = Cuts(feature, entries.offset, 0, entries.count, missing_right=i + 1 < n_runs)
        if rules.least_count:
            counts = histogram.counts + entries.offset
            skipped = counts[0] * out[i].missing_right
            out[i].start = count_below(counts, entries.count, skipped + rules.least_count)
            out[i].stop = count_below(counts, entries.count,
                                      skipped + node.total.count - rules.least_count + 1)
    return n_runs


cdef inline int count_below(const int64_t* rising, int size, int64_t limit) noexcept nogil:
    cdef int half, first = 0
    while size > 1:
        half = size // 2
        first += half * (rising[first + half - 1] < limit)
        size -= half
    return first + (rising[first] < limit)


cdef void search_free(Histogram histogram, const Cuts* cuts, int n_cuts, const Node* node,
                      const Rules* rules, Split* best) noexcept nogil:
    """For features with no monotone constraint.

    The vector kernel knows neither remainders nor bounds. But bounds only lower a score, so its
    winner stands if they leave its values alone.
    """
    cdef Py_ssize_t i, found
    cdef float gain
    if not histogram.remainders:
        found = kernels.best_cut(&histogram.cells, &node.total.cell, 1, cuts, n_cuts, rules.ridge,
                                 rules.lasso, rules.least_hessian, &gain)
        if not is_bounded(node) or found >= 0 and is_within_bounds(
                left_of(histogram, &cuts[found // 256], found % 256), node, rules):
            if found >= 0:
                consider(histogram, &cuts[found // 256], found % 256, 0, node, rules, best)
            return
    for i in range(n_cuts):
        search_run(histogram, &cuts[i], 0, node, rules, best)


cdef inline bint is_within_bounds(Sum left, const Node* node, const Rules* rules) noexcept nogil:
    return (node.lower < leaf_value(left, node, rules) < node.upper
            and node.lower < leaf_value(minus(node.total, left), node, rules) < node.upper)


cdef void search_run(Histogram histogram, const Cuts* cuts, int direction, const Node* node,
                     const Rules* rules, Split* best) noexcept nogil:
    cdef int i, found = -1
    cdef double children, top = -INFINITY
    cdef int64_t before = histogram.cells[cuts.offset]  # the gaps never go left alone
    for i in range(cuts.start, cuts.stop):
        if histogram.cells[cuts.offset + i] != before:
            before = histogram.cells[cuts.offset + i]
            children = children_score(left_of(histogram, cuts, i), direction, node, rules)
            if children > top:
                top, found = children, i
    if found >= 0:
        consider(histogram, cuts, found, direction, node, rules, best)


cdef void consider(Histogram histogram, const Cuts* cuts, int last_entry, int direction,
                   const Node* node, const Rules* rules, Split* best) noexcept nogil:
    cdef Sum left = left_of(histogram, cuts, last_entry)
    cdef double own = own_score(node, rules)
    cdef double gain = children_score(left, direction, node, rules) - own
    if gain > best.gain and is_worthwhile(gain, own, rules):
        best.gain, best.left, best.feature, best.bin = gain, left, cuts.feature, last_entry
        best.missing_right, best.evidence = cuts.missing_right, gain


cdef void place_threshold(Histogram histogram, const Entries* entries, int n_bins,
                          Node* node) noexcept nogil:
    """Turn the split's last entry into a bin, in the middle of the empty ones that follow."""
    cdef Split* split = &node.split
    cdef const int64_t* cells = histogram.cells + entries.offset
    cdef int last = split.bin
    split.saw_missing = cells[0] != 0
    while last + 1 < entries.count and cells[last + 1] == cells[split.bin]:
        last += 1
    if last + 1 == entries.count or cells[split.bin] == cells[0]:
        # A split between all values and the gaps must also hold for values not seen here.
        if not split.missing_right:
            split.left = minus(node.total, split.left)
        split.bin, split.missing_right = n_bins - 1, True
    else:
        split.bin = (last_bin_of(entries, split.bin, n_bins)
                     + last_bin_of(entries, last, n_bins)) // 2
