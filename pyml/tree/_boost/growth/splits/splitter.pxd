cimport cython
from libc.stdint cimport uint8_t, uint32_t

from pyml._core.simd.dispatch cimport Cuts
from pyml.tree._boost.growth.binned cimport BinnedTable
from pyml.tree._boost.growth.features cimport FeatureSampler
from pyml.tree._boost.growth.frontier cimport Frontier
from pyml.tree._boost.growth.gain cimport Rules, Split
from pyml.tree._boost.growth.histograms cimport Histograms
from pyml.tree._boost.growth.splits.categories cimport Search
from pyml.tree._boost.growth.splits.noise cimport Noise

cdef enum:
    GROUP_CELLS = 2048  # searched by one task; a pair's share of them fits the first-level cache
    MAX_CUTS = GROUP_CELLS // 4  # a feature has at least eight entries, and at most two runs


@cython.final
cdef class Splitter:
    cdef BinnedTable table
    cdef Frontier frontier
    cdef Histograms histograms
    cdef FeatureSampler features
    cdef Rules rules
    cdef int n_groups, max_groups
    cdef int[::1] group_starts, group_offsets, searched
    cdef uint8_t[:, ::1] allowed
    cdef uint32_t[:, ::1] ranks
    cdef Split* candidates
    cdef Cuts* cuts

    cdef void plant(self) noexcept nogil
    cdef int search(self) except -1 nogil
    cdef void list_new_nodes(self) noexcept nogil
    cdef void complete_group(self, int pair, int group) noexcept nogil
    cdef void confirm_if_noise_parted(self, int left) noexcept nogil
    cdef bint can_split(self, int node) noexcept nogil
    cdef void search_pair(self, int pair, int group, int thread) noexcept nogil
    cdef void search_group(self, int place, int group, int thread) noexcept nogil
    cdef int choose(self, int place) except -1 nogil
    cdef void split_balanced(self, int place) noexcept nogil
    cdef Noise noise_of(self, int node) noexcept nogil
    cdef Search search_of(self, int number, int thread) noexcept nogil
