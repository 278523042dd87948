cimport cython
from libc.stdint cimport int32_t, int64_t

from pyml.tree._bagging.impurity cimport Impurity
from pyml.tree._bagging.sparse.node_columns cimport Column, Entry


# One side of a split: a column's entries from `first` to `stop`, which are its highest or its
# lowest numbers, and maybe its gaps. The zeros are on the other side. A negative gain is no split.
cdef struct Branch:
    double gain
    int32_t first, stop, n_gaps
    bint is_upper, takes_gaps


@cython.final
cdef class Scanner:
    cdef Impurity impurity
    cdef list memory
    cdef int32_t* channel_of  # each sample's class

    # The rows that are still in the node. The impurity's weight and totals are theirs as well.
    cdef Py_ssize_t count, n_classes
    cdef double squares, first_spread, total_squares

    # The rows of the branch at hand.
    cdef int64_t* sums
    cdef int64_t weight, sum_squares, products
    cdef double logs

    cdef void open_node(self) noexcept nogil
    cdef void remove(self, Py_ssize_t sample) noexcept nogil
    cdef double spread(self) noexcept nogil
    cdef bint is_spent(self) noexcept nogil
    cdef Branch best_branch(self, const Column* column, int32_t zero_bin) noexcept nogil
    cdef void scan(self, const Column* column, int32_t zero_bin, Branch branch,
                   Branch* best) noexcept nogil
    cdef void add(self, Py_ssize_t sample) noexcept nogil
    cdef double gain(self) noexcept nogil
    cdef void clear(self, const Entry* entries, Py_ssize_t count) noexcept nogil
