"""The bins of the training rows, which all of a forest's threads share."""

cimport cython

import numpy as np

cdef Py_ssize_t CACHED_BYTES = 1 << 18  # the smallest second-level cache in common use


@cython.final
cdef class RankMatrix:
    """16-bit bins, which for most columns are exact ranks.

    Sparse ones have no `by_feature`, and their `by_row` is CSR without each feature's bin of zero.
    All trees ask one `interrupt`, so that Ctrl-C does not wait for the other threads' trees.
    """

    def __init__(self, bins, by_feature, by_row):
        self.bins, self.is_sparse, self.interrupt = bins, by_feature is None, Interrupt()
        self.n_rows, self.n_features = by_row.shape
        if self.is_sparse:
            self.starts, self.stored = np.asarray(by_row.indptr, np.int64), by_row.data
            self.features = np.asarray(by_row.indices, np.int32)
        else:
            self.by_feature, self.by_row = by_feature, by_row

    cdef Span gather(self, Py_ssize_t feature, const Sample* samples, Py_ssize_t count,
                     int32_t* values) noexcept nogil:
        """Write the samples' dense bins to `values`."""
        cdef Py_ssize_t i, stride
        cdef int32_t value, low = 1 << 16, high = 0
        cdef const uint16_t* column
        # Once a node's whole rows fit the cache, its subtree never leaves it. Until then, a column
        # at a time fetches less.
        column, stride = &self.by_row[0, feature], self.n_features
        if count * max(2 * stride, 64) > CACHED_BYTES:
            column, stride = &self.by_feature[feature, 0], 1
        for i in range(count):
            values[i] = value = column[samples[i].row * stride]
            low, high = min(low, value), max(high, value)
        return Span(low=low, high=high)
