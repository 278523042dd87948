"""Picks the nearest among candidates, by their Euclidean distances in float64."""

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.simd.dispatch cimport kernels
from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport Shortlist, finish, new_shortlists, offer, restart

import numpy as np


def rescore(const floating[:, ::1] rows, Points queries, const int32_t[:, ::1] candidates,
            Py_ssize_t k, double unit, int threads):
    """The k nearest candidates of each query, and their distances in this unit."""
    cdef Py_ssize_t query, rank, row, n_columns = rows.shape[1]
    cdef int32_t[:, ::1] found = np.empty((queries.n_rows, k), np.int32)
    cdef float[:, ::1] distances = np.empty((queries.n_rows, k), np.float32)
    threads = min(threads, count_chunks(0.5 * candidates.size * n_columns, 2 * threads))
    cdef double[:, ::1] scratch = np.empty((threads, n_columns + 16))
    cdef list memory = []
    cdef Shortlist* shortlists = new_shortlists(memory, threads, k)
    cdef Shortlist shortlist
    cdef double square
    cdef Interrupt interrupt = Interrupt()
    for query in prange(queries.n_rows, nogil=True, num_threads=threads, schedule="dynamic",
                        chunksize=64):
        if interrupt.requested():
            continue
        shortlist = shortlists[threadid()]
        restart(&shortlist, -1)
        queries.load(query, &scratch[threadid(), 0])
        for rank in range(candidates.shape[1]):
            row = candidates[query, rank]
            if floating is float:
                square = kernels.squared_distance_to_floats(&scratch[threadid(), 0], &rows[row, 0],
                                                            n_columns)
            else:
                square = kernels.squared_distance(&scratch[threadid(), 0], &rows[row, 0], n_columns)
            offer(&shortlist, square / unit / unit, row)
        finish(&shortlist, True, &found[query, 0], &distances[query, 0])
    interrupt.reraise()
    return found.base, distances.base
