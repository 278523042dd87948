cimport cython

from pyml._loss.base cimport Loss


@cython.final
cdef class Derivatives:
    cdef readonly object rows
    cdef Loss loss
    cdef const double[:, ::1] scores, targets
    cdef const double[::1] weights, gradient_factors, hessian_factors, spreads, tilts
    cdef const float[::1] rounded_weights
    cdef float[:, ::1] gradients, hessians
    cdef double[:, ::1] scratch
    cdef double[:, :, ::1] chunk_sums
    cdef Py_ssize_t first, n_rows
    cdef double least_loss, floor, least_share
    cdef bint is_trained_on, is_given
    cdef int threads

    cdef void update(self, double[:, ::1] sums) noexcept nogil
    cdef int call_loss(self, double[:, ::1] sums) except -1
    cdef void update_chunk(self, Py_ssize_t chunk, double* scratch) noexcept nogil
    cdef double evaluate(self, Py_ssize_t start, Py_ssize_t n_rows, double* scratch) noexcept nogil
    cdef void tilt(self, Py_ssize_t k, Py_ssize_t start, Py_ssize_t n_rows,
                   double* gradients) noexcept nogil
