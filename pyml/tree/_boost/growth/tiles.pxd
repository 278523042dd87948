from libc.stdint cimport int64_t

from pyml.tree._boost.growth.binned cimport MAX_TILE_WIDTH
from pyml.tree._boost.growth.features cimport FeatureSampler
from pyml.tree._boost.growth.partition cimport RowList

cdef enum:
    TILE_STRIDE = 264  # not 256, or the first bins of all features would share a few cache sets
    TILE_CELLS = MAX_TILE_WIDTH * TILE_STRIDE


# A node's rows: one list in each of some blocks, `stride` lists apart.
cdef struct Rows:
    const RowList* lists
    Py_ssize_t n_lists, stride


cdef void fill_tile(FeatureSampler features, int tile, Rows rows, const int64_t* cells,
                    int64_t* scratch, int64_t* histogram) noexcept nogil
