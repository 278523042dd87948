from libc.stdint cimport int32_t


cdef int sort_by_label(const int32_t* labels, const Py_ssize_t* rows, Py_ssize_t count,
                       Py_ssize_t[::1] starts, Py_ssize_t* out, int threads) except -1
