"""Bins the stored values of a sparse table."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, uint16_t

from pyml._core.parallel cimport allocate, count_chunks
from pyml._core.teams cimport team_size
from pyml.tree._binning.feature_matrix cimport FeatureMatrix, value_at

import numpy as np
from scipy.sparse import csr_array

cdef enum:
    SEARCHES = 64  # side by side, since each step of one misses the cache


# What a column's values are searched in. A constant column has no edges, and is all zeros.
cdef struct Search:
    const double* edges
    int32_t n_edges, feature, zero_bin


def bin_entries(bins, FeatureMatrix table, int threads):
    """The bins as CSR, by row and feature, without each feature's bin of zero."""
    cdef const double[::1] edges = bins.edges if len(bins.edges) else np.zeros(1)
    cdef const Py_ssize_t[::1] columns = bins.columns, n_edges = bins.n_edges
    cdef uint16_t[::1] zero_bins = bins.zero_bins.astype(np.uint16)
    cdef list memory = []
    cdef Search* searches = <Search*>allocate(memory, table.n_columns * sizeof(Search))
    cdef Py_ssize_t j, start, first = 0, n_entries = table.starts[table.n_rows]
    for j in range(table.n_columns):
        searches[j] = Search(&edges[0], n_edges=0, feature=-1, zero_bin=1)
    for j in range(columns.shape[0]):
        searches[columns[j]] = Search(&edges[first if n_edges[j] else 0], n_edges[j], j,
                                      zero_bins[j])
        first += n_edges[j]
    cdef int32_t[::1] features = np.empty(n_entries, np.int32)
    cdef uint16_t[::1] offsets = np.empty(n_entries, np.uint16)
    threads = min(threads, count_chunks(64.0 * n_entries, 2 * threads))
    for start in prange(0, n_entries, SEARCHES, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        bisect(table, searches, start, min(SEARCHES, n_entries - start), &features[start],
               &offsets[start])
    binned = csr_array((offsets.base, features.base, table.data.indptr.copy()),
                       (table.n_rows, columns.shape[0]))
    binned.eliminate_zeros()
    binned.data += zero_bins.base[binned.indices]
    return binned


cdef void bisect(FeatureMatrix table, const Search* searches, Py_ssize_t start, Py_ssize_t count,
                 int32_t* features, uint16_t* offsets) noexcept nogil:
    """For some entries: the feature, and the bin less that of zero, which may wrap around."""
    cdef Search[SEARCHES] left  # the edges that are not yet known to be below or above
    cdef double[SEARCHES] values
    cdef Py_ssize_t i, half, below, longest = 0
    for i in range(count):
        left[i] = searches[table.indices[start + i]]
        values[i] = value_at(table.columns[0], start + i)
        longest = max(longest, left[i].n_edges)
    while longest > 1:
        longest -= longest // 2
        for i in range(count):
            half = left[i].n_edges // 2
            left[i].edges += half * (left[i].edges[half] < values[i])
            left[i].n_edges -= half
    for i in range(count):
        below = (left[i].edges - searches[table.indices[start + i]].edges
                 + left[i].n_edges * (left[i].edges[0] < values[i]))
        features[i] = max(left[i].feature, 0)
        offsets[i] = (below + (values[i] == values[i]) - left[i].zero_bin) * (left[i].feature >= 0)
