"""The training rows of a booster as bins, laid out for both histograms and partitions."""

cimport cython
from cython.parallel cimport prange
from libc.string cimport memset

from pyml._core.parallel cimport count_chunks
from pyml._core.teams cimport team_size

import numpy as np
from scipy.sparse import csr_array

from pyml.tree._binning.bin_mapper import BinMapper
from pyml.tree._binning.entries import bin_entries
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.growth.packing import pack_features

cdef Py_ssize_t NARROW_TILE_WIDTH = 16, MANY_ROWS = 1 << 17

cdef enum:
    RUN_ROWS = 512


@cython.final
cdef class BinnedTable:
    """The rows of several (table, rows) parts, one after another.

    With all bins in a row, a feature has whole cache lines from offsets[feature] on. Dense data are
    held twice at one byte a value: feature by feature, and row by row within tiles of adjacent
    `Packs`. A category with more bins than a byte holds is read from `wide` instead. Data that are
    mostly zeros have no tiles, but list the place in that row of each other value's bin.
    """

    def __init__(self, bins, parts, int threads):
        sizes = [table.n_rows if rows is None else len(rows) for table, rows in parts]
        self.measure(bins, sum(sizes))
        if bins.stay_sparse(parts[0][0]):
            self.list_cells([stored_bins(bins, table, rows, threads) for table, rows in parts])
            return
        mapper = BinMapper(bins, parts[0][0].n_columns, threads)
        by_feature = np.empty((self.n_features, self.n_rows),
                              np.uint16 if bins.counts.max() > 256 else np.uint8)
        for (table, rows), size, stop in zip(parts, sizes, np.cumsum(sizes)):
            mapper.fill(table, rows, by_feature[:, stop - size:stop], threads)
        self.lay_out(by_feature, threads)

    @staticmethod
    def of_bins(bins, by_feature, int threads):
        """The table of dense rows that are binned already."""
        cdef BinnedTable table = BinnedTable.__new__(BinnedTable)
        table.measure(bins, by_feature.shape[1])
        table.lay_out(by_feature, threads)
        return table

    def measure(self, bins, Py_ssize_t n_rows):
        self.bins, self.counts, self.n_features = bins, bins.counts, len(bins.columns)
        self.is_categorical = bins.is_categorical.view(np.uint8)
        self.first_levels = bins.first_levels
        self.by_feature = None
        self.offsets = np.append(0, np.cumsum((bins.counts + 7) // 8 * 8))
        self.n_rows, self.n_cells = n_rows, self.offsets[self.n_features]
        if max(self.n_rows, self.n_cells) >= 2**30:
            raise ValueError("Boosting takes fewer than 2**30 rows, and as few bins in all.")

    def lay_out(self, by_feature, int threads):
        is_wide = self.bins.counts > 256
        self.wide, self.wide_places = by_feature[is_wide].astype(np.uint16), np.cumsum(is_wide) - 1
        self.by_feature = by_feature.astype(np.uint8, copy=False)
        if (stored := self.bins.compress(by_feature)) is not None:
            self.list_cells([stored])
            return
        (self.pack_starts, self.members, self.lowest_bins, self.radices,
         self.place_values) = pack_features(by_feature, self.bins.counts)
        # A narrow tile's histograms stay in the first-level cache. Where the rows are too many for
        # any cache, fetching each of them fewer times matters more.
        width = MAX_TILE_WIDTH if self.n_rows > MANY_ROWS else NARROW_TILE_WIDTH
        n_packs = self.pack_starts.shape[0] - 1
        self.n_tiles = (n_packs + width - 1) // width
        self.tile_starts = np.arange(self.n_tiles + 1, dtype=np.intp) * n_packs // self.n_tiles
        self.tiles = make_tiles(self, threads)

    def list_cells(self, list parts):
        """From CSR matrices of bins."""
        self.is_sparse, self.n_tiles, self.zero_bins = True, 1, self.bins.zero_bins
        lengths = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
        self.row_starts = np.cumsum(lengths, dtype=np.int64)
        cells = [self.offsets.base[part.indices] + part.data for part in parts]
        self.row_cells = np.concatenate([*cells, [0]]).astype(np.int32)

    cdef Py_ssize_t sparse_bin(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
        cdef Py_ssize_t half, entry = self.row_starts[row], stop = self.row_starts[row + 1]
        cdef Py_ssize_t count = stop - entry, first_cell = self.offsets[feature]
        while count > 1:
            half = count // 2
            entry += half * (self.row_cells[entry + half - 1] < first_cell)
            count -= half
        if count and first_cell <= self.row_cells[entry] < self.offsets[feature + 1]:
            return self.row_cells[entry] - first_cell
        return self.zero_bins[feature]


cdef object stored_bins(bins, table, rows, int threads):
    matrix = table.data
    if not table.is_sparse:
        matrix = csr_array(np.column_stack(matrix) if isinstance(matrix, list) else matrix)
    return bin_entries(bins, FeatureMatrix(matrix if rows is None else matrix[rows]), threads)


cdef object make_tiles(BinnedTable table, int threads):
    """Tile t begins at tile_starts[t] * n_rows."""
    cdef Py_ssize_t start, tile, first, width, j, n_rows = table.n_rows
    cdef uint8_t[::1] tiles = np.empty(table.tile_starts[table.n_tiles] * n_rows, np.uint8)
    threads = min(threads, count_chunks(tiles.shape[0], 2 * threads))
    for start in prange(0, n_rows, RUN_ROWS, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        for tile in range(table.n_tiles):
            first = table.tile_starts[tile]
            width = table.tile_starts[tile + 1] - first
            for j in range(width):
                write_pack(table, first + j, start, &tiles[first * n_rows + start * width + j],
                           width)
    return tiles


cdef void write_pack(BinnedTable table, Py_ssize_t pack, Py_ssize_t start, uint8_t* out,
                     Py_ssize_t stride) noexcept nogil:
    """For a run of rows."""
    cdef uint8_t[RUN_ROWS] packed
    cdef uint8_t lowest, place_value
    cdef const uint8_t* bins
    cdef Py_ssize_t i, member, n_rows = min(RUN_ROWS, table.n_rows - start)
    memset(packed, 0, n_rows)
    for member in range(table.pack_starts[pack], table.pack_starts[pack + 1]):
        bins = &table.by_feature[table.members[member], start]
        lowest, place_value = table.lowest_bins[member], table.place_values[member]
        for i in range(n_rows):
            packed[i] += (bins[i] - lowest) * place_value
    for i in range(n_rows):
        out[i * stride] = packed[i]
