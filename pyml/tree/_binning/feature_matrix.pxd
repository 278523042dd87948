from libc.stdint cimport int32_t, int64_t


cdef struct Column:
    const char* data
    Py_ssize_t stride
    bint is_float32


# Which columns to read. For sparse data, slots[column] is its position among them, or -1.
cdef struct Selection:
    const Py_ssize_t* columns
    Py_ssize_t count
    const Py_ssize_t* slots


cdef class FeatureMatrix:
    cdef readonly object data
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly bint is_sparse, is_array, is_float32
    cdef Column* columns
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] indices
    cdef const Py_ssize_t[::1] replaced
    cdef const double[:, ::1] replacements

    cdef void read(self, Selection selection, const Py_ssize_t* rows, Py_ssize_t start,
                   Py_ssize_t n_rows, double* out, Py_ssize_t stride) noexcept nogil
    cdef void read_sparse(self, Selection selection, const Py_ssize_t* rows, Py_ssize_t start,
                          Py_ssize_t n_rows, double* out, Py_ssize_t stride) noexcept nogil


cdef inline double value_at(Column column, Py_ssize_t row) noexcept nogil:
    cdef const char* cell = column.data + row * column.stride
    return (<const float*>cell)[0] if column.is_float32 else (<const double*>cell)[0]
