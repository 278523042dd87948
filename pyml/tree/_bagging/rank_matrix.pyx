"""The training rows of a forest as 16-bit bins, which for most columns are exact ranks."""

cimport cython

import numpy as np
from scipy.sparse import csr_array

from pyml.tree._binning.bin_mapper import BinMapper
from pyml.tree._binning.feature_matrix import FeatureMatrix

cdef Py_ssize_t CACHED_BYTES = 1 << 18


@cython.final
cdef class RankMatrix:
    """Held both by feature and by row; or sparse, where a dense table would be far larger."""

    def __init__(self, bins, table, rows, int threads):
        self.measure(bins, table.n_rows if rows is None else len(rows))
        mapper, self.is_sparse = BinMapper(bins, table.n_columns), bins.stay_sparse(table)
        if self.is_sparse:
            matrix = table.data if rows is None else table.data[rows]
            found = mapper.bin_entries(FeatureMatrix(matrix))[1]
            by_column = csr_array((found, matrix.indices, matrix.indptr), matrix.shape).tocsc()
            by_column = by_column[:, bins.columns]
            self.starts, self.stored = by_column.indptr.astype(np.int64), by_column.data
            self.rows, self.zero_bins = by_column.indices.astype(np.int32), bins.zero_bins
            return
        by_feature = np.empty((self.n_features, self.n_rows), np.uint16)
        mapper.fill(table, rows, by_feature, threads)
        self.by_feature, self.by_row = by_feature, by_feature.T.copy()

    @staticmethod
    def of_bins(bins, by_feature, by_row):
        """A view of dense rows that are binned already."""
        cdef RankMatrix table = RankMatrix.__new__(RankMatrix)
        table.measure(bins, len(by_row))
        table.by_feature, table.by_row = by_feature, by_row
        return table

    def measure(self, bins, Py_ssize_t n_rows):
        self.bins, self.n_features, self.n_rows = bins, len(bins.columns), n_rows
        if n_rows >= 2**29:
            raise ValueError("A forest takes fewer than 2**29 rows.")

    cdef Span gather(self, Py_ssize_t feature, const Sample* samples, Py_ssize_t count,
                     int32_t* values, int32_t* scratch) noexcept nogil:
        """Write the samples' bins to `values`. `scratch` has a zero for each row, and keeps it."""
        cdef Py_ssize_t i, stride
        cdef int32_t value, low = 1 << 16, high = 0
        cdef const uint16_t* column
        if self.is_sparse:
            self.gather_sparse(feature, samples, count, values, scratch)
            for i in range(count):
                low, high = min(low, values[i]), max(high, values[i])
            return Span(low=low, high=high)
        # Once a node's whole rows fit the cache, its subtree never leaves it. Until then, a column
        # at a time fetches less.
        column, stride = &self.by_row[0, feature], self.n_features
        if count * max(2 * stride, 64) > CACHED_BYTES:
            column, stride = &self.by_feature[feature, 0], 1
        for i in range(count):
            values[i] = value = column[samples[i].row * stride]
            low, high = min(low, value), max(high, value)
        return Span(low=low, high=high)

    cdef void gather_sparse(self, Py_ssize_t feature, const Sample* samples, Py_ssize_t count,
                            int32_t* values, int32_t* scratch) noexcept nogil:
        cdef Py_ssize_t i, entry, half, size
        cdef Py_ssize_t first = self.starts[feature], stop = self.starts[feature + 1]
        cdef int32_t zero = self.zero_bins[feature]
        if stop - first > 16 * count:  # few samples: search for each
            for i in range(count):
                entry, size = first, stop - first
                while size > 1:
                    half = size // 2
                    entry += half * (self.rows[entry + half - 1] < samples[i].row)
                    size -= half
                values[i] = self.stored[entry] if self.rows[entry] == samples[i].row else zero
            return
        for entry in range(first, stop):
            scratch[self.rows[entry]] = self.stored[entry] - zero
        for i in range(count):
            values[i] = zero + scratch[samples[i].row]
        for entry in range(first, stop):
            scratch[self.rows[entry]] = 0
