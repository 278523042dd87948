"""The mutual information that two partitions share by chance (Vinh, Epps and Bailey, 2010)."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport floor, log

import numpy as np

cdef double NEGLIGIBLE = 1e-20  # of the likeliest count's chance: what follows adds no digit


def expected_information(first, second):
    """The mean over all shuffles of the rows, for groups of these sizes.

    Groups of one size add the same, and n rows have fewer than sqrt(2 n) different sizes.
    """
    cdef const double[::1] a, b
    cdef const Py_ssize_t[::1] a_repeats, b_repeats
    a, a_repeats = np.unique(first, return_counts=True)
    b, b_repeats = np.unique(second, return_counts=True)
    cdef double n = first.sum(), total = 0, part
    cdef Py_ssize_t i, j
    for i in range(a.shape[0]):
        PyErr_CheckSignals()
        with nogil:
            part = 0
            for j in range(b.shape[0]):
                part += b_repeats[j] * expected_term(a[i], b[j], n)
        total += a_repeats[i] * part
    return total / n


cdef double expected_term(double a, double b, double n) noexcept nogil:
    """E[c log(c n / (a b))], where c, the rows that two groups share, is hypergeometric.

    The chances go outward from the mode by their ratios, so no factorial costs them digits.
    """
    cdef double mean = a * b / n, mode = floor((a + 1) * (b + 1) / (n + 2))
    cdef double count = mode, chance = 1, mass = 0, total = 0
    # P(c + 1) / P(c) = (a - c) (b - c) / ((c + 1) (n - a - b + c + 1))
    while chance > NEGLIGIBLE:
        mass += chance
        total += chance * count * log(count / mean) if count else 0
        chance *= (a - count) * (b - count) / ((count + 1) * (n - a - b + count + 1))
        count += 1
    count, chance = mode, 1
    while True:
        chance *= count * (n - a - b + count) / ((a - count + 1) * (b - count + 1))
        count -= 1
        if not chance > NEGLIGIBLE:
            return total / mass
        mass += chance
        total += chance * count * log(count / mean) if count else 0
