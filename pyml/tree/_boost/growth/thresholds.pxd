from libc.stdint cimport int32_t

from pyml._core.simd.dispatch cimport Cuts
from pyml.tree._boost.growth.gain cimport Histogram, Node, Rules, Split


cdef int list_cuts(Histogram histogram, int32_t feature, int32_t offset, int32_t n_bins,
                   const Node* node, const Rules* rules, Cuts* out) noexcept nogil
cdef void search_plain(Histogram histogram, const Cuts* cuts, int n_cuts, const Node* node,
                       const Rules* rules, Split* best) noexcept nogil
cdef void search_constrained(Histogram histogram, const Cuts* cuts, int direction, const Node* node,
                             const Rules* rules, Split* best) noexcept nogil
cdef void place_threshold(Histogram histogram, int offset, int n_bins, Node* node) noexcept nogil
