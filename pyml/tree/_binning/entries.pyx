"""Bins the stored values of a sparse table."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, uint16_t

from pyml._core.parallel cimport count_chunks
from pyml._core.teams cimport team_size
from pyml.tree._binning.feature_matrix cimport FeatureMatrix, value_at

import numpy as np
from scipy.sparse import csr_array


def bin_entries(bins, FeatureMatrix table, int threads):
    """The bins as CSR, by row and feature, without each feature's bin of zero."""
    cdef const double[::1] edges = np.append(bins.edges, np.inf)
    cdef const Py_ssize_t[::1] starts = np.append(0, np.cumsum(bins.n_edges))
    cdef uint16_t[::1] zero_bins = bins.zero_bins.astype(np.uint16)
    cdef int32_t[::1] feature_of = np.full(table.n_columns, -1, np.int32)
    feature_of.base[bins.columns] = np.arange(len(bins.columns))
    cdef Py_ssize_t entry, feature, n_entries = table.starts[table.n_rows]
    cdef int32_t[::1] features = np.zeros(n_entries, np.int32)
    cdef uint16_t[::1] offsets = np.zeros(n_entries, np.uint16)  # from the bin of zero; they wrap
    threads = min(threads, count_chunks(32.0 * n_entries, 2 * threads))
    for entry in prange(n_entries, nogil=True, num_threads=team_size(threads), schedule="static"):
        feature = feature_of[table.indices[entry]]
        if feature >= 0:
            features[entry] = feature
            offsets[entry] = find_bin(&edges[starts[feature]],
                                      starts[feature + 1] - starts[feature],
                                      value_at(table.columns[0], entry)) - zero_bins[feature]
    binned = csr_array((offsets.base, features.base, table.data.indptr.copy()),
                       (table.n_rows, len(bins.columns)))
    binned.eliminate_zeros()
    binned.data += zero_bins.base[binned.indices]
    return binned


cdef inline Py_ssize_t find_bin(const double* edges, Py_ssize_t count, double value) noexcept nogil:
    """By bisection. edges[0] is read even if there are none."""
    cdef Py_ssize_t half, below = 0
    while count > 1:
        half = count // 2
        below += half * (edges[below + half - 1] < value)
        count -= half
    return below + count * (edges[below] < value) + (value == value)
