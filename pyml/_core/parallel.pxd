cimport cython


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void*)


@cython.final
cdef class Interrupt:
    cdef double next_poll
    cdef bint stopped
    cdef object error

    cdef bint requested(self) noexcept nogil
    cdef void poll(self) noexcept
    cdef int reraise(self) except -1


cdef Py_ssize_t count_chunks(double work, double limit) noexcept nogil
cdef object aligned_zeros(tuple shape)
cdef void* allocate(list owner, Py_ssize_t n_bytes) except NULL


cdef inline Py_ssize_t chunk_start(Py_ssize_t size, Py_ssize_t chunk,
                                   Py_ssize_t n_chunks) noexcept nogil:
    return size * chunk // n_chunks


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t multiple) noexcept nogil:
    return (size + multiple - 1) // multiple * multiple


cdef inline const double* data_or_null(const double[::1] values) noexcept:
    if values is None:
        return NULL
    return &values[0]
