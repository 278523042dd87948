"""Dense linear algebra that is threaded, interruptible and the same at any thread count.

Each routine calls single-threaded BLAS on strips of a fixed size. Matrices are row-major.
"""

from cython.parallel cimport prange
from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dgemm, dgemv, dswap, dsyrk, dtrsv

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.teams cimport team_size

import numpy as np

cdef int PANEL = 64
# A pivot this share of the best one is kept, which spares most of the strided swaps.
cdef double GOOD_PIVOT = 0.25


cdef void add_gram_strip(double factor, const double* block, int stride, int n_rows,
                         int n_columns, double* out, int out_stride, int first) noexcept nogil:
    """Add factor * block' block to the upper triangle of out, in rows first to first + STRIP."""
    cdef int height = min(STRIP, n_columns - first), rest = n_columns - first - height
    cdef double one = 1
    cdef double* strip = <double*>block + first
    cdef double* corner = out + <Py_ssize_t>first * out_stride + first
    dsyrk("L", "N", &height, &n_rows, &factor, strip, &stride, &one, corner, &out_stride)
    if rest:
        dgemm("N", "T", &rest, &height, &n_rows, &factor, strip + height, &stride,
              strip, &stride, &one, corner + height, &out_stride)


cdef void mirror_upper(double[:, :] matrix) noexcept nogil:
    cdef Py_ssize_t band, i, j, size = matrix.shape[0]
    for band in range(0, size, 16):
        for j in range(band, size):
            for i in range(band, min(band + 16, j)):
                matrix[j, i] = matrix[i, j]


def inner_products(const double[:, ::1] left, const double[:, ::1] right, int threads):
    """left @ right.T, for non-empty matrices."""
    result = np.empty((left.shape[0], right.shape[0]))
    cdef double[:, ::1] out = result
    cdef Interrupt interrupt = Interrupt()
    cdef int first, n_right = right.shape[0]
    if n_right <= STRIP:
        threads = 1
    for first in prange(0, n_right, STRIP, nogil=True, num_threads=team_size(threads),
                        schedule="dynamic"):
        if not interrupt.requested():
            multiply_strip(left, right, out, first)
    interrupt.reraise()
    return result


cdef void multiply_strip(const double[:, ::1] left, const double[:, ::1] right,
                         double[:, ::1] out, int first) noexcept nogil:
    cdef int n_left = left.shape[0], n_right = right.shape[0], depth = left.shape[1]
    cdef int width = min(STRIP, n_right - first)
    cdef double one = 1, zero = 0
    dgemm("T", "N", &width, &n_left, &depth, &one, <double*>&right[first, 0], &depth,
          <double*>&left[0, 0], &depth, &zero, &out[0, first], &n_right)


def paired_products(const double[:, ::1] left, const Py_ssize_t[:] left_rows,
                    const double[:, ::1] right, const Py_ssize_t[:] right_rows, int threads):
    """left[left_rows] * right[right_rows]."""
    cdef Py_ssize_t i, j, length = left.shape[1]
    result = np.empty((left_rows.shape[0], length))
    cdef double[:, ::1] out = result
    threads = min(threads, count_chunks(result.size, 2 * threads))
    for i in prange(out.shape[0], nogil=True, num_threads=team_size(threads), schedule="static"):
        for j in range(length):
            out[i, j] = left[left_rows[i], j] * right[right_rows[i], j]
    return result


def solve_factored(const double[:, ::1] upper, double[::1] vector):
    """Replace a non-empty vector by (R'R)^-1 vector, without the GIL."""
    cdef int size = vector.shape[0], stride = upper.shape[1], unit = 1
    with nogil:
        dtrsv("L", "N", "N", &size, <double*>&upper[0, 0], &stride, &vector[0], &unit)
        dtrsv("L", "T", "N", &size, <double*>&upper[0, 0], &stride, &vector[0], &unit)


def pivoted_cholesky(double[:, ::1] matrix, int n_candidates, double floor, int threads):
    """Factor a positive semi-definite matrix in place, until no pivot exceeds `floor`.

    Only the first `n_candidates` columns may be pivots. Returns (rank, order, remaining): the
    first `rank` rows now hold an upper trapezoid R for the columns taken in `order`, and
    `remaining` is the part of each later column's diagonal entry that R'R leaves out.
    """
    cdef int size = matrix.shape[0], rank = 0, panel_start, first, team
    order_array, remaining_array = np.arange(size), np.empty(size)
    cdef Py_ssize_t[::1] order = order_array
    cdef double[::1] remaining = remaining_array
    cdef Interrupt interrupt = Interrupt()
    with nogil:
        while rank < size:
            panel_start = rank
            rank = factor_panel(matrix, rank, n_candidates, floor, order, remaining)
            if rank < panel_start + PANEL or rank == n_candidates or interrupt.requested():
                break
            team = threads if size - rank > STRIP else 1
            for first in prange(0, size - rank, STRIP, num_threads=team_size(team),
                                schedule="dynamic"):
                add_gram_strip(-1, &matrix[panel_start, rank], size, PANEL, size - rank,
                               &matrix[rank, rank], size, first)
    interrupt.reraise()
    return rank, order_array, remaining_array[rank:]


cdef int factor_panel(double[:, ::1] matrix, int start, int n_candidates, double floor,
                      Py_ssize_t[::1] order, double[::1] remaining) noexcept nogil:
    """Finish up to PANEL rows from `start`, and return the rank reached."""
    cdef int size = matrix.shape[0], stop = min(start + PANEL, n_candidates)
    cdef int k, j, best, done, rest, unit = 1
    cdef double pivot, one = 1, minus_one = -1
    for j in range(start, size):
        remaining[j] = matrix[j, j]
    for k in range(start, stop):
        best = k
        for j in range(k + 1, n_candidates):
            if remaining[j] > remaining[best]:
                best = j
        if not remaining[best] > floor:
            return k
        if remaining[k] < GOOD_PIVOT * remaining[best] or remaining[k] <= floor:
            swap_symmetric(matrix, k, best)
            order[k], order[best] = order[best], order[k]
            remaining[k], remaining[best] = remaining[best], remaining[k]
        done, rest = k - start, size - k - 1
        if done and rest:
            dgemv("N", &rest, &done, &minus_one, &matrix[start, k + 1], &size,
                  &matrix[start, k], &size, &one, &matrix[k, k + 1], &unit)
        pivot = sqrt(remaining[k])
        for j in range(k):
            matrix[k, j] = 0
        matrix[k, k] = pivot
        for j in range(k + 1, size):
            matrix[k, j] /= pivot
            remaining[j] -= matrix[k, j] * matrix[k, j]
    return stop


cdef void swap_symmetric(double[:, ::1] matrix, int low, int high) noexcept nogil:
    """Exchange two rows and columns of a matrix that is stored in its upper triangle."""
    cdef int size = matrix.shape[0], between = high - low - 1, after = size - high - 1, unit = 1
    matrix[low, low], matrix[high, high] = matrix[high, high], matrix[low, low]
    dswap(&low, &matrix[0, low], &size, &matrix[0, high], &size)
    dswap(&between, &matrix[low, low + 1], &unit, &matrix[low + 1, high], &size)
    if after:
        dswap(&after, &matrix[low, high + 1], &unit, &matrix[high, high + 1], &unit)
