cdef struct Item:
    double value, weight


cdef double select(Item* items, Py_ssize_t count, double wanted) noexcept nogil
