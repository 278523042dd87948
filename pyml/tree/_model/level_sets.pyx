"""Stores the sets of levels that categorical splits name, for columns of any number of levels.

A set is a header and then its words. A header of n >= 0 announces a bitmap of n words, and one of
-n a rising list of n levels. Each set takes the shorter form, so it never outgrows its list.
"""

from libc.string cimport memcpy, memset

import numpy as np


def pack_level_sets(counts, levels):
    """Set i has the next counts[i] of `levels`, rising. Returns the sets' offsets and the words."""
    cdef const Py_ssize_t[::1] sizes = np.ascontiguousarray(counts, np.intp)
    cdef const int32_t[::1] members = np.ascontiguousarray(levels, np.int32)
    cdef Py_ssize_t[::1] offsets = np.empty(len(sizes), np.intp)
    cdef int32_t[::1] words = np.empty(len(sizes) + len(members), np.int32)
    cdef const int32_t* next_levels = &members[0] if members.shape[0] else NULL
    cdef Py_ssize_t i, end = 0
    with nogil:
        for i in range(sizes.shape[0]):
            offsets[i] = end
            end += write_level_set(next_levels, sizes[i], &words[end])
            next_levels += sizes[i]
    return np.asarray(offsets), np.array(words[:end])


cdef Py_ssize_t write_level_set(const int32_t* levels, Py_ssize_t count,
                                int32_t* words) noexcept nogil:
    """Write the set of some rising levels; return its length, which is at most 1 + count."""
    cdef Py_ssize_t i, n_bitmap_words = levels[count - 1] // 32 + 1 if count else 0
    if n_bitmap_words > count:
        words[0] = -count
        memcpy(words + 1, levels, count * sizeof(int32_t))
        return 1 + count
    words[0] = n_bitmap_words
    memset(words + 1, 0, n_bitmap_words * sizeof(int32_t))
    for i in range(count):
        words[1 + levels[i] // 32] |= <uint32_t>1 << levels[i] % 32
    return 1 + n_bitmap_words


def unpack_level_sets(offsets, const int32_t[::1] words):
    """The counts and the levels that `pack_level_sets` was given, for the sets at some offsets."""
    cdef const Py_ssize_t[::1] headers = np.ascontiguousarray(offsets, np.intp)
    cdef Py_ssize_t[::1] counts = np.empty(len(headers), np.intp)
    cdef Py_ssize_t i, end = 0
    for i in range(headers.shape[0]):
        counts[i] = list_levels(&words[headers[i]], NULL)
    cdef int32_t[::1] levels = np.empty(np.sum(counts) + 1, np.int32)
    for i in range(headers.shape[0]):
        end += list_levels(&words[headers[i]], &levels[end])
    return np.asarray(counts), np.asarray(levels)[:end]


cdef Py_ssize_t list_levels(const int32_t* words, int32_t* out) noexcept nogil:
    """Count the levels of a set, and write them to `out` unless that is NULL."""
    cdef Py_ssize_t i, count = 0
    cdef bint is_list = words[0] < 0
    for i in range(-words[0] if is_list else 32 * <Py_ssize_t>words[0]):
        if is_list or set_contains(words, i):
            if out:
                out[count] = words[1 + i] if is_list else i
            count += 1
    return count
