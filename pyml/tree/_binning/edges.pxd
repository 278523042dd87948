cdef inline double midpoint(double low, double high) noexcept nogil:
    """A threshold with low <= threshold < high, also for adjacent, huge or infinite values."""
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low
