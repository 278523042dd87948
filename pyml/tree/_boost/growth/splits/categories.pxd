from libc.stdint cimport uint8_t, uint32_t

from pyml.tree._boost.growth.features cimport Entries
from pyml.tree._boost.growth.gain cimport Histogram, Node, Rules, Split
from pyml.tree._boost.growth.splits.noise cimport Noise


# What all categories of a node share. `ranks` has room for twice the bins of any.
cdef struct Search:
    Histogram histogram
    const Node* node
    const Rules* rules
    double mean, score
    Noise noise
    bint may_be_tentative
    uint32_t* ranks


cdef void search_levels(const Search* search, int feature, const Entries* entries,
                        Split* best) noexcept nogil
cdef void list_sides(const Search* search, const Entries* entries, Split* split,
                     uint8_t* sides) noexcept nogil
