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


def find_edges(const floating[::1] values, const double[::1] weights, const Py_ssize_t[::1] starts,
               Py_ssize_t max_edges):
    """The edges of some columns, one after another, and how many each has.

    Column j has the values from starts[j] on: sorted, with any NaNs last. Its count is -1 if no
    split could use it.
    """
    cdef Py_ssize_t j, first, stop, count, n_edges = 0
    cdef Py_ssize_t[::1] counts = np.full(starts.shape[0] - 1, -1, np.intp)
    cdef double[::1] edges = np.empty(values.shape[0]), masses = np.empty(np.diff(starts).max())
    cdef const double* own_weights = NULL
    with nogil:
        for j in range(counts.shape[0]):
            first, stop = starts[j], starts[j + 1]
            while stop > first and values[stop - 1] != values[stop - 1]:
                stop -= 1
            if stop == first:
                continue
            if weights is not None:
                own_weights = &weights[first]
            count = merge_ties(&values[first], own_weights, stop - first, &edges[n_edges],
                               &masses[0])
            count = place_edges(&edges[n_edges], &masses[0], count - 1, max_edges)
            if count or stop < starts[j + 1]:
                counts[j] = count
                n_edges += count
    return np.array(edges[:n_edges]), np.asarray(counts)


cdef Py_ssize_t merge_ties(const floating* values, const double* weights, Py_ssize_t n_values,
                           double* distinct, double* masses) noexcept nogil:
    cdef Py_ssize_t i, last = 0
    cdef bint is_new
    cdef double mass = 0
    for i in range(n_values):
        is_new = values[i] != values[max(i - 1, 0)]
        last += is_new
        mass = (0 if is_new else mass) + (weights[i] if weights else 1)
        distinct[last], masses[last] = values[i], mass
    return last + 1


cdef Py_ssize_t place_edges(double* distinct, double* masses, Py_ssize_t n_gaps,
                            Py_ssize_t max_edges) noexcept nogil:
    """Overwrite `distinct` with the edges, and count them."""
    cdef Py_ssize_t i
    if n_gaps > max_edges:
        weigh_gaps(distinct, masses, n_gaps)
        return choose_gaps(distinct, masses, n_gaps, max_edges)
    for i in range(n_gaps):
        distinct[i] = midpoint(distinct[i], distinct[i + 1])
    return n_gaps


cdef void weigh_gaps(const double* distinct, double* masses, Py_ssize_t n_gaps) noexcept nogil:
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


cdef Py_ssize_t choose_gaps(double* distinct, const double* claims, Py_ssize_t n_gaps,
                            Py_ssize_t max_edges) noexcept nogil:
    """No gap can use more than one edge."""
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
