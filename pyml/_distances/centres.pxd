cimport cython
from libc.stdint cimport int32_t

from pyml._core.simd.dispatch cimport PANEL_ROWS, Upcoming
from pyml._distances.points cimport Points


# Up to PANEL_ROWS points on their way through the distance tile, with one thread's buffers.
cdef struct Panel:
    Py_ssize_t count
    bint is_by_row  # how `values` are laid out: row by row, or column by column
    Py_ssize_t[PANEL_ROWS] rows
    float[PANEL_ROWS] norms
    Upcoming upcoming
    float* values
    float* distances
    double* scratch


# The nearest centre of each, a bound above its distance, and a bound below that of any other.
# The bounds are multiplied by the centres' scale.
cdef struct Nearest:
    int32_t[PANEL_ROWS] centre
    float[PANEL_ROWS] upper, lower


@cython.final
cdef class Centres:
    cdef readonly object array
    cdef readonly double scale
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t n_columns, stride
    cdef bint is_wide
    cdef double slack
    cdef double[:, ::1] exact, by_column
    cdef double[::1] shift, exact_norms
    cdef float[:, ::1] rounded
    cdef float[::1] norms
    cdef const int32_t[::1] numbers

    cdef void choose_frame(self) noexcept
    cdef void refresh(self) noexcept
    cdef void refresh_one(self, Py_ssize_t centre) noexcept nogil
    cdef Panel* new_panels(self, list owner, int count) except NULL
    cdef void pack(self, Points points, Panel* panel, Py_ssize_t n_measured) noexcept nogil
    cdef void pack_sparse(self, Points points, Panel* panel) noexcept nogil
    cdef void measure_chosen(self, Panel* panel, const int32_t* chosen,
                             Py_ssize_t count) noexcept nogil
    cdef void measure(self, Points points, Panel* panel, Py_ssize_t first,
                      Py_ssize_t count) noexcept nogil
    cdef double expand_wide(self, Points points, Py_ssize_t row, Py_ssize_t first, Py_ssize_t count,
                            double* out) noexcept nogil
    cdef void distances_to_all(self, Points points, Py_ssize_t row, double* scratch,
                               double* out) noexcept nogil
    cdef void find_nearest(self, Points points, Panel* panel, Nearest* found) noexcept nogil
    cdef void decide(self, Points points, Panel* panel, const int32_t* chosen, Py_ssize_t count,
                     Nearest* found) noexcept nogil
    cdef double distance(self, Points points, Py_ssize_t row, double* scratch,
                         Py_ssize_t centre) noexcept nogil


cdef bint packs_by_row(Points points, Py_ssize_t n_measured) noexcept nogil
cdef void announce(Points points, Panel* panel, const Py_ssize_t* rows, Py_ssize_t start,
                   Py_ssize_t stop) noexcept nogil
cdef int threads_for(Points points, Py_ssize_t n_centres, int threads) noexcept
