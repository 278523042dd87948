"""Places a new row on a finished map, by its neighbours there alone."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.teams cimport team_size

import numpy as np

cdef int N_STEPS = 8


def place(const double[:, ::1] embedding, const int32_t[:, ::1] neighbours,
          const float[:, ::1] weights, double scale, int threads):
    """A minimum of the sum of weight * log(scale^2 + squared distance) over the neighbours.

    Unlike their mean, it never lies in the void between two groups of them.
    """
    cdef Py_ssize_t row, k = neighbours.shape[1], n_axes = embedding.shape[1]
    cdef double[:, ::1] out = np.empty((neighbours.shape[0], n_axes))
    threads = min(threads, count_chunks(10.0 * neighbours.size * k, 2 * threads))
    cdef double[:, ::1] scratch = np.empty((threads, n_axes + 16))
    cdef Interrupt interrupt = Interrupt()
    for row in prange(out.shape[0], nogil=True, num_threads=team_size(threads), schedule="static"):
        if not (row % 256 == 0 and interrupt.requested() or interrupt.stopped):
            settle(Anchors(&embedding[0, 0], &neighbours[row, 0], &weights[row, 0], k, n_axes,
                           scale * scale), &out[row, 0], &scratch[threadid(), 0])
    interrupt.reraise()
    return out.base


cdef struct Anchors:
    const double* embedding
    const int32_t* rows
    const float* weights
    Py_ssize_t count, n_axes
    double squared_scale


cdef void settle(Anchors anchors, double* position, double* sums) noexcept nogil:
    """Start at the neighbour that the others pull hardest, and follow reweighted means."""
    cdef Py_ssize_t i, j, _
    cdef const double* start
    cdef double total, best = -1
    for i in range(anchors.count):
        start = anchors.embedding + anchors.rows[i] * anchors.n_axes
        total = weigh(&anchors, start, sums)
        if total > best:
            best = total
            for j in range(anchors.n_axes):
                position[j] = sums[j] / total
    for _ in range(N_STEPS):
        total = weigh(&anchors, position, sums)
        for j in range(anchors.n_axes):
            position[j] = sums[j] / total


cdef inline double weigh(const Anchors* anchors, const double* position,
                         double* sums) noexcept nogil:
    """The total pull on a position. `sums` gets the neighbours' positions times their pulls."""
    cdef Py_ssize_t i, j
    cdef const double* other
    cdef double square, pull, total = 0
    for j in range(anchors.n_axes):
        sums[j] = 0
    for i in range(anchors.count):
        other, square = anchors.embedding + anchors.rows[i] * anchors.n_axes, anchors.squared_scale
        for j in range(anchors.n_axes):
            square += (other[j] - position[j]) ** 2
        pull = anchors.weights[i] / square
        total += pull
        for j in range(anchors.n_axes):
            sums[j] += pull * other[j]
    return total
