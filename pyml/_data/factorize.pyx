"""Numbers the distinct values of a vector by hashing, which beats sorting by ten times or more."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

import numpy as np

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15


def factorize(values):
    """Codes in order of first appearance, and the row where each first appears."""
    if values.dtype.kind in "OT":
        return factorize_objects(values.tolist())
    if values.dtype.kind == "f":
        values = values + 0.0  # merges the two zeros
    if values.itemsize % 4:
        values = values.astype(str if values.dtype.kind == "S" else np.float32)
    return factorize_words(np.require(values, None, ["C", "A"]).view(np.uint32), len(values))


cdef tuple factorize_objects(list values):
    cdef int32_t[::1] codes = np.empty(len(values), np.int32)
    cdef dict known = {}
    cdef list first_rows = []
    cdef Py_ssize_t row
    for row, value in enumerate(values):
        code = known.get(value)
        if code is None:
            code = known[value] = len(first_rows)
            first_rows.append(row)
        codes[row] = code
    return np.asarray(codes), np.array(first_rows, np.intp)


cdef tuple factorize_words(const uint32_t[::1] words, Py_ssize_t n_rows):
    """Open addressing on fixed-width values. The table is rebuilt larger when a quarter full."""
    cdef int32_t[::1] codes = np.empty(n_rows, np.int32), table
    cdef Py_ssize_t[::1] first_rows
    cdef Py_ssize_t width = words.shape[0] // n_rows, row, slot, count, size = 1024
    while True:
        table, first_rows = np.full(size, -1, np.int32), np.empty(size // 4, np.intp)
        count = row = 0
        with nogil:
            while row < n_rows and count < size // 4:
                slot = hash_words(&words[row * width], width) & (size - 1)
                while table[slot] >= 0 and not same_words(
                    &words[row * width], &words[first_rows[table[slot]] * width], width
                ):
                    slot = (slot + 1) & (size - 1)
                if table[slot] < 0:
                    table[slot], first_rows[count] = count, row
                    count += 1
                codes[row] = table[slot]
                row += 1
        if row == n_rows:
            return np.asarray(codes), np.asarray(first_rows[:count])
        size *= 16


cdef inline Py_ssize_t hash_words(const uint32_t* words, Py_ssize_t width) noexcept nogil:
    cdef uint64_t state = 0
    cdef Py_ssize_t j
    for j in range(width):
        state = (state ^ (state >> 32) ^ words[j]) * GOLDEN
    return state >> 32


cdef inline bint same_words(const uint32_t* a, const uint32_t* b, Py_ssize_t width) noexcept nogil:
    cdef uint32_t difference = 0
    cdef Py_ssize_t j
    for j in range(width):
        difference |= a[j] ^ b[j]
    return difference == 0
