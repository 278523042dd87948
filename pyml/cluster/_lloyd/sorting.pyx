"""A stable counting sort of rows by their cluster."""

from cython.parallel cimport prange

from pyml._core.parallel cimport chunk_start, count_chunks
from pyml._core.teams cimport team_size

import numpy as np


cdef int sort_by_label(const int32_t* labels, const Py_ssize_t* rows, Py_ssize_t count,
                       Py_ssize_t[::1] starts, Py_ssize_t* out, int threads) except -1:
    """Sort the listed rows, or else the first ones. Label k gets out[starts[k]:starts[k + 1]]."""
    cdef Py_ssize_t i, row, label, part, total = 0, n_labels = starts.shape[0] - 1
    cdef int n_parts = min(threads, count_chunks(4.0 * count, 2 * threads))
    cdef Py_ssize_t[:, ::1] places = np.zeros((n_parts, n_labels + 16), np.intp)
    for part in prange(n_parts, nogil=True, num_threads=team_size(n_parts), schedule="static"):
        for i in range(chunk_start(count, part, n_parts), chunk_start(count, part + 1, n_parts)):
            places[part, labels[i if rows == NULL else rows[i]]] += 1
    for label in range(n_labels):
        starts[label] = total
        for part in range(n_parts):
            places[part, label], total = total, total + places[part, label]
    starts[n_labels] = total
    for part in prange(n_parts, nogil=True, num_threads=team_size(n_parts), schedule="static"):
        for i in range(chunk_start(count, part, n_parts), chunk_start(count, part + 1, n_parts)):
            row = i if rows == NULL else rows[i]
            out[places[part, labels[row]]] = row
            places[part, labels[row]] += 1
    return 0
