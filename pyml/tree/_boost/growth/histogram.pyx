"""Sums the cells of some rows into a histogram, one tile of features at a time.

Dense rows go to a scratch tile with fixed offsets, which `finish_tile` moves out and leaves zero.
Sparse rows go straight to the histogram, and `add_zeros` later accounts for what is not stored.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from pyml._core.parallel cimport prefetch

import numpy as np

cdef enum:
    LOOK_AHEAD = 16  # the row lists are padded by this many entries


def histogram_of(BinnedTable table, rows, const int64_t[::1] cells):
    """The whole histogram of some rows."""
    cdef int32_t[::1] padded = np.append(rows, [0] * LOOK_AHEAD).astype(np.int32)
    cdef int64_t[::1] scratch = np.zeros(TILE_CELLS, np.int64)
    cdef int64_t[::1] histogram = np.empty(table.n_cells, np.int64)
    cdef int64_t total = np.asarray(cells)[rows].sum()
    cdef Py_ssize_t tile, feature
    for tile in range(table.n_tiles):
        begin_tile(table, &histogram[0])
        add_rows(table, tile, &padded[0], len(rows), &cells[0], &scratch[0], &histogram[0])
        finish_tile(table, tile, &scratch[0], &histogram[0])
    for feature in range(table.n_features * table.is_sparse):
        add_zeros(table, feature, total, &histogram[0])
    return np.asarray(histogram)


cdef void begin_tile(BinnedTable table, int64_t* histogram) noexcept nogil:
    if table.is_sparse:
        memset(histogram, 0, table.n_cells * sizeof(int64_t))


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
