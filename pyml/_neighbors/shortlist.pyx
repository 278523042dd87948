"""Keeps the k least of a stream of candidates, in an order that their arrival cannot change."""

from libc.float cimport FLT_MAX
from libc.math cimport sqrt

from pyml._core.parallel cimport allocate

cdef uint64_t ABOVE_ALL = <uint64_t>0xFFE00000FFFFFFFFULL  # infinity, and the last row number


cdef Shortlist* new_shortlists(list owner, Py_ssize_t count, Py_ssize_t wanted) except NULL:
    cdef Shortlist* lists = <Shortlist*>allocate(owner, count * sizeof(Shortlist))
    cdef Py_ssize_t i, capacity = wanted + max(wanted // 2, 16)
    cdef uint64_t* keys = <uint64_t*>allocate(owner, 8 * count * capacity)
    for i in range(count):
        lists[i].keys, lists[i].wanted, lists[i].capacity = keys + i * capacity, wanted, capacity
    return lists


cdef void restart(Shortlist* shortlist, int32_t excluded) noexcept nogil:
    shortlist.count, shortlist.worst, shortlist.excluded = 0, ABOVE_ALL, excluded


cdef void trim(Shortlist* shortlist) noexcept nogil:
    if shortlist.count >= shortlist.wanted:
        select(shortlist.keys, shortlist.count, shortlist.wanted - 1)
        shortlist.count, shortlist.worst = shortlist.wanted, shortlist.keys[shortlist.wanted - 1]


cdef void finish(Shortlist* shortlist, bint take_root, int32_t* rows,
                 float* distances) noexcept nogil:
    """Write the wanted candidates, nearest first."""
    cdef Py_ssize_t i
    cdef double measure
    trim(shortlist)
    sort(shortlist.keys, shortlist.count)
    for i in range(shortlist.count):
        rows[i], measure = <int32_t>shortlist.keys[i], measure_of(shortlist.keys[i])
        distances[i] = <float>min(sqrt(measure) if take_root else measure, FLT_MAX)


cdef void select(uint64_t* keys, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """Move the key of this rank to its place, and the lesser ones before it. No two are equal."""
    cdef Py_ssize_t low = 0, high = count, middle
    while high - low > 1:
        middle = low + partition(keys + low, high - low)
        if middle == rank:
            break
        low, high = (middle + 1, high) if middle < rank else (low, middle)


cdef inline Py_ssize_t partition(uint64_t* keys, Py_ssize_t count) noexcept nogil:
    """Around a median of three, without a branch on the keys. Returns where the pivot ends up."""
    cdef Py_ssize_t i, n_below = 0, a = count // 4, b = count // 2, c = count - 1 - count // 4
    cdef uint64_t key, pivot = max(min(keys[a], keys[b]), min(max(keys[a], keys[b]), keys[c]))
    i = a if keys[a] == pivot else b
    i = c if keys[c] == pivot else i
    keys[i] = keys[count - 1]
    for i in range(count - 1):
        key = keys[i]
        keys[i] = keys[n_below]
        keys[n_below] = key
        n_below += key < pivot
    keys[count - 1] = keys[n_below]
    keys[n_below] = pivot
    return n_below


cdef void sort(uint64_t* keys, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j, middle
    cdef uint64_t key, other
    while count > 12:
        middle = partition(keys, count)
        sort(keys, middle)
        keys, count = keys + middle + 1, count - middle - 1
    for i in range(1, count):
        key = keys[i]
        for j in range(i):
            other = keys[j]
            keys[j], key = min(key, other), max(key, other)
        keys[i] = key
