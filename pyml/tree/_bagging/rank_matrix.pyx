"""The bins of the training rows, which all of a forest's threads share."""

cimport cython

from pyml._core.simd.dispatch cimport kernels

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

    cdef Span gather(self, Py_ssize_t feature, const int32_t* rows, Py_ssize_t count,
                     int32_t* values) noexcept nogil:
        """Write the rows' dense bins to `values`."""
        # Once a node's whole rows fit the cache, its subtree never leaves it. Until then, a column
        # at a time fetches less.
        if count * max(2 * self.n_features, 64) > CACHED_BYTES:
            return kernels.gather_bins(&self.by_feature[feature, 0], 1, rows, count, values)
        return kernels.gather_bins(&self.by_row[0, feature], self.n_features, rows, count, values)
