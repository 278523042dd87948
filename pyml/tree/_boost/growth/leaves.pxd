cimport cython
from libc.stdint cimport int32_t, int64_t

from pyml.tree._boost.growth.cells cimport Cells
from pyml.tree._boost.growth.frontier cimport Frontier
from pyml.tree._boost.growth.partition cimport Partition

# What a pass does: weigh the learners; take the followers to their leaves; sum all training rows.
cdef enum:
    WEIGH = 1
    FOLLOW = 2
    SUM = 4


# A node of a finished tree. `child` is its left child, or 0 at a leaf.
cdef struct Record:
    int32_t feature, bin, child, missing_right
    double value, weight, gain


@cython.final
cdef class Leaves:
    cdef Partition partition
    cdef Frontier frontier
    cdef Cells cells
    cdef const int64_t[::1] weights
    cdef double weight_unit
    cdef int64_t[:, :, ::1] sums
    cdef int jobs
    cdef const Record* records
    cdef double* scores

    cdef void gather(self, int jobs) noexcept nogil
    cdef void gather_block(self, int block) noexcept nogil
    cdef void take_sums(self) noexcept nogil
    cdef void direct_gaps(self) noexcept nogil
    cdef void add_values(self, const Record* records, double* scores) noexcept nogil
    cdef void add_to_block(self, int block) noexcept nogil
