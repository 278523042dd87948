"""One sweep of coordinate descent on the dual of a loss with a margin; see `dual.py`."""

from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport prefetch


def sweep_rows(tuple csr, const double[::1] targets, const double[::1] softness,
               const double[::1] curvatures, double coupling, double[::1] dual, double[::1] coef,
               const Py_ssize_t[::1] order, double bias):
    """Update `dual` and `coef` in place. Returns the bias, and the sum of error^2 / softness."""
    cdef const int64_t[::1] starts = csr[0]
    cdef const int32_t[::1] columns = csr[1]
    cdef const double[::1] values = csr[2]
    cdef const double[::1] shared_values = csr[3]  # times their columns' shares
    cdef Py_ssize_t i, row, entry, ahead
    cdef double even, odd, error, best, step, squares = 0
    with nogil:
        for i in range(order.shape[0]):
            ahead = starts[order[min(i + 2, order.shape[0] - 1)]]
            for entry in range(ahead, min(ahead + 64, values.shape[0]), 8):
                prefetch(&values[entry])
                prefetch(&columns[entry])
            row, even, odd = order[i], bias, 0
            for entry in range(starts[row], starts[row + 1]):
                even, odd = odd, even + values[entry] * coef[columns[entry]]
            error = targets[row] - even - odd - softness[row] * dual[row]
            best = dual[row] + error / curvatures[row]
            best = best if best * targets[row] > 0 else 0
            step, dual[row] = best - dual[row], best
            if step:
                for entry in range(starts[row], starts[row + 1]):
                    coef[columns[entry]] += step * shared_values[entry]
                bias += coupling * step
                squares += (step * curvatures[row]) ** 2 / softness[row]
    return bias, squares
