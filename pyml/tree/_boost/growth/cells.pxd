# A cell is a gradient and a hessian in fixed point, packed as gradient * 2^32 + hessian. Sums of
# cells are exact, so they do not depend on the order of the rows or on how they are shared out.

from libc.stdint cimport int64_t, uint32_t


cdef inline double gradient_of(int64_t cell) noexcept nogil:
    return cell >> 32


cdef inline double hessian_of(int64_t cell) noexcept nogil:
    return <uint32_t>cell
