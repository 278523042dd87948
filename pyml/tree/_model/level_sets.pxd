from libc.stdint cimport int32_t, uint32_t


cdef Py_ssize_t write_level_set(const int32_t* levels, Py_ssize_t count,
                                int32_t* words) noexcept nogil


cdef inline bint set_contains(const int32_t* words, int32_t level) noexcept nogil:
    """Whether the set whose header is words[0] holds a level, which may be any from 0 up."""
    cdef int32_t half, size = words[0]
    words += 1
    if size >= 0:
        return level >> 5 < size and <uint32_t>words[level >> 5] >> (level & 31) & 1
    size = -size
    while size > 1:
        half = size >> 1
        words += half * (words[half] <= level)
        size -= half
    return words[0] == level
