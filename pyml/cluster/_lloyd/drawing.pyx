"""Draws each row by itself, with a chance that grows with its weight and its cost."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, uint64_t

from pyml._core.parallel cimport chunk_start, count_chunks, data_or_null
from pyml._core.random cimport random_bits
from pyml._core.teams cimport team_size

import numpy as np

cdef Py_ssize_t MAX_TALLIES = 1 << 20  # groups times chunks


def draw_rows(const int32_t[::1] labels, Py_ssize_t n_groups, const double[::1] weights,
              const double[::1] squares, double per_row, double per_weight, double per_cost,
              uint64_t seed, int threads):
    """Draw with the chance per_row + weight * (per_weight + per_cost * square), or 1 if less.

    Returns the rows drawn and that sum for each. Then, of each group's rows that were not certain
    to be drawn, their mass and the last one, or -1.
    """
    cdef Py_ssize_t chunk, row, count, n_rows = labels.shape[0]
    cdef Py_ssize_t n_chunks = count_chunks(n_rows, MAX_TALLIES // n_groups)
    cdef Py_ssize_t[::1] rows = np.empty(n_rows, np.intp), stops = np.empty(n_chunks, np.intp)
    cdef double[::1] importances = np.empty(n_rows)
    cdef double[:, ::1] masses = np.zeros((n_chunks, n_groups + 16))
    cdef Py_ssize_t[:, ::1] last_rows = np.full((n_chunks, n_groups + 16), -1, np.intp)
    cdef const double* weight_of = data_or_null(weights)
    cdef const double* square_of = data_or_null(squares)
    cdef double weight, importance
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(min(threads, n_chunks)),
                        schedule="static"):
        count = chunk_start(n_rows, chunk, n_chunks)
        for row in range(count, chunk_start(n_rows, chunk + 1, n_chunks)):
            weight = weight_of[row] if weight_of else 1
            importance = per_row + weight * (
                per_weight + (per_cost * square_of[row] if square_of else 0))
            rows[count], importances[count] = row, importance
            count = count + (<Py_ssize_t>(random_bits(seed, row) >> 11) < importance * 2.0 ** 53)
            if importance < 1:
                masses[chunk, labels[row]] += weight
                last_rows[chunk, labels[row]] = row
        stops[chunk] = count
    runs = [slice(chunk_start(n_rows, chunk, n_chunks), stops[chunk]) for chunk in range(n_chunks)]
    return (np.concatenate([rows.base[run] for run in runs]),
            np.concatenate([importances.base[run] for run in runs]),
            masses.base[:, :n_groups].sum(axis=0), last_rows.base[:, :n_groups].max(axis=0))
