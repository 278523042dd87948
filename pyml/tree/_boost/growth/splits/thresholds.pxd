from pyml._core.simd.dispatch cimport Cuts
from pyml.tree._boost.growth.cells cimport Sum, minus
from pyml.tree._boost.growth.features cimport Entries
from pyml.tree._boost.growth.gain cimport Histogram, Node, Rules, Split, sum_up_to


cdef int list_cuts(Histogram histogram, int feature, const Entries* entries, const Node* node,
                   const Rules* rules, Cuts* out) noexcept nogil
cdef void search_free(Histogram histogram, const Cuts* cuts, int n_cuts, const Node* node,
                      const Rules* rules, Split* best) noexcept nogil
cdef void search_run(Histogram histogram, const Cuts* cuts, int direction, const Node* node,
                     const Rules* rules, Split* best) noexcept nogil
cdef void place_threshold(Histogram histogram, const Entries* entries, int n_bins,
                          Node* node) noexcept nogil


cdef inline Sum left_of(Histogram histogram, const Cuts* cuts, int last_entry) noexcept nogil:
    cdef Sum left = sum_up_to(histogram, cuts.offset + last_entry)
    return minus(left, sum_up_to(histogram, cuts.offset)) if cuts.missing_right else left
