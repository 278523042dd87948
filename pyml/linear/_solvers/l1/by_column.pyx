"""From CSR to CSC by a counting sort, in threads. SciPy's takes one, and longer than most fits."""

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport Interrupt, chunk_start, count_chunks
from pyml._core.teams cimport team_size

import numpy as np

cdef enum:
    VALUES_PER_COUNT = 8  # so that the chunks' counts stay small beside the matrix
    ROWS_PER_POLL = 1024


def by_column(matrix, int threads):
    """The starts, rows and values of a CSR matrix's columns. Rows rise within each column."""
    cdef const int64_t[::1] starts = np.ascontiguousarray(matrix.indptr, np.int64)
    cdef const int32_t[::1] columns = np.ascontiguousarray(matrix.indices, np.int32)
    cdef Py_ssize_t chunk, entry, n_rows = matrix.shape[0], n_columns = matrix.shape[1]
    # The result does not depend on the chunks, so they may follow the threads.
    cdef int n_chunks = min(
        threads, count_chunks(matrix.nnz, matrix.nnz / (VALUES_PER_COUNT * n_columns)))
    counts_array = np.zeros((n_chunks, n_columns), np.int64)
    cdef int64_t[:, ::1] counts = counts_array
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(n_chunks)):
        for entry in range(starts[chunk_start(n_rows, chunk, n_chunks)],
                           starts[chunk_start(n_rows, chunk + 1, n_chunks)]):
            counts[chunk, columns[entry]] += 1
    column_starts = np.append(0, counts_array.sum(axis=0).cumsum())
    places = column_starts[:n_columns] + counts_array.cumsum(axis=0) - counts_array
    values = np.ascontiguousarray(matrix.data)
    rows, moved = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz, values.dtype)
    if values.dtype == np.float32:
        scatter[float](starts, columns, values, places, rows, moved)
    else:
        scatter[double](starts, columns, values, places, rows, moved)
    return column_starts, rows, moved


cdef int scatter(const int64_t[::1] starts, const int32_t[::1] columns, const floating[::1] values,
                 int64_t[:, ::1] places, int32_t[::1] rows, floating[::1] moved) except -1:
    """Each chunk of rows writes to its own `places` in every column."""
    cdef Py_ssize_t chunk, row, entry, place, n_rows = starts.shape[0] - 1
    cdef int n_chunks = places.shape[0]
    cdef Interrupt interrupt = Interrupt()
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(n_chunks)):
        for row in range(chunk_start(n_rows, chunk, n_chunks),
                         chunk_start(n_rows, chunk + 1, n_chunks)):
            if row % ROWS_PER_POLL == 0 and interrupt.requested():
                break
            for entry in range(starts[row], starts[row + 1]):
                place = places[chunk, columns[entry]]
                places[chunk, columns[entry]] = place + 1
                rows[place], moved[place] = row, values[entry]
    return interrupt.reraise()
