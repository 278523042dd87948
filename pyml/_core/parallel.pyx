"""Parts of every parallel loop: chunks that follow the data's shape, buffers, and Ctrl-C."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange

from pyml._core.teams cimport LONG_REGION, now, team_size

import numpy as np


cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define PYML_OPENMP _OPENMP
    #else
    #define PYML_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_get_thread_num() 0
    #endif
    """
    int PYML_OPENMP
    int omp_get_max_threads()
    int omp_get_thread_num()


cdef double POLL_SECONDS = 0.05
cdef double MIN_CHUNK_WORK = 1 << 16
cdef Py_ssize_t MAX_CHUNKS = 64


def openmp_version():
    """The OpenMP release of the build as yyyymm, or 0 for a serial build."""
    return PYML_OPENMP


def openmp_thread_limit():
    """The limit set by OMP_NUM_THREADS or threadpoolctl."""
    return omp_get_max_threads()


def has_bounds_checks():
    """Whether the build checks memoryview indices."""
    cdef unsigned char[::1] first_byte = np.zeros(2, np.uint8)[:1]
    try:
        first_byte[1] = 0
    except IndexError:
        return True
    return False


def map_in_threads(function, items, int threads):
    """For Python tasks that spend their time without the GIL. The first error ends the rest.

    They run on OpenMP's threads, since a second pool would compete with those as they spin. A
    team that was cut for a busy machine takes one task each at a time, until the job proves long.
    """
    cdef list results = [None] * len(items), errors = []
    cdef Py_ssize_t index, stop, first = 0, count = len(items)
    threads = max(1, min(threads, count))
    cdef int team = team_size(threads)
    cdef double started = now()
    while first < count and not errors:
        stop = count if team == threads else min(first + team, count)
        for index in prange(first, stop, nogil=True, num_threads=team, schedule="dynamic"):
            with gil:
                run_task(function, items, index, results, errors)
        first = stop
        if now() > started + LONG_REGION:
            team = threads
    if errors:
        raise errors[0]
    return results


def on_each_thread(function, int threads):
    """Call a function with its number in each thread of the team that runs this thread's loops."""
    cdef list numbers = list(range(threads)), results = [None] * threads, errors = []
    cdef Py_ssize_t index
    for index in prange(threads, nogil=True, num_threads=threads, schedule="static", chunksize=1):
        with gil:
            run_task(function, numbers, index, results, errors)
    if errors:
        raise errors[0]


cdef void run_task(function, items, Py_ssize_t index, list results, list errors) noexcept:
    try:
        if not errors:
            results[index] = function(items[index])
    except BaseException as error:
        errors.append(error)


cdef Py_ssize_t count_chunks(double work, double limit) noexcept nogil:
    """A power of two, at most `limit`, for `work` in cycles.

    The thread count plays no part, so sums merged chunk by chunk never depend on it.
    """
    cdef Py_ssize_t count = 1
    while count < MAX_CHUNKS and 2 * count <= min(work / MIN_CHUNK_WORK, limit):
        count *= 2
    return count


cdef object aligned_zeros(tuple shape):
    """A float64 array that starts on a cache line, so no vector load straddles two."""
    cdef Py_ssize_t size = 1
    for length in shape:
        size *= length
    spare = np.zeros(size + 8)
    cdef double[::1] view = spare
    cdef Py_ssize_t skip = (-<size_t>&view[0] % 64) // 8
    return spare[skip:skip + size].reshape(shape)


cdef void* allocate(list owner, Py_ssize_t n_bytes) except NULL:
    """Zeroed memory that lives as long as the list does, with two cache lines to spare."""
    words = np.zeros(n_bytes + 192, np.uint8)
    cdef Py_buffer view
    PyObject_GetBuffer(words, &view, PyBUF_SIMPLE)
    cdef char* start = <char*>view.buf
    PyBuffer_Release(&view)
    owner.append(words)
    return start + -<size_t>start % 64


@cython.final
cdef class Interrupt:
    """Carries an exception from a signal handler out of a loop that runs without the GIL.

    Every thread asks `requested()` between blocks of work, and the caller ends with `reraise()`.
    """

    def __cinit__(self):
        self.next_poll = now() + POLL_SECONDS

    cdef bint requested(self) noexcept nogil:
        if not self.stopped and omp_get_thread_num() == 0 and now() > self.next_poll:
            with gil:
                self.poll()
        return self.stopped

    cdef void poll(self) noexcept:
        self.next_poll = now() + POLL_SECONDS
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.error = error
            self.stopped = True

    cdef int reraise(self) except -1:
        if self.stopped:
            raise self.error
        return 0
