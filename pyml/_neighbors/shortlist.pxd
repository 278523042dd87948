from libc.stdint cimport int32_t, uint64_t


# The best candidates so far for one query. A key is a measure's leading bits, then a row number.
cdef struct Shortlist:
    uint64_t* keys
    Py_ssize_t count, wanted, capacity
    uint64_t worst  # no key from here on can be among the wanted
    int32_t excluded


cdef union Bits:
    double number
    uint64_t pattern


cdef Shortlist* new_shortlists(list owner, Py_ssize_t count, Py_ssize_t wanted) except NULL
cdef void restart(Shortlist* shortlist, int32_t excluded) noexcept nogil
cdef void trim(Shortlist* shortlist) noexcept nogil
cdef void select(uint64_t* keys, Py_ssize_t count, Py_ssize_t rank) noexcept nogil
cdef void sort(uint64_t* keys, Py_ssize_t count) noexcept nogil
cdef void finish(Shortlist* shortlist, bint take_root, int32_t* rows,
                 float* distances) noexcept nogil


cdef inline uint64_t key_of(double measure, int32_t row) noexcept nogil:
    cdef Bits bits
    bits.number = measure
    return bits.pattern >> 31 << 32 | <uint64_t>row


cdef inline void offer(Shortlist* shortlist, double measure, int32_t row) noexcept nogil:
    cdef uint64_t key = key_of(measure, row)
    shortlist.keys[shortlist.count] = key
    shortlist.count += (key < shortlist.worst) & (row != shortlist.excluded)
    if shortlist.count == shortlist.capacity:
        trim(shortlist)


cdef inline double measure_of(uint64_t key) noexcept nogil:
    cdef Bits bits
    bits.pattern = key >> 32 << 31
    return bits.number


cdef inline double bound(const Shortlist* shortlist) noexcept nogil:
    """No larger measure can be among the wanted."""
    return measure_of(shortlist.worst) * (1 + 1e-6)
