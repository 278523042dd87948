"""Copies rows into C order, a strip at a time, so that column-major ones stay in the cache."""

from cython cimport floating
from cython.parallel cimport prange
from libc.string cimport memcpy

from pyml._core.parallel cimport count_chunks
from pyml._core.teams cimport team_size

import numpy as np

cdef enum:
    STRIP = 16  # the rows in a cache line of float32


def copy_rows(matrix, const Py_ssize_t[::1] rows, int threads):
    """The listed rows of a float32 or float64 array, or all of them for None."""
    out = np.empty((len(matrix) if rows is None else rows.shape[0], matrix.shape[1]), matrix.dtype)
    cdef const Py_ssize_t* listed = NULL
    if rows is not None and rows.shape[0]:
        listed = &rows[0]
    threads = min(threads, count_chunks(out.size, 64))
    if matrix.itemsize == 4:
        copy_strips[float](matrix, listed, out, threads)
    else:
        copy_strips[double](matrix, listed, out, threads)
    return out


cdef void copy_strips(const floating[:, :] matrix, const Py_ssize_t* rows, floating[:, ::1] out,
                      int threads) noexcept:
    cdef Py_ssize_t start, stop, tile, i, j, row, n_columns = out.shape[1]
    for start in prange(0, out.shape[0], STRIP, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        stop = min(start + STRIP, out.shape[0])
        if matrix.strides[1] == sizeof(floating) and n_columns:
            for i in range(start, stop):
                memcpy(&out[i, 0], &matrix[rows[i] if rows else i, 0], n_columns * sizeof(floating))
            continue
        for tile in range((n_columns + STRIP - 1) // STRIP):
            for i in range(start, stop):
                row = rows[i] if rows else i
                for j in range(tile * STRIP, min((tile + 1) * STRIP, n_columns)):
                    out[i, j] = matrix[row, j]
