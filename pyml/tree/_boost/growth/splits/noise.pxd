# What chance alone can do in a node, judged from the moments of its rows.

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from pyml._core.simd.dispatch cimport Moments
from pyml.tree._boost.growth.cells cimport high_half, low_half


# `variance` is the gain that one degree of freedom has by chance. The node's rows are worth
# `n_rows` equal ones, each with the hessian `row_hessian`.
cdef struct Noise:
    double variance, skewness, n_rows, row_hessian


cdef inline Noise noise_from(Moments moments, int64_t total) noexcept nogil:
    cdef double hessian = max(low_half(total), 1), mean = high_half(total) / hessian
    cdef double squares = moments.gradients, size = max(moments.sizes, 1), spread
    cdef Noise noise
    noise.row_hessian = max(moments.hessians / hessian, 1)
    noise.n_rows = hessian / noise.row_hessian
    # variance = sum((g - mean * h)^2) / (H - row_hessian), less what rounding could leave
    spread = (1 - 1e-12) * squares - mean * (2.0 * moments.products - mean * moments.hessians)
    noise.variance = max(spread, 0) / max(hessian - noise.row_hessian, 1)
    # Cubes would overflow. For rare events skewness^2 is about 4 mean(g^2) / mean(|g|)^2, and for
    # normal noise that stays under 8.
    noise.skewness = sqrt(max(4 * noise.n_rows * squares / (size * size) - 8, 0))
    return noise
