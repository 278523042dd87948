cimport cython
from libc.stdint cimport int64_t

from pyml._core.simd.dispatch cimport Moments
from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.cells cimport Cells, Sum
from pyml.tree._boost.growth.features cimport FeatureSampler
from pyml.tree._boost.growth.gain cimport Histogram
from pyml.tree._boost.growth.partition cimport Partition
from pyml.tree._boost.growth.tiles cimport Rows


@cython.final
cdef class Histograms:
    cdef BinnedTable table
    cdef Partition partition
    cdef Cells cells
    cdef FeatureSampler features
    cdef int threads, n_partials, n_unmerged, n_free, n_pairs
    cdef bint is_shard, needs_moments, keeps_moments
    cdef int64_t[:, :, ::1] slots
    cdef int64_t[:, :, :, ::1] partials
    cdef int64_t[:, ::1] scratch
    cdef int[::1] slot_of, free_slots, built, derived

    cdef int make_room(self, int n_planes) except -1
    cdef void plant(self, bint weighs_evidence) noexcept nogil
    cdef void add_pair(self, int parent, int built, int derived) noexcept nogil
    cdef void release(self, int node) noexcept nogil
    cdef Histogram of(self, int node) noexcept nogil
    cdef Sum root_total(self) noexcept nogil
    cdef Moments moments(self, int node) noexcept nogil
    cdef Rows rows_of(self, int node, int part, int n_parts) noexcept nogil
    cdef void fill(self) noexcept nogil
    cdef int refill_root(self) except -1 nogil
    cdef void fill_part(self, int partial, int tile, int thread) noexcept nogil
    cdef void complete(self, int pair, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    cdef void complete_moments(self, int pair) noexcept nogil
