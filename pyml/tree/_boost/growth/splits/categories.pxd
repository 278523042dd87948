from libc.stdint cimport uint8_t, uint32_t

from pyml.tree._boost.growth.gain cimport Histogram, Node, Rules, Split
from pyml.tree._boost.growth.splits.noise cimport Noise


# One categorical feature of a node. `ranks` has room for twice its bins.
cdef struct Levels:
    Histogram histogram
    int feature, offset, n_bins
    uint32_t* ranks


cdef void search_levels(Levels levels, const Node* node, Noise noise, bint may_be_tentative,
                        const Rules* rules, Split* best) noexcept nogil
cdef void list_sides(Levels levels, Node* node, const Rules* rules, uint8_t* sides) noexcept nogil
