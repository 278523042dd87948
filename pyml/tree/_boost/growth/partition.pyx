"""Keeps track of which rows are in which node."""

cimport cython
from libc.string cimport memset

from pyml._core.random cimport random_bits
from pyml._core.simd.dispatch cimport kernels

import numpy as np

cdef enum:
    PADDING = 16  # histograms look this far past the end of a list

cdef const uint8_t[::1] ORDERS = np.argsort(
    np.where(np.arange(256)[:, None] >> np.arange(8) & 1, 16 - np.arange(8), np.arange(8))
).astype(np.uint8).ravel()


@cython.final
cdef class Partition:
    """Rows are cut into shards, one to a thread, and each shard has three lists.

    List s holds the training rows that the tree learns from. List n_shards + s holds those left out
    by sampling, and list 2 * n_shards + s the validation rows; both only follow the splits. Each
    level of the tree is written to the buffer that its grandparents used.
    """

    def __init__(self, BinnedTable table, Py_ssize_t n_train, int n_shards, Py_ssize_t max_nodes):
        self.keys = None
        self.table, self.n_shards, self.n_lists = table, n_shards, 3 * n_shards
        steps = np.arange(n_shards + 1)
        self.bounds = np.append(steps * n_train // n_shards,
                                n_train + steps[1:] * (table.n_rows - n_train) // n_shards)
        self.buffers = buffers = np.zeros((3, table.n_rows + PADDING), np.int32)
        buffers[0, :table.n_rows] = np.arange(table.n_rows, dtype=np.int32)
        self.segments = np.empty((self.n_lists, max_nodes + 8, 2), np.int32)
        self.depths = np.zeros(max_nodes, np.uint8)

    cdef void start_tree(self, int shard, double share, uint64_t seed) noexcept nogil:
        """Put the shard's rows in the root. With `keys`, each is kept with chance `share`."""
        cdef Py_ssize_t row, start = self.bounds[shard], stop = self.bounds[shard + 1]
        cdef Py_ssize_t kept = stop, last = stop - 1, is_kept
        cdef uint64_t factor = random_bits(seed, 0), offset = random_bits(seed, 1)
        cdef uint64_t limit = <uint64_t>(share * 4294967296.0)
        cdef int32_t* out = &self.buffers[0, 0]
        cdef const uint32_t* keys
        if self.keys is not None:
            kept, keys = start, &self.keys[0]
            for row in range(start, stop):
                is_kept = (keys[row] * factor + offset) >> 32 < limit
                out[kept] = out[last] = row
                kept += is_kept
                last -= 1 - is_kept
        self.segments[shard, 0, 0], self.segments[shard, 0, 1] = start, kept
        shard += self.n_shards
        self.segments[shard, 0, 0], self.segments[shard, 0, 1] = kept, stop
        self.segments[shard + self.n_shards, 0, 0] = self.bounds[shard]
        self.segments[shard + self.n_shards, 0, 1] = self.bounds[shard + 1]

    cdef const int32_t* rows(self, int row_list, int node) noexcept nogil:
        return &self.buffers[buffer_for(self.depths[node]), self.segments[row_list, node, 0]]

    cdef Py_ssize_t size(self, int row_list, int node) noexcept nogil:
        return self.segments[row_list, node, 1] - self.segments[row_list, node, 0]

    cdef Py_ssize_t count(self, int node) noexcept nogil:
        return self.total(node, NULL)

    cdef int64_t total(self, int node, const int64_t* values) noexcept nogil:
        """The sum of `values`, or of ones, over the node's rows that the tree learns from."""
        cdef int shard
        cdef int64_t total = 0
        for shard in range(self.n_shards):
            total += self.sum_list(shard, node, values) if values else self.size(shard, node)
        return total

    cdef int64_t sum_list(self, int row_list, int node, const int64_t* values) noexcept nogil:
        cdef const int32_t* rows = self.rows(row_list, node)
        cdef Py_ssize_t i
        cdef int64_t total = 0
        for i in range(self.size(row_list, node)):
            total += values[rows[i]]
        return total

    cdef void divide(self, int row_list, int node, int left_child,
                     const Split* split) noexcept nogil:
        """Left rows fill the node's segment from the front and right rows from the back."""
        cdef uint8_t[256] goes_right
        cdef Py_ssize_t i, start = self.segments[row_list, node, 0]
        cdef Py_ssize_t size = self.size(row_list, node)
        cdef const int32_t* rows = self.rows(row_list, node)
        cdef int32_t* out = &self.buffers[buffer_for(self.depths[left_child]), start]
        cdef Py_ssize_t right, n_left = 0, last = size - 1
        if size:
            find_sides(split, self.table.is_categorical[split.feature],
                       self.table.counts[split.feature], goes_right)
        if self.table.is_sparse:
            for i in range(size):
                right = goes_right[self.table.sparse_bin(rows[i], split.feature)]
                out[n_left] = out[last] = rows[i]
                n_left += 1 - right
                last -= right
        else:
            n_left = kernels.divide_rows(rows, size, &self.table.by_feature[split.feature, 0],
                                         goes_right, &ORDERS[0], out)
        self.segments[row_list, left_child, 0] = start
        self.segments[row_list, left_child, 1] = start + n_left
        self.segments[row_list, left_child + 1, 0] = start + n_left
        self.segments[row_list, left_child + 1, 1] = start + size


cdef inline int buffer_for(int depth) noexcept nogil:
    return 1 + depth % 2 if depth else 0


cdef void find_sides(const Split* split, bint categorical, int n_bins,
                     uint8_t* goes_right) noexcept nogil:
    cdef int level
    if categorical:
        for level in range(n_bins):
            goes_right[level] = (split.right_set[level >> 3] >> (level & 7) & 1
                                 if split.seen_set[level >> 3] >> (level & 7) & 1
                                 else split.missing_right)
    else:
        memset(goes_right, 0, split.bin + 1)
        memset(goes_right + split.bin + 1, 1, n_bins - split.bin - 1)
    goes_right[0] = split.missing_right
