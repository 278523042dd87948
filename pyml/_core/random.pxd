# Random numbers from counters: a draw depends on what it is for, never on who asks or when.

from libc.stdint cimport uint64_t


cdef inline uint64_t random_bits(uint64_t seed, uint64_t counter) noexcept nogil:
    """The output of SplitMix64 at this position. It also serves as the seed of a further stream."""
    cdef uint64_t state = seed + (counter + 1) * <uint64_t>0x9E3779B97F4A7C15ULL
    state = (state ^ (state >> 30)) * <uint64_t>0xBF58476D1CE4E5B9ULL
    state = (state ^ (state >> 27)) * <uint64_t>0x94D049BB133111EBULL
    return state ^ (state >> 31)


cdef inline Py_ssize_t random_below(uint64_t seed, uint64_t counter, uint64_t limit) noexcept nogil:
    """A whole number under a limit of at most 2**32."""
    return (random_bits(seed, counter) >> 32) * limit >> 32
