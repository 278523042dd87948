"""Finds the sparse matrix in a dense one whose columns mostly hold one value each.

One-hot columns and word counts are like that, and stay so when they are scaled and centred.
"""

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport count_chunks
from pyml._core.teams cimport team_size

import numpy as np
from scipy.sparse import csr_array

SAMPLED_ROWS = 100  # they tell a share of a tenth to within a few points in each column
cdef enum:
    BAND = 256  # rows that are read together, so that a column-major matrix gives whole lines


def differing_shares(matrix, usual):
    """For each column, about how many of its values differ from the usual one, as a share."""
    sample = matrix[:: len(matrix) // SAMPLED_ROWS + 1]
    return np.count_nonzero(sample != usual, axis=0) / len(sample)


def sparse_difference(matrix, const double[::1] usual, int threads):
    """matrix - usual, as a canonical CSR array of float64."""
    starts = np.zeros(len(matrix) + 1, np.int64)
    threads = min(threads, count_chunks(matrix.size, 2 * threads))
    list_differences(matrix, usual, starts[1:], None, None, threads)
    np.cumsum(starts, out=starts)
    columns, values = np.empty(starts[len(matrix)], np.int32), np.empty(starts[len(matrix)])
    if len(values):
        list_differences(matrix, usual, starts.copy(), columns, values, threads)
    return csr_array((values, columns, starts), matrix.shape)


cdef struct Entries:
    int64_t* ends  # of each row's entries so far
    int32_t* columns  # NULL if they are only counted
    double* values


def list_differences(const floating[:, :] matrix, const double[::1] usual, int64_t[::1] ends,
                     int32_t[::1] columns, double[::1] values, int threads):
    cdef Entries entries = Entries(&ends[0], NULL, NULL)
    cdef Py_ssize_t first
    if columns is not None:
        entries.columns, entries.values = &columns[0], &values[0]
    for first in prange(0, matrix.shape[0], BAND, nogil=True, num_threads=team_size(threads),
                        schedule="dynamic"):
        list_band(matrix, &usual[0], first, min(first + BAND, matrix.shape[0]), entries)


cdef void list_band(const floating[:, :] matrix, const double* usual, Py_ssize_t first,
                    Py_ssize_t stop, Entries entries) noexcept nogil:
    cdef Py_ssize_t i, j
    if matrix.strides[1] == sizeof(floating):
        for i in range(first, stop):
            for j in range(matrix.shape[1]):
                note(matrix[i, j] - usual[j], i, j, entries)
    else:
        for j in range(matrix.shape[1]):
            for i in range(first, stop):
                note(matrix[i, j] - usual[j], i, j, entries)


cdef inline void note(double difference, Py_ssize_t row, Py_ssize_t column,
                      Entries entries) noexcept nogil:
    if difference != 0:
        if entries.columns:
            entries.columns[entries.ends[row]] = column
            entries.values[entries.ends[row]] = difference
        entries.ends[row] += 1
