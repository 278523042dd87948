"""Fetches the bins of a node's rows in one feature."""

cimport cython

import numpy as np


@cython.final
cdef class RankMatrix:
    """16-bit bins, which for most columns are exact ranks. `by_feature` is dense or CSR."""

    def __init__(self, bins, by_feature):
        self.bins, self.is_sparse = bins, not isinstance(by_feature, np.ndarray)
        self.n_features, self.n_rows = by_feature.shape
        if self.n_rows >= 2**29:
            raise ValueError("A forest takes fewer than 2**29 rows.")
        if self.is_sparse:
            self.starts, self.stored = by_feature.indptr.astype(np.int64), by_feature.data
            self.rows, self.zero_bins = by_feature.indices.astype(np.int32), bins.zero_bins
        else:
            self.by_feature = by_feature

    cdef Span gather(self, Py_ssize_t feature, const Sample* samples, Py_ssize_t count,
                     int32_t* values, int32_t* scratch) noexcept nogil:
        """Write the samples' bins to `values`. `scratch` has a zero for each row, and keeps it."""
        cdef Py_ssize_t i
        cdef int32_t value, low = 1 << 16, high = 0
        cdef const uint16_t* column
        if self.is_sparse:
            self.gather_sparse(feature, samples, count, values, scratch)
            for i in range(count):
                low, high = min(low, values[i]), max(high, values[i])
            return Span(low=low, high=high)
        column = &self.by_feature[feature, 0]
        for i in range(count):
            values[i] = value = column[samples[i].row]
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
