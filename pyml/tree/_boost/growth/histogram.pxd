from libc.stdint cimport int32_t, int64_t

from pyml.tree._boost.growth.binned cimport MAX_TILE_WIDTH, BinnedTable

cdef enum:
    TILE_STRIDE = 264  # not 256, or the first bins of all features would share a few cache sets
    TILE_CELLS = MAX_TILE_WIDTH * TILE_STRIDE


cdef void begin_tile(BinnedTable table, int64_t* histogram) noexcept nogil
cdef void add_rows(BinnedTable table, Py_ssize_t tile, const int32_t* rows, Py_ssize_t n_rows,
                   const int64_t* cells, int64_t* scratch, int64_t* histogram) noexcept nogil
cdef void finish_tile(BinnedTable table, Py_ssize_t tile, int64_t* scratch,
                      int64_t* histogram) noexcept nogil
cdef void add_zeros(BinnedTable table, Py_ssize_t feature, int64_t total,
                    int64_t* histogram) noexcept nogil
