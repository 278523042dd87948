cimport cython
from libc.stdint cimport int32_t, uint8_t

from pyml._distances.centres cimport Centres, Nearest, Panel
from pyml._distances.points cimport Points
from pyml.cluster._lloyd.gaps cimport GAP_ROWS, CentreGaps


# The few clusters that a thread is working on, and its buffers.
cdef struct Visit:
    Py_ssize_t count
    int32_t[GAP_ROWS] homes
    float[GAP_ROWS] rough_limits  # squared radii that hold about as many centres as wanted
    const float* gaps
    int32_t* listed
    int32_t* chosen
    uint8_t* is_chosen


@cython.final
cdef class Neighbourhoods:
    cdef Points points
    cdef Centres centres
    cdef CentreGaps gaps
    cdef Py_ssize_t rough_size
    cdef list memory
    cdef Visit** visits

    cdef Py_ssize_t usual_size(self, bint exact) noexcept nogil
    cdef void visit(self, Py_ssize_t first, const Py_ssize_t[::1] starts,
                    int thread) noexcept nogil
    cdef void find_nearest(self, Panel* panel, const int32_t* labels, bint exact, int thread,
                           Nearest* found, float* unmeasured) noexcept nogil
    cdef Py_ssize_t list_neighbours(self, Visit* visit, Py_ssize_t home, bint exact,
                                    float* limit) noexcept nogil


cdef bint are_worthwhile(Points points, Py_ssize_t n_centres, Py_ssize_t n_pending) noexcept
