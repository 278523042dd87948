"""A sparse matrix times a few dense vectors, eight at a time, so that an entry reads one line."""

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport Interrupt, aligned_zeros, count_chunks, prefetch
from pyml._core.teams cimport team_size

import numpy as np

cdef enum:
    WIDTH = 8
    ROWS = 256
    AHEAD = 32


def sparse_product(matrix, const double[:, :] vectors, int threads):
    """vectors @ matrix.T, for a CSR matrix."""
    cdef const int64_t[::1] starts = np.ascontiguousarray(matrix.indptr, np.int64)
    cdef const int32_t[::1] columns = np.ascontiguousarray(matrix.indices, np.int32)
    cdef double[:, ::1] panel = aligned_zeros((matrix.shape[1], WIDTH))
    cdef double[:, ::1] out = np.empty((vectors.shape[0], matrix.shape[0]))
    cdef Py_ssize_t first = 0, count, j, k
    values = np.ascontiguousarray(matrix.data)
    threads = min(threads, count_chunks(4.0 * len(values), 2 * threads))
    while first < vectors.shape[0]:
        count = min(WIDTH, vectors.shape[0] - first)
        for j in prange(panel.shape[0], nogil=True, num_threads=team_size(threads),
                        schedule="static"):
            for k in range(count):
                panel[j, k] = vectors[first + k, j]
        if values.itemsize == 4:
            multiply[float](starts, columns, values, panel, out[first:first + count], threads)
        else:
            multiply[double](starts, columns, values, panel, out[first:first + count], threads)
        first += count
    return out.base


cdef int multiply(const int64_t[::1] starts, const int32_t[::1] columns, const floating[::1] values,
                  const double[:, ::1] panel, double[:, :] out, int threads) except -1:
    cdef Py_ssize_t start
    cdef Interrupt interrupt = Interrupt()
    for start in prange(0, out.shape[1], ROWS, nogil=True, num_threads=team_size(threads),
                        schedule="dynamic"):
        if not interrupt.requested():
            multiply_rows(starts, columns, values, &panel[0, 0], out, start)
    return interrupt.reraise()


cdef void multiply_rows(const int64_t[::1] starts, const int32_t[::1] columns,
                        const floating[::1] values, const double* panel, double[:, :] out,
                        Py_ssize_t start) noexcept nogil:
    cdef double[WIDTH] sums
    cdef const double* line
    cdef Py_ssize_t row, entry, k, last = columns.shape[0] - 1
    for row in range(start, min(start + ROWS, out.shape[1])):
        for k in range(WIDTH):
            sums[k] = 0
        for entry in range(starts[row], starts[row + 1]):
            prefetch(panel + <Py_ssize_t>columns[min(entry + AHEAD, last)] * WIDTH)
            line = panel + <Py_ssize_t>columns[entry] * WIDTH
            for k in range(WIDTH):
                sums[k] += values[entry] * line[k]
        for k in range(out.shape[0]):
            out[k, row] = sums[k]
