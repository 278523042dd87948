cimport cython
from libc.stdint cimport int32_t

from pyml._distances.centres cimport Centres

cdef double SMALL_SHARE  # of a cluster's mass: adding or taking that much hardly moves its mean

cdef enum:
    GAP_ROWS = 6  # centres that are measured together, as the tile of `pair_sums` has six rows


@cython.final
cdef class CentreGaps:
    cdef Centres centres
    cdef readonly Py_ssize_t width
    cdef float[:, ::1] rounded
    cdef float[:, :, ::1] bundles, buffers
    cdef int threads

    cdef void refresh(self) noexcept
    cdef const float* measure(self, const int32_t* chosen, Py_ssize_t count,
                              int thread) noexcept nogil
