cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from pyml._core.simd.dispatch cimport Draw


# The sums of some rows' cells and of their extras.
cdef struct Sum:
    int64_t cell, extra


@cython.final
cdef class Cells:
    cdef int64_t[:, ::1] planes
    cdef int n_planes, threads
    cdef bint counts_rows, is_refined
    cdef Py_ssize_t n_train, n_train_in_all, first_row
    cdef double gradient_scale, hessian_scale, fine_unit, total_hessian
    cdef const float* gradients
    cdef const float* hessians
    cdef const float[::1] weights
    cdef float[::1] boosted_weights
    cdef uint8_t[::1] is_left_out
    cdef Draw draw

    cdef void quantize(self, const float* gradients, const float* hessians, const double* sums,
                       Draw draw) noexcept nogil
    cdef void quantize_from(self, Py_ssize_t start) noexcept nogil
    cdef int64_t blurred_hessian(self) noexcept nogil
    cdef void refine(self) noexcept nogil


cdef inline int64_t high_half(int64_t cell) noexcept nogil:
    return cell >> 32


cdef inline int64_t low_half(int64_t cell) noexcept nogil:
    return <uint32_t>cell


cdef inline Sum plus(Sum a, Sum b) noexcept nogil:
    return Sum(cell=a.cell + b.cell, extra=a.extra + b.extra)


cdef inline Sum minus(Sum a, Sum b) noexcept nogil:
    return Sum(cell=a.cell - b.cell, extra=a.extra - b.extra)
