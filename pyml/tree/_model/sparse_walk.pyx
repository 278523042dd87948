"""Sends sparse rows through a tree as sets of bits: all that lack a node's column move as one."""

from libc.string cimport memset

from pyml.tree._binning.feature_matrix cimport value_at
from pyml.tree._model.nodes cimport Node, goes_right


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t)


cdef struct RowSet:
    uint64_t[SET_WORDS] words
    int32_t node, count


cdef void mark_stored(Nodes trees, FeatureMatrix table, SparseRows rows) noexcept nogil:
    cdef Py_ssize_t i, entry, slot
    memset(rows.stored, 0, trees.columns.shape[0] * rows.n_words * sizeof(uint64_t))
    for i in range(rows.count):
        for entry in range(table.starts[rows.start + i], table.starts[rows.start + i + 1]):
            slot = trees.slots[table.indices[entry]]
            if slot >= 0:
                rows.stored[slot * rows.n_words + i // 64] |= <uint64_t>1 << i % 64


cdef void find_sparse_leaves(Nodes trees, Py_ssize_t tree, FeatureMatrix table, SparseRows rows,
                             const uint8_t* is_skipped, int32_t* leaves) noexcept nogil:
    """The leaf of each row that is not skipped."""
    cdef RowSet[SET_ROWS + 1] waiting  # no row is in two of them
    cdef RowSet own, parted
    cdef Py_ssize_t i, word, n_waiting = 1
    cdef uint64_t bits
    cdef const Node* node
    cdef bint zero_side
    own.node, own.count = trees.starts[tree], 0
    for word in range(SET_WORDS):
        own.words[word] = parted.words[word] = 0
    for i in range(rows.count):
        own.words[i // 64] |= <uint64_t>(not is_skipped[i]) << i % 64
        own.count += not is_skipped[i]
    waiting[0] = own
    while n_waiting:
        n_waiting -= 1
        own = waiting[n_waiting]
        node = &trees.nodes[own.node]
        while own.count and node.rule >= 0:
            zero_side = goes_right(node, 0, &trees.level_sets[0])
            parted.node = node.link + (not zero_side)
            part_rows(trees, table, rows, node, zero_side, &own, &parted)
            if parted.count:
                waiting[n_waiting] = parted
                n_waiting += 1
            own.node = node.link + zero_side
            node = &trees.nodes[own.node]
        for word in range(rows.n_words if own.count else 0):
            bits = own.words[word]
            while bits:
                leaves[64 * word + lowest_bit(bits)] = own.node
                bits &= bits - 1


cdef inline void part_rows(Nodes trees, FeatureMatrix table, SparseRows rows, const Node* node,
                           bint zero_side, RowSet* own, RowSet* parted) noexcept nogil:
    """Move the rows that do not go the way of zero."""
    cdef Py_ssize_t word, column = node.rule >> 2
    cdef const uint64_t* stored = rows.stored + trees.slots[column] * rows.n_words
    cdef uint64_t bits, has_any = 0
    cdef bint differs
    cdef double value
    parted.count = 0
    for word in range(rows.n_words):
        has_any |= own.words[word] & stored[word]
    for word in range(rows.n_words if has_any else 0):
        bits, parted.words[word] = own.words[word] & stored[word], 0
        while bits:
            value = stored_value(table, rows.start + 64 * word + lowest_bit(bits), column)
            differs = goes_right(node, value, &trees.level_sets[0]) != zero_side
            parted.words[word] |= <uint64_t>differs << lowest_bit(bits)
            parted.count += differs
            bits &= bits - 1
        own.words[word] ^= parted.words[word]
    own.count -= parted.count


cdef inline double stored_value(FeatureMatrix table, Py_ssize_t row,
                                Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t half, entry = table.starts[row], count = table.starts[row + 1] - entry
    while count > 1:
        half = count // 2
        entry += half * (table.indices[entry + half] <= column)
        count -= half
    return value_at(table.columns[0], entry)
