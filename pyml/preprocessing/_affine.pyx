"""Shifts and scales the columns of a matrix in one threaded pass."""

from cython cimport floating
from cython.parallel cimport prange

from pyml._core.parallel cimport count_chunks
from pyml._core.teams cimport team_size


def affine_columns(const floating[:, ::1] values, const double[::1] before,
                   const double[::1] factor, const double[::1] after, floating[:, ::1] out,
                   bint transposed, int threads):
    """out = (values + before) * factor + after in float64; returns whether all of it is finite.

    The three vectors run along the rows of `values`, or along its columns if `transposed`.
    """
    cdef Py_ssize_t i, j, n_bad = 0
    threads = min(threads, count_chunks(values.shape[0] * values.shape[1], 2 * threads))
    for i in prange(values.shape[0], nogil=True, num_threads=team_size(threads), schedule="static"):
        if transposed:
            for j in range(values.shape[1]):
                out[i, j] = <floating>((values[i, j] + before[i]) * factor[i] + after[i])
        else:
            for j in range(values.shape[1]):
                out[i, j] = <floating>((values[i, j] + before[j]) * factor[j] + after[j])
        n_bad += has_non_finite(&out[i, 0], out.shape[1])
    return n_bad == 0


cdef inline bint has_non_finite(const floating* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    cdef floating found = 0
    for j in range(count):
        # Written so that it vectorises: x - x is zero unless x is NaN or infinite.
        found = found if values[j] - values[j] == 0 else 1
    return found != 0
