"""The training rows of a booster as bins, laid out for both histograms and partitions."""

cimport cython
from cython.parallel cimport prange

from pyml._core.parallel cimport count_chunks
from pyml._core.teams cimport team_size

import numpy as np
from scipy.sparse import csr_array

from pyml.tree._binning.bin_mapper import BinMapper
from pyml.tree._binning.entries import bin_entries
from pyml.tree._binning.feature_matrix import FeatureMatrix

cdef Py_ssize_t NARROW_TILE_WIDTH = 16, MANY_ROWS = 1 << 17


@cython.final
cdef class BinnedTable:
    """The rows of several (table, rows) parts, one after another.

    With all bins in a row, a feature has whole cache lines from offsets[feature] on. Dense data are
    held twice at one byte a value: feature by feature, and row by row within tiles of adjacent
    features. A category with more bins than a byte holds is read from `wide` instead. Sparse data
    list the place in that row of each stored value's bin.
    """

    def __init__(self, bins, parts, int threads):
        sizes = [table.n_rows if rows is None else len(rows) for table, rows in parts]
        self.measure(bins, sum(sizes))
        self.is_sparse, offsets = bins.stay_sparse(parts[0][0]), self.offsets.base
        if self.is_sparse:
            self.n_tiles, self.tile_starts = 1, np.array([0, self.n_features], np.intp)
            self.zero_bins = bins.zero_bins
            lengths, cells = zip(
                *[stored_cells(bins, offsets, table, rows, threads) for table, rows in parts])
            self.row_starts = np.append(0, np.cumsum(np.concatenate(lengths)))
            self.row_cells = np.concatenate([*cells, [0]]).astype(np.int32)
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
        self.offsets = np.append(0, np.cumsum((bins.counts + 7) // 8 * 8))
        self.n_rows, self.n_cells = n_rows, self.offsets[self.n_features]
        if max(self.n_rows, self.n_cells) >= 2**30:
            raise ValueError("Boosting takes fewer than 2**30 rows, and as few bins in all.")

    def lay_out(self, by_feature, int threads):
        is_wide = self.bins.counts > 256
        self.wide, self.wide_places = by_feature[is_wide].astype(np.uint16), np.cumsum(is_wide) - 1
        self.by_feature = by_feature.astype(np.uint8, copy=False)
        # A narrow tile's histograms stay in the first-level cache. Where the rows are too many for
        # any cache, fetching each of them fewer times matters more.
        width = MAX_TILE_WIDTH if self.n_rows > MANY_ROWS else NARROW_TILE_WIDTH
        self.n_tiles = (self.n_features + width - 1) // width
        self.tile_starts = np.arange(self.n_tiles + 1) * self.n_features // self.n_tiles
        self.tiles = make_tiles(self.by_feature, self.tile_starts, threads)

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


cdef tuple stored_cells(bins, offsets, table, rows, int threads):
    """The number of cells in each row, and the cells."""
    matrix = table.data
    if not table.is_sparse:
        matrix = csr_array(np.column_stack(matrix) if isinstance(matrix, list) else matrix)
    binned = bin_entries(bins, FeatureMatrix(matrix if rows is None else matrix[rows]), threads)
    return np.diff(binned.indptr), offsets[binned.indices] + binned.data


cdef object make_tiles(const uint8_t[:, ::1] by_feature, const Py_ssize_t[::1] tile_starts,
                       int threads):
    """Tile t begins at tile_starts[t] * n_rows."""
    cdef Py_ssize_t start, tile, first, width, j, i, n_rows = by_feature.shape[1]
    cdef uint8_t[::1] tiles = np.empty(by_feature.shape[0] * n_rows, np.uint8)
    cdef uint8_t* out
    cdef const uint8_t* source
    threads = min(threads, count_chunks(tiles.shape[0], 2 * threads))
    for start in prange(0, n_rows, 512, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        for tile in range(tile_starts.shape[0] - 1):
            first, width = tile_starts[tile], tile_starts[tile + 1] - tile_starts[tile]
            for j in range(width):
                out, source = &tiles[first * n_rows + j], &by_feature[first + j, 0]
                for i in range(start, min(start + 512, n_rows)):
                    out[i * width] = source[i]
    return tiles
