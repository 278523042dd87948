cimport cython
from libc.stdint cimport uint64_t

from pyml._core.simd.dispatch cimport Draw
from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.cells cimport Cells
from pyml.tree._boost.growth.features cimport FeatureSampler
from pyml.tree._boost.growth.frontier cimport Frontier
from pyml.tree._boost.growth.histograms cimport Histograms
from pyml.tree._boost.growth.leaves cimport Leaves, Record
from pyml.tree._boost.growth.partition cimport Partition
from pyml.tree._boost.growth.splits.splitter cimport Splitter
from pyml.tree._boost.growth.splits.symmetric cimport LevelSplitter

# What the last step has summed.
cdef enum Stage:
    ROOT, NODES, LEAVES


@cython.final
cdef class Grower:
    cdef Record* records
    cdef int n_nodes

    cdef BinnedTable table
    cdef Cells cells
    cdef FeatureSampler features
    cdef Frontier frontier
    cdef Partition partition
    cdef Histograms histograms
    cdef Splitter splitter
    cdef LevelSplitter level_splitter
    cdef Leaves leaf_rows
    cdef Stage stage
    cdef bint is_shard, thins_rows, samples_by_gradient
    cdef double ridge, lasso, gamma, min_child_weight, subsample, effective_rows, symmetric_share
    cdef double gain_unit

    cdef void start(self, const float* gradients, const float* hessians, const double* sums,
                    uint64_t seed) noexcept nogil
    cdef int advance(self) except -1 nogil
    cdef void add_leaf_values(self, double* scores) noexcept nogil

    cdef void quantize(self, Draw draw) noexcept nogil
    cdef Draw row_draw(self, uint64_t seed) noexcept nogil
    cdef int finish_leaves(self) except -1 nogil
    cdef int descend(self) except -1 nogil
    cdef void pair_children(self, int parent) noexcept nogil
    cdef void write_records(self) noexcept nogil
