"""Sums the cells of some rows into cumulative histograms, one tile of packs at a time."""

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memset

from pyml._core.parallel cimport prefetch
from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.features cimport Entries
from pyml.tree._boost.growth.partition cimport LOOK_AHEAD


# Some columns of a tile whose rows are `width` bytes long.
cdef struct Columns:
    const uint8_t* bins
    Py_ssize_t width, count
    int32_t[MAX_TILE_WIDTH] places


cdef void fill_tile(FeatureSampler features, int tile, Rows rows, const int64_t* cells,
                    int64_t* scratch, int64_t* histogram) noexcept nogil:
    """Write the entries of the tile's chosen features. For dense rows, `scratch` must be zero."""
    if features.table.is_sparse:
        fill_sparse(features, rows, cells, scratch, histogram)
        return
    cdef Py_ssize_t i, pack, feature, first = features.table.tile_starts[tile]
    cdef Py_ssize_t stop = features.table.tile_starts[tile + 1]
    cdef Columns columns
    columns.bins, columns.width = &features.table.tiles[first * features.table.n_rows], stop - first
    columns.count = 0
    for pack in range(first, stop):
        feature = features.table.members[features.table.pack_starts[pack]]
        if not features.table.is_wide(feature):
            columns.places[columns.count] = pack - first
            columns.count += is_needed(features, pack)
        elif features.is_chosen[feature]:
            add_wide(features.table.wide_bins(feature), rows, cells, scratch)
            move_out(features, feature, scratch, histogram)
    for i in range(rows.n_lists if columns.count else 0):
        add_dense(&columns, rows.lists[i * rows.stride], cells, scratch)
    for i in range(columns.count):
        unpack(features, first + columns.places[i], scratch + i * TILE_STRIDE, histogram)


cdef inline bint is_needed(FeatureSampler features, Py_ssize_t pack) noexcept nogil:
    cdef Py_ssize_t member
    for member in range(features.table.pack_starts[pack], features.table.pack_starts[pack + 1]):
        if features.is_chosen[features.table.members[member]]:
            return True
    return False


cdef inline void unpack(FeatureSampler features, Py_ssize_t pack, int64_t* sums,
                        int64_t* histogram) noexcept nogil:
    """From the sums by a pack's byte, which are cleared, to those by each member's bin.

    A value of the highest digit has a run of the sums. Folding the runs together drops that digit.
    """
    cdef Py_ssize_t first = features.table.pack_starts[pack]
    cdef Py_ssize_t i, digit, length, feature, member = features.table.pack_starts[pack + 1] - 1
    cdef int64_t[TILE_STRIDE] by_bin
    cdef int64_t total
    cdef int64_t* run
    if member == first:
        move_out(features, features.table.members[member], sums, histogram)
        return
    while member >= first:
        feature, length = features.table.members[member], features.table.place_values[member]
        by_bin[0] = 0
        for digit in range(features.table.radices[member]):
            run, total = sums + digit * length, 0
            for i in range(length):
                total += run[i]
            by_bin[features.table.lowest_bins[member] + digit] = total
            if digit:
                fold(run, length, sums)
        if features.is_chosen[feature]:
            memset(by_bin + features.table.counts[feature], 0, 8 * sizeof(int64_t))
            move_out(features, feature, by_bin, histogram)
        member -= 1
    sums[0] = 0


cdef inline void fold(int64_t* run, Py_ssize_t length, int64_t* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        out[i] += run[i]
        run[i] = 0


cdef inline void move_out(FeatureSampler features, Py_ssize_t feature, int64_t* bin_sums,
                          int64_t* histogram) noexcept nogil:
    cdef const Entries* entries = &features.entries[feature]
    kernels.cumulate_cells(bin_sums, features.table.counts[feature], entries.stride, entries.phase,
                           histogram + entries.offset)


cdef void add_dense(const Columns* columns, RowList own, const int64_t* cells,
                    int64_t* scratch) noexcept nogil:
    cdef Py_ssize_t i, row, ahead, width = columns.width
    cdef Py_ssize_t n_eights = columns.count // 8, remainder = columns.count % 8
    cdef const uint8_t* tile = columns.bins
    cdef const int32_t* places = &columns.places[0]
    for i in range(own.size):
        row, ahead = own.rows[i], own.rows[i + LOOK_AHEAD]
        prefetch(tile + ahead * width)
        if width > 16:
            prefetch(tile + ahead * width + width - 1)
        prefetch(cells + ahead)
        if 8 * n_eights + remainder == width:  # a whole tile needs no list, and one load less a bin
            add_row(n_eights, remainder, tile + row * width, NULL, cells[row], scratch)
        else:
            add_row(n_eights, remainder, tile + row * width, places, cells[row], scratch)


cdef inline void add_row(Py_ssize_t n_eights, Py_ssize_t remainder, const uint8_t* bins,
                         const int32_t* places, int64_t cell, int64_t* out) noexcept nogil:
    """Eight at a time, so that the compiler unrolls the loops with constant offsets."""
    cdef Py_ssize_t j, first = 0
    for _ in range(n_eights):
        for j in range(8):
            (out + j * TILE_STRIDE)[bins[places[first + j] if places else first + j]] += cell
        first, out = first + 8, out + 8 * TILE_STRIDE
    for j in range(remainder):
        (out + j * TILE_STRIDE)[bins[places[first + j] if places else first + j]] += cell


cdef void add_wide(const uint16_t* bins, Rows rows, const int64_t* cells,
                   int64_t* scratch) noexcept nogil:
    cdef Py_ssize_t i, row
    for i in range(rows.n_lists):
        for row in rows.lists[i * rows.stride].rows[:rows.lists[i * rows.stride].size]:
            scratch[bins[row]] += cells[row]


cdef void fill_sparse(FeatureSampler features, Rows rows, const int64_t* cells, int64_t* scratch,
                      int64_t* histogram) noexcept nogil:
    """The bin of zero gets whatever the stored values leave of the total."""
    cdef int64_t cell, unstored, total = add_stored(features.table, rows, cells, scratch)
    cdef int64_t* own
    cdef Py_ssize_t feature
    for feature in features.chosen[:features.n_in_tree]:
        own, unstored = scratch + features.table.offsets[feature], total
        for cell in own[:features.table.counts[feature]]:
            unstored -= cell
        own[features.table.zero_bins[feature]] += unstored
        move_out(features, feature, own, histogram)


cdef int64_t add_stored(BinnedTable table, Rows rows, const int64_t* cells,
                        int64_t* scratch) noexcept nogil:
    cdef const int32_t* row_cells = &table.row_cells[0]
    cdef Py_ssize_t i, row, place
    cdef int64_t cell, total = 0
    memset(scratch, 0, table.n_cells * sizeof(int64_t))
    for i in range(rows.n_lists):
        for row in rows.lists[i * rows.stride].rows[:rows.lists[i * rows.stride].size]:
            cell = cells[row]
            total += cell
            for place in row_cells[table.row_starts[row]:table.row_starts[row + 1]]:
                scratch[place] += cell
    return total
