cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

cdef enum:
    MAX_TILE_WIDTH = 32


@cython.final
cdef class BinnedTable:
    cdef readonly object bins
    cdef readonly Py_ssize_t n_rows, n_features, n_cells, n_tiles
    cdef readonly bint is_sparse  # for histograms; it may have `by_feature` all the same
    cdef readonly const Py_ssize_t[::1] counts, offsets
    cdef const uint8_t[::1] is_categorical
    cdef const Py_ssize_t[::1] first_levels

    cdef const uint8_t[:, ::1] by_feature
    cdef const uint8_t[::1] tiles
    cdef const Py_ssize_t[::1] tile_starts, pack_starts, members, lowest_bins, radices, place_values
    cdef const uint16_t[:, ::1] wide
    cdef const Py_ssize_t[::1] wide_places

    cdef const int64_t[::1] row_starts
    cdef const int32_t[::1] row_cells
    cdef const Py_ssize_t[::1] zero_bins

    cdef Py_ssize_t sparse_bin(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil

    cdef inline bint is_wide(self, Py_ssize_t feature) noexcept nogil:
        return self.counts[feature] > 256

    cdef inline const uint16_t* wide_bins(self, Py_ssize_t feature) noexcept nogil:
        return &self.wide[self.wide_places[feature], 0]
