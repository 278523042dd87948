cimport cython
from libc.stdint cimport int32_t, uint64_t

from pyml._core.simd.dispatch cimport Samples
from pyml.tree._bagging.impurity cimport Impurity
from pyml.tree._bagging.rank_matrix cimport RankMatrix

cdef enum:
    FEWEST_PREVIEWED = 4096  # rows; in a smaller node a preview saves less than it costs


@cython.final
cdef class Preview:
    cdef RankMatrix table
    cdef Impurity node, sample
    cdef list memory
    cdef Samples drawn
    cdef int32_t* values
    cdef int32_t* limits  # for each channel, the amount above which a row is heavy
    cdef Py_ssize_t count
    cdef double margin

    cdef bint open(self, uint64_t seed) noexcept nogil
    cdef void draw(self, Py_ssize_t size, uint64_t seed) noexcept nogil
    cdef void add_heavy_rows(self, Py_ssize_t c, Py_ssize_t first) noexcept nogil
    cdef bint is_heavy(self, Py_ssize_t i, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void add(self, Py_ssize_t i, Py_ssize_t n_represented) noexcept nogil
    cdef double ceiling(self, int32_t feature) noexcept nogil
