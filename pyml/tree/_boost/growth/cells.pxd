cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from pyml._core.simd.dispatch cimport Draw

# The planes of numbers that are summed over rows. Only the first `n_planes` are in use.
cdef enum:
    CELLS, COUNTS, REMAINDERS, ALL_PLANES


cdef struct Sum:
    int64_t cell, count, remainder


@cython.final
cdef class Cells:
    cdef int64_t[:, ::1] planes
    cdef int n_planes, threads
    cdef bint counts_rows
    cdef Py_ssize_t n_train, n_train_in_all, first_row
    cdef double gradient_scale, hessian_scale, fine_unit, evenness
    cdef double[3] sums
    cdef const float* gradients
    cdef const float* hessians
    cdef const float[::1] weights
    cdef Draw draw
    cdef float[::1] boosted_weights
    cdef uint8_t[::1] is_left_out
    cdef int64_t[::1] n_faint
    cdef int64_t[2] losses

    cdef void take(self, const float* gradients, const float* hessians,
                   const double* sums) noexcept nogil
    cdef void quantize(self, Draw draw) noexcept nogil
    cdef void quantize_chunk(self, Py_ssize_t chunk) noexcept nogil
    cdef const float* weights_from(self, Py_ssize_t row, bint is_boosted) noexcept nogil
    cdef void measure_losses(self) noexcept nogil
    cdef bint is_too_coarse(self) noexcept nogil
    cdef int refine(self) except -1 nogil
    cdef int make_room(self, int n_planes) except -1

    cdef inline bint is_sample(self) noexcept nogil:
        return self.draw.least_chance < 1

    cdef inline bint mutes_rows(self) noexcept nogil:
        """Rows that are left out must still be counted, so they stay, with no weight."""
        return self.counts_rows and self.is_sample()


cdef inline int64_t high_half(int64_t cell) noexcept nogil:
    return (cell - <int32_t>cell) >> 32


cdef inline int64_t low_half(int64_t cell) noexcept nogil:
    return <int32_t>cell


cdef inline Sum plus(Sum a, Sum b) noexcept nogil:
    return Sum(a.cell + b.cell, a.count + b.count, a.remainder + b.remainder)


cdef inline Sum minus(Sum a, Sum b) noexcept nogil:
    return Sum(a.cell - b.cell, a.count - b.count, a.remainder - b.remainder)
