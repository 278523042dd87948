cimport cython
from libc.stdint cimport uint8_t, uint16_t

from pyml.tree._binning.feature_matrix cimport FeatureMatrix, Selection

cdef enum:
    BIN_ROWS = 128

ctypedef fused bin_t:
    uint8_t
    uint16_t


@cython.final
cdef class BinMapper:
    cdef const Py_ssize_t[::1] columns, read_columns, slots, starts, first_levels, counts
    cdef const double[::1] edges
    cdef const float[::1] guides
    cdef Py_ssize_t n_features, scratch_size

    cdef void find_bins(self, Py_ssize_t feature, const double* values, Py_ssize_t n_values,
                        uint16_t* bins) noexcept nogil
    cdef Selection selection(self) noexcept nogil
    cdef void bin_block(self, FeatureMatrix table, const Py_ssize_t* rows, Py_ssize_t start,
                        Py_ssize_t n_rows, Py_ssize_t first_feature, Py_ssize_t stop_feature,
                        double* scratch, bin_t* out, Py_ssize_t stride) noexcept nogil
