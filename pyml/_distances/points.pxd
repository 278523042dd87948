cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.final
cdef class Points:
    cdef readonly object matrix, rows
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly bint is_sparse, is_wide, normalized
    cdef bint is_float32, has_rows, is_contiguous
    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] indices
    cdef const double[::1] values, factors
    cdef const Py_ssize_t[::1] row_view

    cdef Py_ssize_t source(self, Py_ssize_t row) noexcept nogil
    cdef double factor(self, Py_ssize_t source) noexcept nogil
    cdef void load(self, Py_ssize_t row, double* out) noexcept nogil
    cdef const void* values_of(self, Py_ssize_t row, double* scratch) noexcept nogil
    cdef double add_to(self, Py_ssize_t row, double weight, const double* origin, double* total,
                       double* scratch) noexcept nogil
    cdef double product(self, Py_ssize_t row, const double* origin, const double* direction,
                        double* scratch) noexcept nogil
    cdef double squared_distance(self, Py_ssize_t row, const double* centre, double centre_norm,
                                 double* scratch) noexcept nogil
