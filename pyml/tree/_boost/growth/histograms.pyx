"""The histograms of the nodes that may still be split.

Of two siblings, the histogram of one is `built` from its rows and that of the other is `derived` by
subtraction. Dense rows go to a scratch tile with fixed offsets, which `finish_tile` moves out and
leaves zero. Sparse rows go straight to the histogram, and `add_zeros` adds what is not stored.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from pyml._core.parallel cimport prefetch
from pyml.tree._boost.growth.binned cimport MAX_TILE_WIDTH

import numpy as np

cdef enum:
    LOOK_AHEAD = 16  # the row lists are padded by this many entries
    TILE_STRIDE = 264  # not 256, or the first bins of all features would share a few cache sets


@cython.final
cdef class Histograms:
    def __init__(self, Partition partition, int n_slots, int batch_size, bint is_shard):
        self.table, self.partition, self.is_shard = partition.table, partition, is_shard
        self.threads = partition.n_shards
        # With tiles enough to go round, threads share out features; otherwise rows.
        self.n_partials = 1 if self.table.n_tiles >= 4 * self.threads else self.threads
        stride = (self.table.n_cells + 15) // 8 * 8
        self.slots = np.empty((n_slots, stride), np.int64)
        self.partials = np.empty((self.n_partials - 1, batch_size, stride), np.int64)
        self.scratch = np.zeros((self.threads, MAX_TILE_WIDTH * TILE_STRIDE + 8), np.int64)
        self.free_slots, self.built, self.derived = np.empty((3, n_slots), np.intc)
        self.slot_of = np.zeros(partition.depths.shape[0], np.intc)

    cdef void plant(self) noexcept nogil:
        cdef int i
        self.n_free = self.free_slots.shape[0] - 1
        for i in range(self.n_free):
            self.free_slots[i] = self.n_free - i
        self.built[0], self.derived[0], self.n_pairs = 0, -1, 1

    cdef void add_pair(self, int parent, int built, int derived) noexcept nogil:
        self.n_free -= 1
        self.slot_of[built] = self.free_slots[self.n_free]
        self.slot_of[derived] = self.slot_of[parent]
        self.built[self.n_pairs], self.derived[self.n_pairs] = built, derived
        self.n_pairs += 1

    cdef void release(self, int node) noexcept nogil:
        self.free_slots[self.n_free] = self.slot_of[node]
        self.n_free += 1

    cdef int64_t* of(self, int node) noexcept nogil:
        return &self.slots[self.slot_of[node], 0]

    cdef void fill(self, const int64_t* cells) noexcept nogil:
        cdef int task, n_tiles = self.table.n_tiles
        for task in prange(self.n_partials * n_tiles if self.n_pairs else 0,
                           num_threads=self.threads, schedule="static"):
            self.fill_tile(task // n_tiles, task % n_tiles, cells, &self.scratch[threadid(), 0])

    cdef void fill_tile(self, int partial, int tile, const int64_t* cells,
                        int64_t* scratch) noexcept nogil:
        cdef int pair, node, shard
        cdef int64_t* histogram
        for pair in range(self.n_pairs):
            node = self.built[pair]
            histogram = &self.partials[partial - 1, pair, 0] if partial else self.of(node)
            if self.table.is_sparse:
                memset(histogram, 0, self.table.n_cells * sizeof(int64_t))
            for shard in range(partial, partial + self.threads // self.n_partials):
                add_rows(self.table, tile, self.partition.rows(shard, node),
                         self.partition.size(shard, node), cells, scratch, histogram)
            finish_tile(self.table, tile, scratch, histogram)

    cdef void complete(self, int pair, int first, int stop, int64_t total) noexcept nogil:
        """For some features: built = the sum of the threads' parts; derived = parent - built."""
        cdef Py_ssize_t partial, feature, cell
        cdef Py_ssize_t first_cell = self.table.offsets[first], stop_cell = self.table.offsets[stop]
        cdef int64_t* built = self.of(self.built[pair])
        cdef int64_t* other
        for partial in range(0 if self.is_shard else self.n_partials - 1):  # or `own_sums` did
            other = &self.partials[partial, pair, 0]
            for cell in range(first_cell, stop_cell):
                built[cell] += other[cell]
        for feature in range(first, stop if self.table.is_sparse else first):
            add_zeros(self.table, feature, total, built)
        if self.derived[pair] >= 0:
            other = self.of(self.derived[pair])
            for cell in range(first_cell, stop_cell):
                other[cell] -= built[cell]

    def own_sums(self):
        built = self.slots.base[self.slot_of.base[self.built[:self.n_pairs]]]
        return (built + self.partials.base[:, :self.n_pairs].sum(axis=0))[:, :self.table.n_cells]

    def take_totals(self, totals):
        slots, n_cells = self.slot_of.base[self.built[:self.n_pairs]], self.table.n_cells
        self.slots.base[slots, :n_cells] = totals.reshape(-1, n_cells)


cdef void add_rows(BinnedTable table, Py_ssize_t tile, const int32_t* rows, Py_ssize_t n_rows,
                   const int64_t* cells, int64_t* scratch, int64_t* histogram) noexcept nogil:
    if table.is_sparse:
        add_sparse_rows(table, rows, n_rows, cells, histogram)
        return
    cdef Py_ssize_t width = table.tile_starts[tile + 1] - table.tile_starts[tile]
    cdef const uint8_t* bins = &table.tiles[table.tile_starts[tile] * table.n_rows]
    # Each remainder gets its own unrolled loop.
    if width % 8 == 0:
        add_dense_rows(width // 8, 0, bins, rows, n_rows, cells, scratch)
    elif width % 8 == 1:
        add_dense_rows(width // 8, 1, bins, rows, n_rows, cells, scratch)
    elif width % 8 == 2:
        add_dense_rows(width // 8, 2, bins, rows, n_rows, cells, scratch)
    elif width % 8 == 3:
        add_dense_rows(width // 8, 3, bins, rows, n_rows, cells, scratch)
    elif width % 8 == 4:
        add_dense_rows(width // 8, 4, bins, rows, n_rows, cells, scratch)
    elif width % 8 == 5:
        add_dense_rows(width // 8, 5, bins, rows, n_rows, cells, scratch)
    elif width % 8 == 6:
        add_dense_rows(width // 8, 6, bins, rows, n_rows, cells, scratch)
    else:
        add_dense_rows(width // 8, 7, bins, rows, n_rows, cells, scratch)


cdef inline void add_dense_rows(Py_ssize_t n_eights, Py_ssize_t remainder, const uint8_t* bins,
                                const int32_t* rows, Py_ssize_t n_rows, const int64_t* cells,
                                int64_t* scratch) noexcept nogil:
    cdef Py_ssize_t i, j, row, ahead, width = 8 * n_eights + remainder
    cdef int64_t cell
    cdef int64_t* out
    cdef const uint8_t* own
    for i in range(n_rows):
        row, ahead = rows[i], rows[i + LOOK_AHEAD]
        prefetch(bins + ahead * width)
        if n_eights > 1:
            prefetch(bins + ahead * width + width - 1)
        prefetch(cells + ahead)
        cell, own, out = cells[row], bins + row * width, scratch
        for _ in range(n_eights):
            for j in range(8):
                (out + j * TILE_STRIDE)[own[j]] += cell
            own, out = own + 8, out + 8 * TILE_STRIDE
        for j in range(remainder):
            (out + j * TILE_STRIDE)[own[j]] += cell


cdef void add_sparse_rows(BinnedTable table, const int32_t* rows, Py_ssize_t n_rows,
                          const int64_t* cells, int64_t* histogram) noexcept nogil:
    cdef Py_ssize_t i, entry, first, stop
    cdef int64_t cell
    cdef const int32_t* row_cells = &table.row_cells[0]
    for i in range(n_rows):
        cell, first, stop = cells[rows[i]], table.row_starts[rows[i]], table.row_starts[rows[i] + 1]
        for entry in range(first, stop):
            histogram[row_cells[entry]] += cell


cdef void finish_tile(BinnedTable table, Py_ssize_t tile, int64_t* scratch,
                      int64_t* histogram) noexcept nogil:
    cdef Py_ssize_t feature
    if table.is_sparse:
        return
    for feature in range(table.tile_starts[tile], table.tile_starts[tile + 1]):
        memcpy(histogram + table.offsets[feature], scratch, table.counts[feature] * sizeof(int64_t))
        memset(scratch, 0, table.counts[feature] * sizeof(int64_t))
        scratch += TILE_STRIDE


cdef void add_zeros(BinnedTable table, Py_ssize_t feature, int64_t total,
                    int64_t* histogram) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(table.offsets[feature], table.offsets[feature + 1]):
        total -= histogram[cell]
    histogram[table.offsets[feature] + table.zero_bins[feature]] += total
