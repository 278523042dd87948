"""The sums behind the regression metrics."""

from libc.math cimport fabs


def error_sums(const double[:] actual, const double[:] predicted, const double[::1] weights):
    """Weighted sums of 1, e**2, |e|, |e / actual| and (actual - its mean)**2, for errors e."""
    cdef Py_ssize_t i, first = 0
    cdef double weight, error, origin, deviation
    cdef double total = 0, squared = 0, absolute = 0, relative = 0, offset = 0, spread = 0
    cdef bint weighted = weights is not None
    with nogil:
        while weighted and weights[first] == 0:
            first += 1
        # Measuring from one of the values makes the spread of a constant target exactly zero.
        origin = actual[first]
        for i in range(first, actual.shape[0]):
            weight = weights[i] if weighted else 1
            total += weight
            offset += weight * (actual[i] - origin)
        offset /= total
        for i in range(first, actual.shape[0]):
            weight = weights[i] if weighted else 1
            error, deviation = fabs(predicted[i] - actual[i]), actual[i] - origin - offset
            spread += weight * deviation * deviation
            if weight > 0 and error > 0:
                squared += weight * error * error
                absolute += weight * error
                relative += weight * error / fabs(actual[i])
    return total, squared, absolute, relative, spread
