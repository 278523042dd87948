"""Fetches the bins of a node's rows in one feature."""

cimport cython

import numpy as np

cdef Py_ssize_t CACHED_BYTES = 1 << 18  # the smallest second-level cache in common use


@cython.final
cdef class RankMatrix:
    """16-bit bins, which for most columns are exact ranks. Sparse ones have no `by_row`."""

    def __init__(self, bins, by_feature, by_row):
        self.bins, self.is_sparse = bins, by_row is None
        self.n_features, self.n_rows = by_feature.shape
        if self.n_rows >= 2**29:
            raise ValueError("A forest takes fewer than 2**29 rows.")
        if self.is_sparse:
            self.starts, self.stored = by_feature.indptr.astype(np.int64), by_feature.data
            self.rows, self.zero_bins = by_feature.indices.astype(np.int32), bins.zero_bins
        else:
            self.by_feature, self.by_row = by_feature, by_row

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
