"""Moves values between the points of a plane map and a square grid that covers them."""

from cython.parallel cimport prange

from pyml._core.parallel cimport chunk_start, count_chunks
from pyml._core.simd.dispatch cimport Grid, kernels
from pyml._core.teams cimport team_size

import numpy as np


def bounds(const float[:, ::1] positions):
    """The least coordinate on each axis, and the longer side of the box around the points."""
    cdef float[8] low, high
    cdef float value
    cdef const float* values = &positions[0, 0]
    cdef Py_ssize_t i, j, last = positions.shape[0] - 1
    for j in range(8):
        low[j] = high[j] = values[j % 2]
    for i in range(last // 4 + 1):
        for j in range(8):
            value = values[min(8 * i + j, 2 * last + j % 2)]
            low[j], high[j] = min(low[j], value), max(high[j], value)
    for j in range(2, 8):
        low[j % 2], high[j % 2] = min(low[j % 2], low[j]), max(high[j % 2], high[j])
    return (low[0], low[1]), max(high[0] - low[0], high[1] - low[1])


def spread(const float[:, ::1] positions, origin, double spacing, float[:, ::1] masses):
    """Add each point's unit mass to the nodes around it."""
    cdef Grid grid = grid_of(masses, origin, spacing)
    with nogil:
        kernels.spread_points(&grid, &positions[0, 0], positions.shape[0])


def read(const float[:, ::1] positions, origin, double spacing, float[:, ::1] potential,
         float factor, float[:, ::1] out, int threads):
    """Write factor times the gradient at each point, and return the sum of the values there."""
    cdef Grid grid = grid_of(potential, origin, spacing)
    cdef Py_ssize_t chunk, start, n = positions.shape[0], n_chunks = count_chunks(30.0 * n, 64)
    cdef double[::1] sums = np.empty(n_chunks)
    threads = min(threads, n_chunks)
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads), schedule="static"):
        start = chunk_start(n, chunk, n_chunks)
        sums[chunk] = kernels.read_slopes(&grid, &positions[start, 0],
                                          chunk_start(n, chunk + 1, n_chunks) - start, factor,
                                          &out[start, 0])
    return float(np.sum(sums))


cdef Grid grid_of(float[:, ::1] values, origin, double spacing):
    cdef Grid grid
    grid.values, grid.stride, grid.density = &values[0, 0], values.shape[1], 1 / spacing
    grid.origin[0], grid.origin[1] = origin
    return grid
