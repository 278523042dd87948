"""Places the edges between a column's bins.

With few distinct values, every gap gets an edge. Otherwise most edges follow the weight of the
rows, and the rest follow the width of the gaps, so that a rare tail is not swallowed by its
neighbours. An edge lies midway in its gap, with low <= edge < high.
"""

from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport sqrt

import numpy as np

cdef double GAP_SHARE = 0.15


def find_edges(const floating[::1] values, const double[::1] weights, Py_ssize_t max_edges):
    """The edges for sorted values, any NaNs last."""
    cdef Py_ssize_t n_gaps, n_values = values.shape[0]
    while n_values and values[n_values - 1] != values[n_values - 1]:
        n_values -= 1
    if n_values < 2:
        return np.empty(0)
    cdef double[::1] distinct = np.empty(n_values), masses = np.empty(n_values)
    with nogil:
        n_gaps = merge_ties(values[:n_values], weights, distinct, masses) - 1
        if n_gaps > max_edges:
            weigh_gaps(distinct, masses, n_gaps)
            n_gaps = choose_gaps(distinct, masses, n_gaps, max_edges)
        else:
            for n_values in range(n_gaps):
                distinct[n_values] = midpoint(distinct[n_values], distinct[n_values + 1])
    return np.array(distinct[:n_gaps])


cdef Py_ssize_t merge_ties(const floating[::1] values, const double[::1] weights,
                           double[::1] distinct, double[::1] masses) noexcept nogil:
    cdef Py_ssize_t i, last = 0
    cdef bint is_new, weighted = weights is not None
    cdef double mass = 0
    for i in range(values.shape[0]):
        is_new = values[i] != values[max(i - 1, 0)]
        last += is_new
        mass = (0 if is_new else mass) + (weights[i] if weighted else 1)
        distinct[last], masses[last] = values[i], mass
    return last + 1


cdef void weigh_gaps(const double[::1] distinct, double[::1] masses,
                     Py_ssize_t n_gaps) noexcept nogil:
    """Replace the mass of each value by the claim of the gap after it. Claims sum to about 1."""
    cdef Py_ssize_t i
    cdef double total_mass = 0, total_width = 0
    for i in range(n_gaps):
        total_mass += masses[i] + masses[i + 1]
        total_width += root_width(distinct[i], distinct[i + 1])
    cdef double per_mass = (1 - GAP_SHARE) / total_mass, per_width = GAP_SHARE / total_width
    for i in range(n_gaps):
        masses[i] = (per_mass * (masses[i] + masses[i + 1])
                     + per_width * root_width(distinct[i], distinct[i + 1]))


cdef Py_ssize_t choose_gaps(double[::1] distinct, const double[::1] claims, Py_ssize_t n_gaps,
                            Py_ssize_t max_edges) noexcept nogil:
    """Overwrite `distinct` with the edges, and count them. No gap can use more than one edge."""
    cdef Py_ssize_t i, n_full, n_edges = 0
    cdef double rest, scale = max_edges, owed = 0.5
    for _ in range(8):
        n_full, rest = 0, 0
        for i in range(n_gaps):
            n_full += claims[i] * scale >= 1
            rest += claims[i] if claims[i] * scale < 1 else 0
        if not rest > 0 or (max_edges - n_full) / rest < 1.01 * scale:
            break
        scale = (max_edges - n_full) / rest
    for i in range(n_gaps):
        owed += min(claims[i] * scale, 1)
        if owed >= 1 and n_edges < max_edges:
            distinct[n_edges] = midpoint(distinct[i], distinct[i + 1])
            n_edges += 1
            owed -= 1
    return n_edges


cdef inline double root_width(double low, double high) noexcept nogil:
    """The root keeps one wild value from taking the whole share. Infinity takes none."""
    cdef double width = high - low
    return sqrt(width) if width <= DBL_MAX else 0
