"""Counts and translates small integer codes, which NumPy would first copy to 64 bits.

A code is a position in a list, where -1 is the last as in Python. Callers keep codes in range.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t

import numpy as np

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused entry_t:
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    N_TALLIES = 4  # in one alone, each addition to a common code would wait for the last


def sum_by_code(const code_t[:] codes, Py_ssize_t n_codes, const double[::1] weights):
    """The weight of the rows that hold each code, or without weights their number."""
    cdef double[:, ::1] tallies = np.zeros((N_TALLIES, n_codes + 1))
    cdef Py_ssize_t i
    cdef bint is_weighted = weights is not None
    with nogil:
        for i in range(codes.shape[0]):
            tallies[i & (N_TALLIES - 1), codes[i] + 1] += weights[i] if is_weighted else 1
    sums = tallies.base.sum(axis=0)
    sums[n_codes] += sums[0]
    return sums[1:]


def recode(const code_t[:] codes, const entry_t[::1] table, entry_t[:] out):
    """out = table[codes]"""
    cdef const entry_t[::1] wrapped = np.append(table[table.shape[0] - 1:], table)
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            out[i] = wrapped[codes[i] + 1]


def look_up(table, codes):
    """table[codes], for entries of 2, 4 or 8 bytes."""
    out, bits = np.empty(len(codes), table.dtype), f"u{table.itemsize}"
    recode(codes, np.ascontiguousarray(table).view(bits), out.view(bits))
    return out
