"""Copies of a row are searched as one, so that any number of them costs linear time."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint64_t

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.random cimport random_bits
from pyml._core.teams cimport team_size
from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport Bits

import numpy as np


def fingerprints(Points points, int threads):
    """64 bits per row. Among a million different rows, two match once in 37 million tries."""
    cdef uint64_t[::1] out = np.empty(points.n_rows, np.uint64)
    cdef Py_ssize_t row, length = 0 if points.is_sparse else points.n_columns
    threads = min(threads, count_chunks(4.0 * points.n_rows * (length + 8), 2 * threads))
    cdef double[:, ::1] scratch = np.empty((threads, length + 16))
    cdef Interrupt interrupt = Interrupt()
    for row in prange(points.n_rows, nogil=True, num_threads=team_size(threads), schedule="static"):
        if not (row % 256 == 0 and interrupt.requested() or interrupt.stopped):
            out[row] = fingerprint(points, row, &scratch[threadid(), 0])
    interrupt.reraise()
    return out.base


cdef uint64_t fingerprint(Points points, Py_ssize_t row, double* scratch) noexcept nogil:
    cdef Py_ssize_t j
    cdef uint64_t total = 0
    if points.is_sparse:
        for j in range(points.starts[row], points.starts[row + 1]):
            total += scrambled(points.values[j], points.indices[j]) if points.values[j] else 0
        return total
    points.load(row, scratch)
    for j in range(points.n_columns):
        total += scrambled(scratch[j], j)
    return total


cdef inline uint64_t scrambled(double value, Py_ssize_t column) noexcept nogil:
    cdef Bits bits
    bits.number = value + 0.0  # minus zero becomes zero
    return random_bits(bits.pattern, column)


def list_copies(const int32_t[:, ::1] found, const double[:, ::1] distances, members,
                const Py_ssize_t[::1] sources, bint are_members, Py_ssize_t k):
    """Turn distinct neighbours into k original rows, where row i is a copy of members[i].

    Query q has the neighbours found[sources[q]]. If the queries `are_members`, each one's own
    copies come first.
    """
    cdef const Py_ssize_t[::1] rows = np.argsort(members, kind="stable")
    cdef const Py_ssize_t[::1] starts = np.append(0, np.cumsum(np.bincount(members)))
    cdef Py_ssize_t[:, ::1] out_rows = np.empty((sources.shape[0], k), np.intp)
    cdef double[:, ::1] out_distances = np.empty((sources.shape[0], k))
    cdef Py_ssize_t query, rank, distinct, entry, count, source
    with nogil:
        for query in range(sources.shape[0]):
            source, count, rank = sources[query], 0, -are_members
            while count < k:
                distinct, rank = source if rank < 0 else found[source, rank], rank + 1
                for entry in range(starts[distinct], starts[distinct + 1]):
                    if count == k:
                        break
                    if not (are_members and rows[entry] == query):
                        out_rows[query, count] = rows[entry]
                        out_distances[query, count] = distances[source, rank - 1] if rank else 0
                        count += 1
    return out_rows.base, out_distances.base
