"""Picks the rows that stand in for all of them when only an estimate is needed."""

from cython.parallel cimport prange
from libc.stdint cimport uint32_t

from pyml._core.parallel cimport chunk_start, count_chunks
from pyml._core.teams cimport team_size

import numpy as np

cdef uint32_t GOLDEN = 0x9E3779B9  # the golden ratio, modulo 1, in 32 bits
cdef double ONE = 2.0**32
cdef int MAX_RESCALINGS = 3  # each makes fewer rows certain, and the size need not be exact

cdef enum:
    LANES = 8  # in one sum alone, each addition would wait for the last


def sample_rows(importance, double size, int threads=1):
    """About `size` rows, drawn in proportion to importance, and the inverse of each one's chance.

    Row i is drawn if its chance exceeds i times the golden ratio, modulo 1. That spreads the draws
    evenly, and no period in the data can keep step with it.
    """
    importance = np.ascontiguousarray(importance, np.float64)
    total, _, largest = tally(importance, np.inf, threads)
    scale = size / total
    for _ in range(MAX_RESCALINGS if scale * largest >= 1 else 0):
        # What the certain rows cannot use of their chances goes to the rest.
        rest, n_certain, _ = tally(importance, 1 / scale, threads)
        if scale * rest < 1e-6:
            break
        scale = max(scale, (size - n_certain) / rest)
    drawn = draw(importance, scale, threads)
    return drawn, 1 / np.minimum(scale * importance[drawn], 1)


cdef object tally(const double[::1] values, double cap, int threads):
    """The sum of the values under the cap, the number of the others, and the largest of all."""
    cdef Py_ssize_t chunk, n = values.shape[0], n_chunks = count_chunks(2.0 * n, n)
    cdef double[:, ::1] tallies = np.zeros((n_chunks, 3))
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(min(threads, n_chunks)),
                        schedule="static"):
        tally_chunk(values, chunk_start(n, chunk, n_chunks), chunk_start(n, chunk + 1, n_chunks),
                    cap, &tallies[chunk, 0])
    sums, counts, largest = tallies.base.T
    return sums.sum(), counts.sum(), largest.max()


cdef void tally_chunk(const double[::1] values, Py_ssize_t start, Py_ssize_t stop, double cap,
                      double* out) noexcept nogil:
    cdef double[LANES] sums, largest
    cdef Py_ssize_t i, lane, n_over = 0
    for lane in range(LANES):
        sums[lane] = largest[lane] = 0
    for i in range(start, stop):
        lane = i & (LANES - 1)
        sums[lane] += 0 if values[i] >= cap else values[i]
        largest[lane] = max(largest[lane], values[i])
        n_over += values[i] >= cap
    out[1] = n_over
    for lane in range(LANES):
        out[0] += sums[lane]
        out[2] = max(out[2], largest[lane])


cdef object draw(const double[::1] importance, double scale, int threads):
    cdef Py_ssize_t chunk, i, n = importance.shape[0], n_chunks = count_chunks(2.0 * n, n)
    cdef unsigned char[::1] is_drawn = np.empty(n, np.uint8)
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(min(threads, n_chunks)),
                        schedule="static"):
        for i in range(chunk_start(n, chunk, n_chunks), chunk_start(n, chunk + 1, n_chunks)):
            is_drawn[i] = <uint32_t>(<uint32_t>i * GOLDEN) < importance[i] * scale * ONE
    return np.flatnonzero(is_drawn.base.view(bool))
