"""Finds the best division of a category's levels. Missing values are one more level.

The best subset is a cut of the levels in the order of their leaf values (Fisher, 1958). But with so
many subsets to choose from, noise alone gains much. A set of m among k levels therefore pays for
the bits that it takes to name:

    penalty = variance * max(log2(C(k, m)) - FREE_BITS, 0) * (1 + skewness * shift)

One odd level costs little, half of all levels cost about k bits, and a few levels cost nothing.
The last factor has the form of Bernstein's inequality: rare events and long tails make a small set
look odd far more often than normal noise does. `shift` is how far its mean stands out, in standard
deviations of a row.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.cells cimport Sum, minus, plus
from pyml.tree._boost.growth.frontier cimport LEFT, RIGHT, UNSEEN
from pyml.tree._boost.growth.gain cimport (
    children_score,
    excess_of,
    hessian_of,
    is_worthwhile,
    mean_of,
    own_score,
    sum_up_to,
)

import numpy as np

cdef enum:
    LEVEL_BITS = 16  # a rank is a level's bin below the leading bits of its leaf value
    LEVEL_MASK = (1 << LEVEL_BITS) - 1
    FEW_LEVELS = 128  # up to here, comparing all pairs in vectors is faster than radix sort

cdef double FREE_BITS = 3  # numbers choose among their thresholds at no charge, which is worth this
# Sorted noise gains 2 / pi of the penalty. Stopping just under that lets real effects be learned in
# full, while noise loses a tenth of its size at most.
cdef double CHANCE = 0.6
# The node's whole variance counts as this many rows in the estimate of that within levels.
cdef double PRIOR_ROWS = 4

cdef const double[::1] LOG2_FACTORIALS = np.cumsum(np.log2(np.arange(LEVEL_MASK + 2).clip(1)))


# The levels that go left, and what that gains.
cdef struct Subset:
    double gain, penalty
    Sum left
    uint32_t first_rank, last_rank


cdef void search_levels(Levels levels, const Node* node, Noise noise, bint may_be_tentative,
                        const Rules* rules, Split* best) noexcept nogil:
    """Where no subset pays its penalty, the one with the greatest gain is a last resort.

    It competes with a "gain" of -penalty / gain. Even if that gain is no more than chance, it may
    part a wild row from the rest, or reveal an interaction.
    """
    cdef int i, count = rank_levels(levels, node, rules)
    if count < 2:
        return
    sort_ranks(levels.ranks, count, levels.ranks + levels.n_bins)
    cdef double own = own_score(node, rules)
    cdef uint32_t oddest = 0
    noise.variance = variance_within(levels, count, node, noise, rules, &oddest)
    cdef Subset subset, net, gross
    # Small levels can crowd the end of the order, so the level that stands out most is tried alone.
    subset.left, subset.first_rank, subset.last_rank = level_sum(levels, oddest), oddest, oddest
    appraise(&subset, bits_to_name(1, count), node, own, &noise, rules)
    net = gross = subset
    subset.left, subset.first_rank = Sum(0, 0, 0), 0
    for i in range(count - 1):
        subset.left = plus(subset.left, level_sum(levels, levels.ranks[i]))
        subset.last_rank = levels.ranks[i]
        appraise(&subset, bits_to_name(i + 1, count), node, own, &noise, rules)
        if subset.gain - subset.penalty > net.gain - net.penalty:
            net = subset
        if subset.gain > gross.gain:
            gross = subset
    cdef double by_chance = 0 if may_be_tentative else CHANCE * gross.penalty
    if is_worthwhile(net.gain - net.penalty, own, rules):
        offer(&net, net.gain - net.penalty, levels.feature, best)
    elif is_worthwhile(gross.gain - by_chance, own, rules):
        offer(&gross, -gross.penalty / gross.gain, levels.feature, best)


cdef inline void appraise(Subset* subset, double bits, const Node* node, double parent,
                          const Noise* noise, const Rules* rules) noexcept nogil:
    cdef double lighter
    subset.gain = children_score(subset.left, 0, node, rules) - parent
    subset.penalty = noise.variance * bits
    if noise.skewness and subset.gain > 0:
        # shift^2 = gain / (variance * the rows on the lighter side)
        lighter = min(hessian_of(subset.left, rules),
                      hessian_of(minus(node.total, subset.left), rules))
        subset.penalty += bits * noise.skewness * sqrt(
            subset.gain * noise.variance * noise.row_hessian / lighter)


cdef inline void offer(const Subset* subset, double gain, int feature, Split* best) noexcept nogil:
    if gain > best.gain:
        best.gain, best.left, best.feature, best.bin = gain, subset.left, feature, -1
        best.first_rank, best.last_rank = subset.first_rank, subset.last_rank
        best.evidence = subset.gain - CHANCE * subset.penalty


cdef void list_sides(Levels levels, Node* node, const Rules* rules, uint8_t* sides) noexcept nogil:
    """The side of each bin under the node's split, which may name a single `bin` to go left."""
    cdef Split* split = &node.split
    cdef uint32_t rank
    cdef bint is_left
    memset(sides, UNSEEN, levels.n_bins)
    for rank in levels.ranks[:rank_levels(levels, node, rules)]:
        is_left = (split.first_rank <= rank <= split.last_rank if split.bin < 0
                   else <int>(rank & LEVEL_MASK) == split.bin)
        sides[rank & LEVEL_MASK] = LEFT if is_left else RIGHT
    split.saw_missing, split.missing_right = sides[0] != UNSEEN, sides[0] == RIGHT


cdef inline double bits_to_name(int n_chosen, int n_levels) noexcept nogil:
    return max(LOG2_FACTORIALS[n_levels] - LOG2_FACTORIALS[n_chosen]
               - LOG2_FACTORIALS[n_levels - n_chosen] - FREE_BITS, 0)


cdef inline Sum level_sum(Levels levels, uint32_t rank) noexcept nogil:
    cdef int entry = levels.offset + (rank & LEVEL_MASK)
    cdef Sum up_to = sum_up_to(levels.histogram, entry)
    return minus(up_to, sum_up_to(levels.histogram, entry - 1)) if rank & LEVEL_MASK else up_to


cdef int rank_levels(Levels levels, const Node* node, const Rules* rules) noexcept nogil:
    """List the ranks of the levels that the node has, and count them.

    A level's leaf value, less the node's, is -(G - mean * H) / (H + ridge).
    """
    cdef double mean = mean_of(node.total, rules)
    cdef const int64_t* cells = levels.histogram.cells + levels.offset
    cdef int64_t before = 0
    cdef int i, count = 0
    cdef uint32_t bits
    cdef float value
    cdef Sum level
    for i in range(levels.n_bins):
        levels.ranks[count] = i
        count += cells[i] != before
        before = cells[i]
    for i in range(count):
        level = level_sum(levels, levels.ranks[i])
        value = <float>(excess_of(level, mean, rules) / (hessian_of(level, rules) + rules.ridge))
        memcpy(&bits, &value, sizeof(float))
        bits ^= <uint32_t>(<int32_t>bits >> 31) | 0x80000000U  # now in the order of the floats
        levels.ranks[i] |= bits >> LEVEL_BITS << LEVEL_BITS
    return count


cdef double variance_within(Levels levels, int count, const Node* node, Noise noise,
                            const Rules* rules, uint32_t* oddest) noexcept nogil:
    """The noise that the levels do not explain, by analysis of variance, and the oddest level.

        between = the sum over levels of (G - mean * H)^2 / H
        within  = ((n - 1) * variance - between) / (n - levels)

    With fewer repeats than levels, as in a column of identifiers, little vouches for any level's
    effect, and the result is raised by that ratio.
    """
    cdef double mean = mean_of(node.total, rules)
    cdef double excess, square, top = -INFINITY, between = 0
    cdef uint32_t rank
    cdef Sum level
    for rank in levels.ranks[:count]:
        level = level_sum(levels, rank)
        excess = excess_of(level, mean, rules)
        square = excess * excess / max(hessian_of(level, rules), noise.row_hessian)
        between += square
        if square > top:
            top, oddest[0] = square, rank
    cdef double n_repeats = max(noise.n_rows - count, 0)
    cdef double within = max((noise.n_rows - 1) * noise.variance - between, 0)
    within = (within + PRIOR_ROWS * noise.variance) / (n_repeats + PRIOR_ROWS)
    return within if n_repeats >= count else max(within, noise.variance) * count / (n_repeats + 1)


cdef void sort_ranks(uint32_t* ranks, int count, uint32_t* spare) noexcept nogil:
    """They come in the order of their levels, so radix sort need only look at the upper half."""
    if count > FEW_LEVELS:
        sort_by_byte(ranks, count, LEVEL_BITS, spare)
        sort_by_byte(spare, count, LEVEL_BITS + 8, ranks)
    else:
        kernels.sort_distinct(ranks, count, spare)
        memcpy(ranks, spare, count * sizeof(uint32_t))


cdef void sort_by_byte(const uint32_t* ranks, int count, int shift, uint32_t* out) noexcept nogil:
    cdef int[256] places
    cdef int byte, total = 0
    cdef uint32_t rank
    memset(places, 0, sizeof(places))
    for rank in ranks[:count]:
        places[rank >> shift & 255] += 1
    for byte in range(256):
        places[byte], total = total, total + places[byte]
    for rank in ranks[:count]:
        out[places[rank >> shift & 255]] = rank
        places[rank >> shift & 255] += 1
