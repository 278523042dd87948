"""Checks a CSR matrix in one pass, since kernels trust its indices."""

from libc.stdint cimport int32_t, int64_t

ctypedef fused index_t:
    int32_t
    int64_t


def is_canonical(matrix):
    """Whether the indices are in range, and rise within each row."""
    starts, indices = matrix.indptr, matrix.indices
    is_plain = [part.flags.c_contiguous and part.flags.aligned for part in (starts, indices)]
    if not (all(is_plain) and starts.dtype == indices.dtype and starts.dtype in ("i4", "i8")):
        return False
    if starts.itemsize == 4:
        return check[int32_t](starts, indices, matrix.shape[1])
    return check[int64_t](starts, indices, matrix.shape[1])


cdef bint check(const index_t[::1] starts, const index_t[::1] indices,
                index_t n_columns) noexcept nogil:
    cdef Py_ssize_t i, n_entries = indices.shape[0], n_rows = starts.shape[0] - 1, n_falls = 0
    cdef index_t start, is_bad = starts[0] != 0 or starts[n_rows] != n_entries
    for i in range(n_rows):
        is_bad |= starts[i + 1] < starts[i]
    for i in range(n_entries):
        is_bad |= (indices[i] < 0) | (indices[i] >= n_columns)
    if is_bad or n_entries < 2:
        return not is_bad
    # The indices may fall only where a row starts.
    for i in range(1, n_entries):
        n_falls += indices[i] <= indices[i - 1]
    for i in range(1, n_rows):
        start = max(1, min(starts[i], n_entries - 1))
        n_falls -= ((start == starts[i]) & (start != starts[i - 1])
                    & (indices[start] <= indices[start - 1]))
    return n_falls == 0
