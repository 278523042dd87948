"""Picks the least entries of each row of a matrix of distances."""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport Shortlist, finish, new_shortlists, offer, restart

import numpy as np


def least_stored(Points matrix, const int32_t[::1] excluded, Py_ssize_t k, double unit,
                 int threads):
    """The columns and values of each row's k least. Short rows repeat their first, at infinity."""
    cdef int32_t[:, ::1] found = np.zeros((matrix.n_rows, k), np.int32)
    cdef float[:, ::1] distances = np.full((matrix.n_rows, k), np.inf, np.float32)
    threads = min(threads, matrix.n_rows // 64 + 1)
    cdef double[:, ::1] scratch = np.empty((threads, matrix.n_columns + 16))
    cdef list memory = []
    cdef Shortlist* shortlists = new_shortlists(memory, threads, k)
    cdef Shortlist shortlist
    cdef Py_ssize_t row, rank
    cdef Interrupt interrupt = Interrupt()
    for row in prange(matrix.n_rows if k else 0, nogil=True, num_threads=team_size(threads),
                      schedule="static"):
        if interrupt.requested():
            continue
        shortlist = shortlists[threadid()]
        restart(&shortlist, excluded[row])
        offer_row(&shortlist, matrix, row, 1 / unit, &scratch[threadid(), 0])
        finish(&shortlist, False, &found[row, 0], &distances[row, 0])
        for rank in range(shortlist.count, k):
            found[row, rank] = found[row, 0]
    interrupt.reraise()
    return found.base, distances.base


cdef void offer_row(Shortlist* shortlist, Points matrix, Py_ssize_t row, double scale,
                    double* scratch) noexcept nogil:
    cdef Py_ssize_t j
    if matrix.is_sparse:
        for j in range(matrix.starts[row], matrix.starts[row + 1]):
            offer_distance(shortlist, scale * matrix.values[j], matrix.indices[j])
    else:
        matrix.load(row, scratch)
        for j in range(matrix.n_columns):
            offer_distance(shortlist, scale * scratch[j], j)


cdef inline void offer_distance(Shortlist* shortlist, double distance,
                                int32_t column) noexcept nogil:
    if distance < INFINITY:
        offer(shortlist, distance if distance > 0 else 0, column)  # rounding can leave it below 0
