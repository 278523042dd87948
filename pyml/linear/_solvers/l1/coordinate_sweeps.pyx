"""Cyclic coordinate descent on a quadratic plus an L1 term.

Each step sets one weight to its exact minimiser, shrink(w - gradient / curvature). A sweep's
violation is its largest step, measured as |step| * sqrt(curvature).
"""

from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport count_chunks
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size


cdef inline double minimiser(double weight, double slope, double curvature, double lambda1,
                             bint positive) noexcept nogil:
    cdef double pull = weight * curvature - slope
    if (pull if positive else fabs(pull)) <= lambda1 or not curvature > 0:
        return 0
    return (pull - copysign(lambda1, pull)) / curvature


def sweep_gram(const double[:, ::1] hessian, double[::1] gradient, double[::1] coef,
               const double[::1] lambda1, bint positive, double tol, int max_sweeps):
    """Update coef and gradient in place; return the last sweep's violation."""
    cdef Py_ssize_t j, size = coef.shape[0]
    cdef double best, step, violation = 0
    for _ in range(max_sweeps):
        PyErr_CheckSignals()
        violation = 0
        with nogil:
            for j in range(size):
                best = minimiser(coef[j], gradient[j], hessian[j, j], lambda1[j], positive)
                step, coef[j] = best - coef[j], best
                if step:
                    kernels.add_scaled(step, &hessian[j, 0], &gradient[0], size)
                    violation = max(violation, fabs(step) * sqrt(hessian[j, j]))
        if violation <= tol:
            break
    return violation


def weighted_column_sums(const int64_t[::1] starts, const int32_t[::1] rows,
                         const floating[::1] values, const Py_ssize_t[::1] columns,
                         const double[::1] weights, double[:, ::1] out, int threads):
    """The weighted sums and sums of squares of some columns of a CSC matrix."""
    cdef Py_ssize_t j, entry
    cdef double weighted, total, squares
    threads = min(threads, count_chunks(values.shape[0], 2 * threads))
    for j in prange(columns.shape[0], nogil=True, num_threads=team_size(threads),
                    schedule="dynamic", chunksize=64):
        total = squares = 0
        for entry in range(starts[columns[j]], starts[columns[j] + 1]):
            weighted = weights[rows[entry]] * values[entry]
            total = total + weighted
            squares = squares + weighted * values[entry]
        out[0, j], out[1, j] = total, squares


def sweep_columns(const int64_t[::1] starts, const int32_t[::1] rows, const floating[::1] values,
                  const Py_ssize_t[::1] columns, const double[::1] weights, double total_weight,
                  const double[::1] means, const double[::1] curvatures, const double[::1] slopes,
                  const double[::1] start, const double[::1] lambda1, const double[::1] lambda2,
                  bint positive, double[::1] coef, double[::1] moved):
    """One sweep over some columns of a CSC matrix X; returns its violation.

    With d = coef - start, the quadratic is
        slopes'd + (weights'((X - means) d)^2 + lambda2'd^2) / 2.
    `moved` holds weights * (X d), and is updated with `coef`.
    """
    cdef Py_ssize_t j, entry, first, stop
    cdef double slope, best, step, mean_move = 0, violation = 0
    with nogil:
        for j in range(columns.shape[0]):
            mean_move += means[j] * (coef[j] - start[j])
        for j in range(columns.shape[0]):
            first, stop = starts[columns[j]], starts[columns[j] + 1]
            slope = slopes[j] + lambda2[j] * (coef[j] - start[j])
            slope -= total_weight * means[j] * mean_move
            for entry in range(first, stop):
                slope += values[entry] * moved[rows[entry]]
            best = minimiser(coef[j], slope, curvatures[j], lambda1[j], positive)
            step, coef[j] = best - coef[j], best
            if step:
                for entry in range(first, stop):
                    moved[rows[entry]] += step * values[entry] * weights[rows[entry]]
                mean_move += step * means[j]
                violation = max(violation, fabs(step) * sqrt(curvatures[j]))
    return violation
