cdef double LONG_REGION

cdef int team_size(int threads) noexcept nogil
cdef double now() noexcept nogil
