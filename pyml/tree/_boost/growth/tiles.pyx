"""Sums the cells of some rows into cumulative histograms, one tile of features at a time."""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memset

from pyml._core.parallel cimport prefetch
from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.partition cimport LOOK_AHEAD


# Some columns of a tile whose rows are `width` bytes long.
cdef struct Columns:
    const uint8_t* bins
    Py_ssize_t width, count
    int32_t[MAX_TILE_WIDTH] places


cdef void fill_tile(BinnedTable table, int tile, const int32_t* features, int n_features, Rows rows,
                    const int64_t* cells, int64_t* scratch, int64_t* histogram) noexcept nogil:
    """Write the histograms of the listed features. `scratch` is zero before and after."""
    cdef Py_ssize_t i, feature, first = table.tile_starts[tile]
    cdef Columns columns
    if table.is_sparse:
        fill_sparse(table, features, n_features, rows, cells, histogram)
        return
    columns.bins, columns.count = &table.tiles[first * table.n_rows], 0
    columns.width = table.tile_starts[tile + 1] - first
    for feature in features[:n_features]:
        if table.is_wide(feature):
            fill_wide(table, feature, rows, cells, histogram + table.offsets[feature])
        else:
            columns.places[columns.count] = feature - first
            columns.count += 1
    for i in range(rows.n_lists if columns.count else 0):
        add_dense(&columns, rows.lists[i * rows.stride], cells, scratch)
    for i in range(columns.count):
        feature = first + columns.places[i]
        kernels.cumulate_cells(scratch + i * TILE_STRIDE, table.counts[feature],
                               histogram + table.offsets[feature])


cdef void add_dense(const Columns* columns, RowList own, const int64_t* cells,
                    int64_t* scratch) noexcept nogil:
    """Each remainder gets its own unrolled loop."""
    cdef Py_ssize_t remainder = columns.count % 8
    if remainder == 0:
        add_unrolled(0, columns, own, cells, scratch)
    elif remainder == 1:
        add_unrolled(1, columns, own, cells, scratch)
    elif remainder == 2:
        add_unrolled(2, columns, own, cells, scratch)
    elif remainder == 3:
        add_unrolled(3, columns, own, cells, scratch)
    elif remainder == 4:
        add_unrolled(4, columns, own, cells, scratch)
    elif remainder == 5:
        add_unrolled(5, columns, own, cells, scratch)
    elif remainder == 6:
        add_unrolled(6, columns, own, cells, scratch)
    else:
        add_unrolled(7, columns, own, cells, scratch)


cdef inline void add_unrolled(Py_ssize_t remainder, const Columns* columns, RowList own,
                              const int64_t* cells, int64_t* scratch) noexcept nogil:
    cdef Py_ssize_t i, j, row, ahead, width = columns.width, n_eights = columns.count // 8
    cdef const uint8_t* tile = columns.bins
    cdef const uint8_t* bins
    cdef const int32_t* places
    cdef int64_t cell
    cdef int64_t* out
    for i in range(own.size):
        row, ahead = own.rows[i], own.rows[i + LOOK_AHEAD]
        prefetch(tile + ahead * width)
        if width > 16:
            prefetch(tile + ahead * width + width - 1)
        prefetch(cells + ahead)
        cell, bins, out = cells[row], tile + row * width, scratch
        places = &columns.places[0]
        for _ in range(n_eights):
            for j in range(8):
                (out + j * TILE_STRIDE)[bins[places[j]]] += cell
            places, out = places + 8, out + 8 * TILE_STRIDE
        for j in range(remainder):
            (out + j * TILE_STRIDE)[bins[places[j]]] += cell


cdef void fill_wide(BinnedTable table, Py_ssize_t feature, Rows rows, const int64_t* cells,
                    int64_t* histogram) noexcept nogil:
    cdef const uint16_t* bins = table.wide_bins(feature)
    cdef Py_ssize_t i, row
    memset(histogram, 0, (table.offsets[feature + 1] - table.offsets[feature]) * sizeof(int64_t))
    for i in range(rows.n_lists):
        for row in rows.lists[i * rows.stride].rows[:rows.lists[i * rows.stride].size]:
            histogram[bins[row]] += cells[row]
    kernels.cumulate_cells(histogram, table.counts[feature], histogram)


cdef void fill_sparse(BinnedTable table, const int32_t* features, int n_features, Rows rows,
                      const int64_t* cells, int64_t* histogram) noexcept nogil:
    """The bin of zero gets whatever the stored values leave of the total."""
    cdef const int32_t* row_cells = &table.row_cells[0]
    cdef Py_ssize_t i, row, feature, entry
    cdef int64_t cell, unstored, total = 0
    cdef int64_t* own
    memset(histogram, 0, table.n_cells * sizeof(int64_t))
    for i in range(rows.n_lists):
        for row in rows.lists[i * rows.stride].rows[:rows.lists[i * rows.stride].size]:
            cell = cells[row]
            total += cell
            for entry in row_cells[table.row_starts[row]:table.row_starts[row + 1]]:
                histogram[entry] += cell
    for feature in features[:n_features]:
        own, unstored = histogram + table.offsets[feature], total
        for cell in own[:table.counts[feature]]:
            unstored -= cell
        own[table.zero_bins[feature]] += unstored
        kernels.cumulate_cells(own, table.counts[feature], own)
