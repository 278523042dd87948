"""Picks the nearest among candidates, by their Euclidean distances in float64."""

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt, count_chunks, prefetch
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport Shortlist, finish, new_shortlists, offer, restart

import numpy as np


def rescore(const floating[:, ::1] rows, Points queries, const int32_t[:, ::1] candidates,
            Py_ssize_t k, double unit, int threads):
    """Each query's k nearest candidates, their distances, and the squares of all, in `unit`."""
    cdef Py_ssize_t query, rank, row, n_columns = rows.shape[1]
    cdef int32_t[:, ::1] found = np.empty((queries.n_rows, k), np.int32)
    cdef float[:, ::1] distances = np.empty((queries.n_rows, k), np.float32)
    cdef double[:, ::1] squares = np.empty((queries.n_rows, candidates.shape[1]))
    threads = min(threads, count_chunks(0.5 * candidates.size * n_columns, 2 * threads))
    cdef double[:, ::1] scratch = np.empty((threads, n_columns + 16))
    cdef list memory = []
    cdef Shortlist* shortlists = new_shortlists(memory, threads, k)
    cdef Shortlist shortlist
    cdef Interrupt interrupt = Interrupt()
    for query in prange(queries.n_rows, nogil=True, num_threads=team_size(threads),
                        schedule="dynamic", chunksize=64):
        if interrupt.requested():
            continue
        shortlist = shortlists[threadid()]
        restart(&shortlist, -1)
        queries.load(query, &scratch[threadid(), 0])
        for rank in range(candidates.shape[1]):
            row = candidates[query, rank]
            squares[query, rank] = square(&scratch[threadid(), 0], &rows[row, 0], n_columns, unit)
            offer(&shortlist, squares[query, rank], row)
        finish(&shortlist, True, &found[query, 0], &distances[query, 0])
    interrupt.reraise()
    return found.base, distances.base, squares.base


def refine(const floating[:, ::1] rows, const int32_t[:, ::1] known, double unit, int threads):
    """Each row's nearest among those within two links of it (Dong, Charikar and Li, 2011)."""
    cdef Py_ssize_t query, i, count, n_columns = rows.shape[1], k = known.shape[1]
    cdef const int32_t[:, ::1] links = both_ways(known)
    cdef Points points = Points(np.asarray(rows))
    cdef int32_t[:, ::1] found = np.empty_like(known)
    cdef float[:, ::1] distances = np.empty(found.base.shape, np.float32)
    cdef int32_t[:, ::1] last_met = np.full((threads, rows.shape[0]), -1, np.int32)
    cdef int32_t[:, ::1] listed = np.zeros((threads, 2 * k * (2 * k + 1) + 16), np.int32)
    cdef double[:, ::1] scratch = np.empty((threads, n_columns + 16))
    cdef list memory = []
    cdef Shortlist* shortlists = new_shortlists(memory, threads, k)
    cdef Shortlist shortlist
    cdef int32_t* candidates
    cdef Interrupt interrupt = Interrupt()
    for query in prange(rows.shape[0], nogil=True, num_threads=team_size(threads),
                        schedule="dynamic", chunksize=1024):
        if interrupt.requested():
            continue
        shortlist, candidates = shortlists[threadid()], &listed[threadid(), 0]
        restart(&shortlist, query)
        points.load(query, &scratch[threadid(), 0])
        count = list_within_two(&links[0, 0], 2 * k, query, &last_met[threadid(), 0], candidates)
        for i in range(count):
            prefetch_row(&rows[candidates[i + 8], 0], n_columns)
            offer(&shortlist, square(&scratch[threadid(), 0], &rows[candidates[i], 0], n_columns,
                                     unit), candidates[i])
        finish(&shortlist, True, &found[query, 0], &distances[query, 0])
    interrupt.reraise()
    return found.base, distances.base


cdef object both_ways(const int32_t[:, ::1] known):
    """Each row's k neighbours, then up to k rows that list it, padded with the row itself."""
    cdef Py_ssize_t row, rank, other, k = known.shape[1]
    cdef int32_t[:, ::1] links = np.empty((known.shape[0], 2 * k), np.int32)
    cdef int32_t[::1] counts = np.zeros(known.shape[0], np.int32)
    with nogil:
        for row in range(known.shape[0]):
            for rank in range(k):
                links[row, rank], links[row, k + rank] = known[row, rank], row
        for row in range(known.shape[0]):
            for rank in range(k):
                other = known[row, rank]
                if counts[other] < k:
                    links[other, k + counts[other]] = row
                    counts[other] += 1
    return links


cdef Py_ssize_t list_within_two(const int32_t* links, Py_ssize_t width, Py_ssize_t query,
                                int32_t* last_met, int32_t* out) noexcept nogil:
    """Lists each row once, and counts them."""
    cdef Py_ssize_t i, j, middle, count = 0
    cdef int32_t row
    for i in range(width):
        prefetch_row(<const float*>(links + links[query * width + i] * width), width)
    for i in range(-1, width):
        middle = query if i < 0 else links[query * width + i]
        for j in range(width):
            out[count] = row = links[middle * width + j]
            count += last_met[row] != query
            last_met[row] = query
    return count


cdef inline void prefetch_row(const floating* row, Py_ssize_t n_columns) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(n_columns * <Py_ssize_t>sizeof(floating) // 64 + 1):
        prefetch(<const char*>row + 64 * line)


cdef inline double square(const double* query, const floating* row, Py_ssize_t n_columns,
                          double unit) noexcept nogil:
    if floating is float:
        return kernels.squared_distance_to_floats(query, row, n_columns) / unit / unit
    else:
        return kernels.squared_distance(query, row, n_columns) / unit / unit
