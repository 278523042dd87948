from pyml._core.simd.dispatch cimport Cuts
from pyml.tree._boost.growth.cells cimport Sum
from pyml.tree._boost.growth.features cimport Entries
from pyml.tree._boost.growth.gain cimport Histogram, Node, Rules, Split


cdef int list_cuts(Histogram histogram, int feature, const Entries* entries, const Node* node,
                   const Rules* rules, Cuts* out) noexcept nogil
cdef Sum left_of(Histogram histogram, const Cuts* cuts, int last_entry) noexcept nogil
cdef void search_free(Histogram histogram, const Cuts* cuts, int n_cuts, const Node* node,
                      const Rules* rules, Split* best) noexcept nogil
cdef void search_run(Histogram histogram, const Cuts* cuts, int direction, const Node* node,
                     const Rules* rules, Split* best) noexcept nogil
cdef void place_threshold(Histogram histogram, const Entries* entries, int n_bins,
                          Node* node) noexcept nogil
