cimport cython
from libc.stdint cimport int32_t

from pyml._core.simd.dispatch cimport Channel


cdef struct Level:
    double mean
    int32_t bin


# The levels that a node has, by rising mean. `missing_rank` is -1 if none of them is bin 0.
cdef struct Ranking:
    Level* levels
    int32_t count, missing_rank


@cython.final
cdef class LevelRanker:
    cdef list memory
    cdef double* weights
    cdef double* sums
    cdef int32_t* ranks
    cdef Ranking latest, best

    cdef void rank(self, int32_t* values, Py_ssize_t count, const int32_t* weights,
                   const Channel* channel) noexcept nogil
    cdef void keep_latest(self) noexcept nogil
