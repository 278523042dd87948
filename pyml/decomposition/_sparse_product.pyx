"""A sparse matrix times a few dense vectors, eight at a time, so that an entry reads one line."""

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport Interrupt, aligned_zeros, chunk_start, count_chunks, prefetch
from pyml._core.teams cimport team_size

import numpy as np
from scipy import sparse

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


def transposed(matrix, int threads):
    """matrix.T as CSR, by a counting sort in which each thread places the entries of some rows."""
    cdef const int64_t[::1] starts = np.ascontiguousarray(matrix.indptr, np.int64)
    cdef const int32_t[::1] columns = np.ascontiguousarray(matrix.indices, np.int32)
    cdef Py_ssize_t chunk, entry, n_rows = matrix.shape[0], n_columns = matrix.shape[1]
    # No more counters than entries.
    cdef int n_chunks = min(threads, count_chunks(8.0 * matrix.nnz, matrix.nnz / (n_columns + 1.0)))
    counts = np.zeros((n_chunks, n_columns), np.int64)
    cdef int64_t[:, ::1] places = counts
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(n_chunks)):
        for entry in range(starts[chunk_start(n_rows, chunk, n_chunks)],
                           starts[chunk_start(n_rows, chunk + 1, n_chunks)]):
            places[chunk, columns[entry]] += 1
    new_starts = np.append(0, np.cumsum(counts.sum(axis=0)))
    places = new_starts[:n_columns] + np.cumsum(counts, axis=0) - counts
    values = np.ascontiguousarray(matrix.data)
    rows, moved = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz, values.dtype)
    if values.itemsize == 4:
        place[float](starts, columns, values, places, rows, moved)
    else:
        place[double](starts, columns, values, places, rows, moved)
    if matrix.nnz < 2**31:  # or SciPy would widen the rows to match
        new_starts = new_starts.astype(np.int32)
    return sparse.csr_array((moved, rows, new_starts), (n_columns, n_rows))


cdef void place(const int64_t[::1] starts, const int32_t[::1] columns, const floating[::1] values,
                int64_t[:, ::1] places, int32_t[::1] rows, floating[::1] moved) noexcept:
    cdef Py_ssize_t chunk, row, entry, at, n_rows = starts.shape[0] - 1, n_chunks = places.shape[0]
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(n_chunks)):
        for row in range(chunk_start(n_rows, chunk, n_chunks),
                         chunk_start(n_rows, chunk + 1, n_chunks)):
            for entry in range(starts[row], starts[row + 1]):
                at = places[chunk, columns[entry]]
                places[chunk, columns[entry]] = at + 1
                rows[at], moved[at] = row, values[entry]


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
