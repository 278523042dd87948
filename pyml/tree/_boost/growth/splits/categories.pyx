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


# An analysis of variance. With excess = G - mean * H for each level, `between` sums excess^2 / H,
# which no split's gain exceeds. `explained` takes no H as less than a typical row's.
cdef struct Analysis:
    double between, explained
    int oddest  # the place of the level with the greatest term


cdef void search_levels(const Search* search, int feature, const Entries* entries,
                        Split* best) noexcept nogil:
    """Where no subset pays its penalty, the one with the greatest gain is a last resort.

    It competes with a "gain" of -penalty / gain. Even if that gain is no more than chance, it may
    part a wild row from the rest, or reveal an interaction.
    """
    cdef int i, count = list_levels(search, entries)
    cdef Analysis analysis = analyse(search, entries, count)
    if count < 2 or analysis.between <= best.gain:
        return
    cdef double variance = variance_within(&search.noise, count, analysis.explained)
    if best.gain > 0 and analysis.between - variance * bits_to_name(1, count) <= best.gain:
        return
    rank_levels(search, entries, count)
    cdef uint32_t oddest = search.ranks[analysis.oddest]
    sort_ranks(search.ranks, count, search.ranks + entries.count)

    cdef Subset subset = Subset(-INFINITY, 0, Sum(0, 0, 0), 0, 0), net = subset, gross = subset
    for i in range(count):
        if i + 1 < count:
            subset.last_rank = search.ranks[i]
            subset.left = plus(subset.left, level_sum(search, entries, subset.last_rank))
        else:  # small levels can crowd the ends of the order, so the oddest is also tried alone
            subset.first_rank = subset.last_rank = oddest
            subset.left = level_sum(search, entries, oddest)
        appraise(search, variance, bits_to_name(min(i + 1, count - 1), count), &subset)
        if subset.gain - subset.penalty > net.gain - net.penalty:
            net = subset
        if subset.gain > gross.gain:
            gross = subset

    # Levels that do not repeat can reveal nothing, and would fill the tree with splits to prune.
    cdef bint may_be_tentative = search.may_be_tentative and search.noise.n_rows >= 2 * count
    cdef double by_chance = 0 if may_be_tentative else CHANCE * gross.penalty
    if is_worthwhile(net.gain - net.penalty, search.score, search.rules):
        offer(&net, net.gain - net.penalty, feature, best)
    elif is_worthwhile(gross.gain - by_chance, search.score, search.rules):
        offer(&gross, -gross.penalty / gross.gain, feature, best)


cdef inline void appraise(const Search* search, double variance, double bits,
                          Subset* subset) noexcept nogil:
    cdef double lighter
    subset.gain = children_score(subset.left, 0, search.node, search.rules) - search.score
    subset.penalty = variance * bits
    if search.noise.skewness and bits and subset.gain > 0:
        # shift^2 = gain / (variance * the rows on the lighter side)
        lighter = min(hessian_of(subset.left, search.rules),
                      hessian_of(minus(search.node.total, subset.left), search.rules))
        subset.penalty += bits * search.noise.skewness * sqrt(
            subset.gain * variance * search.noise.row_hessian / lighter)


cdef inline void offer(const Subset* subset, double gain, int feature, Split* best) noexcept nogil:
    if gain > best.gain:
        best.gain, best.left, best.feature, best.bin = gain, subset.left, feature, -1
        best.first_rank, best.last_rank = subset.first_rank, subset.last_rank
        best.evidence = subset.gain - CHANCE * subset.penalty


cdef void list_sides(const Search* search, const Entries* entries, Split* split,
                     uint8_t* sides) noexcept nogil:
    """The side of each bin under the node's split, which may name a single `bin` to go left."""
    cdef int count = list_levels(search, entries)
    cdef uint32_t rank
    cdef bint is_left
    rank_levels(search, entries, count)
    memset(sides, UNSEEN, entries.count)
    for rank in search.ranks[:count]:
        is_left = ((split.first_rank <= rank) & (rank <= split.last_rank) if split.bin < 0
                   else <int>(rank & LEVEL_MASK) == split.bin)
        sides[rank & LEVEL_MASK] = LEFT if is_left else RIGHT
    split.saw_missing, split.missing_right = sides[0] != UNSEEN, sides[0] == RIGHT


cdef inline double bits_to_name(int n_chosen, int n_levels) noexcept nogil:
    return max(LOG2_FACTORIALS[n_levels] - LOG2_FACTORIALS[n_chosen]
               - LOG2_FACTORIALS[n_levels - n_chosen] - FREE_BITS, 0)


cdef inline Sum level_sum(const Search* search, const Entries* entries,
                          uint32_t rank) noexcept nogil:
    cdef int entry = entries.offset + (rank & LEVEL_MASK)
    cdef Sum up_to = sum_up_to(search.histogram, entry)
    return minus(up_to, sum_up_to(search.histogram, entry - 1)) if rank & LEVEL_MASK else up_to


cdef inline int list_levels(const Search* search, const Entries* entries) noexcept nogil:
    """Put the bins that the node has in `ranks`, and count them."""
    cdef const int64_t* cells = search.histogram.cells + entries.offset
    cdef uint32_t* ranks = search.ranks
    cdef int64_t before = 0
    cdef int i, count = 0
    for i in range(entries.count):
        ranks[count] = i
        count += cells[i] != before
        before = cells[i]
    return count


cdef void rank_levels(const Search* search, const Entries* entries, int count) noexcept nogil:
    """A level's leaf value, less the node's, is -excess / (H + ridge)."""
    cdef uint32_t bits
    cdef float value
    cdef Sum level
    cdef int i
    for i in range(count):
        level = level_sum(search, entries, search.ranks[i])
        value = <float>(excess_of(level, search.mean, search.rules)
                        / (hessian_of(level, search.rules) + search.rules.ridge))
        memcpy(&bits, &value, sizeof(float))
        bits ^= <uint32_t>(<int32_t>bits >> 31) | 0x80000000U  # now in the order of the floats
        search.ranks[i] |= bits >> LEVEL_BITS << LEVEL_BITS


cdef inline Analysis analyse(const Search* search, const Entries* entries,
                             int count) noexcept nogil:
    cdef Analysis analysis = Analysis(0, 0, 0)
    cdef double excess, hessian, term, top = 0, per_row = 1 / search.noise.row_hessian
    cdef Sum level
    cdef int i
    for i in range(count):
        level = level_sum(search, entries, search.ranks[i])
        excess = excess_of(level, search.mean, search.rules)
        hessian = max(hessian_of(level, search.rules), search.rules.fine_unit)
        term = excess * excess / hessian
        analysis.between += term
        term *= min(hessian * per_row, 1)
        analysis.explained += term
        analysis.oddest += (i - analysis.oddest) * (term > top)
        top = max(top, term)
    return analysis


cdef inline double variance_within(const Noise* noise, int n_levels,
                                   double explained) noexcept nogil:
    """The noise that the levels leave: ((n - 1) * variance - explained) / (n - levels).

    With fewer repeats than levels, as in a column of identifiers, little vouches for any level's
    effect, and the result is raised by that ratio.
    """
    cdef double n_repeats = max(noise.n_rows - n_levels, 0)
    cdef double within = max((noise.n_rows - 1) * noise.variance - explained, 0)
    within = (within + PRIOR_ROWS * noise.variance) / (n_repeats + PRIOR_ROWS)
    if n_repeats >= n_levels:
        return within
    return max(within, noise.variance) * n_levels / (n_repeats + 1)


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
