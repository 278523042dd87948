from libc.stdint cimport int32_t, uint8_t, uint64_t

from pyml.tree._binning.feature_matrix cimport FeatureMatrix
from pyml.tree._model.nodes cimport Nodes

cdef enum:
    SET_WORDS = 8  # a cache line
    SET_ROWS = 64 * SET_WORDS


# Up to SET_ROWS rows of a sparse table. For each column that the trees use,
# `stored` has `n_words` words with a bit for each row that has a value there.
cdef struct SparseRows:
    Py_ssize_t start, count, n_words
    uint64_t* stored


cdef void mark_stored(Nodes trees, FeatureMatrix table, SparseRows rows) noexcept nogil
cdef void find_sparse_leaves(Nodes trees, Py_ssize_t tree, FeatureMatrix table, SparseRows rows,
                             const uint8_t* is_skipped, int32_t* leaves) noexcept nogil
