cimport cython
from libc.stdint cimport uint8_t

from pyml.tree._boost.growth.grower cimport Grower
from pyml.tree._boost.growth.workspace cimport Buffer


@cython.final
cdef class GrownTrees:
    cdef Buffer records, level_sets, ends

    cdef int append(self, Grower grower) except -1 nogil
    cdef int add_level_set(self, const uint8_t* sides, int n_bins, int first_level) except -1 nogil
