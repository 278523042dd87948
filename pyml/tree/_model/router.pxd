cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from pyml.tree._binning.bin_mapper cimport BinMapper
from pyml.tree._binning.feature_matrix cimport FeatureMatrix


@cython.final
cdef class Router:
    cdef BinMapper mapper
    cdef const uint32_t[:, ::1] splits
    cdef const Py_ssize_t[::1] split_starts, leaf_starts, outputs, by_output
    cdef const Py_ssize_t[:, ::1] wide_columns
    cdef const uint8_t[::1] sets, level_bits
    cdef const double[:, ::1] leaf_values
    cdef Py_ssize_t n_outputs, scratch_size
    cdef readonly Py_ssize_t n_bytes  # that a row is turned into
    cdef readonly bint has_crowns

    cdef void add_trees(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                        Py_ssize_t n_trees, double* scores, double* scratch) noexcept nogil
    cdef void bin_rows(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                       double* scratch, uint8_t* bins) noexcept nogil
    cdef void leave_crown(self, Py_ssize_t tree, const uint8_t* bins, Py_ssize_t n_rows,
                          int32_t* nodes) noexcept nogil
    cdef void look_up_levels(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                             uint8_t* out) noexcept nogil
    cdef const double* route_tree(self, Py_ssize_t tree, const uint8_t* bins,
                                  uint8_t* leaves) noexcept nogil
    cdef void add_vector_leaves(self, const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_trees,
                                double* scores, double* sums) noexcept nogil
    cdef void add_scalar_leaves(self, const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_trees,
                                double* scores) noexcept nogil
