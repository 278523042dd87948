cimport cython
from libc.stdint cimport int64_t

from pyml._core.simd.dispatch cimport Cuts
from pyml.tree._boost.growth.frontier cimport Frontier
from pyml.tree._boost.growth.histograms cimport Histograms
from pyml.tree._boost.growth.splits.splitter cimport Splitter


# One threshold, as a run of cuts that starts there, and its gain over the whole level.
cdef struct SharedCut:
    Cuts cuts
    float gain


@cython.final
cdef class LevelSplitter:
    cdef Splitter splitter
    cdef Frontier frontier
    cdef Histograms histograms
    cdef int n_open
    cdef int* open_nodes
    cdef const int64_t** sums
    cdef int64_t* totals
    cdef SharedCut* candidates

    cdef void plant(self) noexcept nogil
    cdef void search(self) noexcept nogil
    cdef void search_group(self, int group, int thread) noexcept nogil
    cdef bint try_cut(self, int number, const Cuts* cut) noexcept nogil
