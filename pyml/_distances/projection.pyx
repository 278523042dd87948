"""(X - origin) @ axes.T in float32, with bits that do not depend on a row's batch."""

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.string cimport memcpy

from pyml._core.parallel cimport Interrupt, count_chunks, round_up
from pyml._core.simd.dispatch cimport BUNDLE, PRODUCT, kernels
from pyml._core.teams cimport team_size

import numpy as np

cdef enum:
    ROWS = 24


def project_singles(const floating[:, :] matrix, origin, axes, int threads):
    """The scores, and whether all of them are finite."""
    cdef Py_ssize_t n_rows = matrix.shape[0], n_columns = matrix.shape[1], n_axes = len(axes)
    cdef Py_ssize_t start, width = round_up(n_axes, BUNDLE), n_bad = 0
    padded = np.zeros((width, n_columns), np.float32)
    padded[:n_axes] = axes
    cdef const float[::1] bundles = padded.reshape(-1, BUNDLE, n_columns).swapaxes(1, 2).ravel()
    # The origin in two parts, so that a large one costs no digits.
    leading = origin.astype(np.float32 if floating is float else np.float64)
    cdef const floating[::1] high = leading, low = (origin - leading).astype(leading.dtype)
    threads = min(threads, count_chunks(n_rows * (n_columns + 8.0) * width / 16, 2 * threads))
    cdef float[:, ::1] scratch = np.empty((threads, ROWS * (n_columns + width) + 16), np.float32)
    cdef float[:, ::1] out = np.empty((n_rows, n_axes), np.float32)
    cdef Interrupt interrupt = Interrupt()
    for start in prange(0, n_rows, ROWS, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        if not interrupt.requested():
            n_bad += project_block(matrix, start, &high[0], &low[0], &bundles[0], out,
                                   &scratch[threadid(), 0])
    interrupt.reraise()
    return out.base, n_bad == 0


cdef bint project_block(const floating[:, :] matrix, Py_ssize_t start, const floating* high,
                        const floating* low, const float* bundles, float[:, ::1] out,
                        float* scratch) noexcept nogil:
    cdef Py_ssize_t i, j, count = min(ROWS, matrix.shape[0] - start), n_columns = matrix.shape[1]
    cdef Py_ssize_t n_axes = out.shape[1], width = round_up(n_axes, BUNDLE)
    cdef Py_ssize_t step = matrix.strides[1] // <Py_ssize_t>sizeof(floating)
    cdef const float* rows[ROWS]
    cdef const floating* source
    cdef float* row
    cdef int is_bad = False
    for i in range(count):
        source, row = &matrix[start + i, 0], scratch + ROWS * width + i * n_columns
        for j in range(n_columns):
            row[j] = <float>(source[j * step] - high[j] - low[j])
        rows[i] = row
    kernels.pair_sums(PRODUCT, rows, count, bundles, width // BUNDLE, n_columns, scratch, width)
    for i in range(count):
        row = scratch + i * width
        memcpy(&out[start + i, 0], row, 4 * n_axes)
        for j in range(n_axes):
            is_bad |= row[j] - row[j] != 0
    return is_bad
