cimport cython
from libc.stdint cimport uint8_t

ctypedef void (*Task)(void* owner, int task, int thread) noexcept nogil

cdef void run_tasks(Task run, void* owner, int n_tasks, int threads) noexcept nogil


@cython.final
cdef class Buffer:
    cdef uint8_t[::1] data
    cdef Py_ssize_t size

    cdef uint8_t* extend(self, Py_ssize_t n_bytes) except NULL nogil
