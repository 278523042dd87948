cimport cython
from libc.stdint cimport int32_t, uint8_t

from pyml.tree._bagging.rank_matrix cimport RankMatrix


# A stored value. `sample` is its row's position in the node that was loaded.
cdef struct Entry:
    int32_t sample, bin


# A feature's entries in the node, and what its last search tells of its next: see `Ceilings`.
cdef struct Column:
    Entry* entries
    int32_t feature, count
    bint is_sorted
    int32_t weight, allowance
    float root_weight
    double root_gain


@cython.final
cdef class NodeColumns:
    cdef RankMatrix table
    cdef list memory
    cdef Column* columns
    cdef Py_ssize_t n_columns
    cdef int32_t* places  # of each feature among the columns, or -1
    cdef uint8_t* has_left  # for each sample
    cdef Entry* entries
    cdef Entry* spare

    cdef void load(self, const int32_t* rows, Py_ssize_t count) noexcept nogil
    cdef void refresh(self, Column* column) noexcept nogil
    cdef void swap(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    cdef void drop(self, Py_ssize_t place) noexcept nogil
