"""Turns values into bins, for training and for prediction."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, nextafterf
from libc.stdint cimport int32_t, int64_t

from pyml._core.parallel cimport Interrupt, count_chunks, round_up
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size
from pyml.tree._binning.feature_matrix cimport Column, value_at

import numpy as np
from scipy.sparse import csr_array


@cython.final
cdef class BinMapper:
    """The compiled form of `Bins`, for tables of `n_columns` columns."""

    def __init__(self, bins, Py_ssize_t n_columns):
        self.bins, self.columns, self.n_features = bins, bins.columns, len(bins.columns)
        self.edges, self.starts = bins.search_table
        self.guides = make_guides(self.edges, self.starts, False)
        self.float_guides = make_guides(self.edges, self.starts, True)
        self.first_levels, self.counts = bins.first_levels, bins.counts
        slots, read_columns = np.full(n_columns, -1, np.intp), np.unique(bins.columns)
        slots[read_columns] = np.arange(len(read_columns))
        self.read_columns, self.slots = read_columns, slots
        self.scratch_size = len(read_columns) * BIN_ROWS

    def fill(self, FeatureMatrix table, const Py_ssize_t[::1] rows, out, int threads):
        """Write the bins of `rows`, or of all rows, to the columns of out[feature, row]."""
        if out.itemsize == 1:
            fill_bins[uint8_t](self, table, rows, out, threads)
        else:
            fill_bins[uint16_t](self, table, rows, out, threads)

    def bin_entries(self, FeatureMatrix table):
        """The bins of a sparse table as CSR, by row and feature, without each feature's zero."""
        cdef Py_ssize_t row, entry, feature, n_kept = 0, n_entries = table.starts[table.n_rows]
        cdef const Py_ssize_t[::1] zero_bins = self.bins.zero_bins
        cdef int64_t[::1] starts = np.zeros(table.n_rows + 1, np.int64)
        cdef int32_t[::1] features = np.empty(n_entries, np.int32)
        cdef uint16_t[::1] bins = np.empty(n_entries, np.uint16)
        cdef double value
        with nogil:
            for row in range(table.n_rows):
                for entry in range(table.starts[row], table.starts[row + 1]):
                    features[n_kept] = feature = self.slots[table.indices[entry]]
                    if feature >= 0:
                        value = value_at(table.columns[0], entry)
                        self.find_bins(feature, &value, 1, &bins[n_kept])
                        n_kept += bins[n_kept] != zero_bins[feature]
                starts[row + 1] = n_kept
        narrow_starts = starts.base.astype(np.int32 if n_kept < 2**31 else np.int64)
        return csr_array((bins.base[:n_kept], features.base[:n_kept], narrow_starts),
                         (table.n_rows, self.n_features))

    cdef void find_bins(self, Py_ssize_t feature, const double* values, Py_ssize_t n_values,
                        uint16_t* bins) noexcept nogil:
        cdef Py_ssize_t i, start = self.starts[feature], first = self.first_levels[feature]
        cdef double position, n_bins = self.counts[feature]
        if first >= 0:
            for i in range(n_values):
                position = values[i] + (1 - first)
                bins[i] = <uint16_t>(position if 0 < position < n_bins else 0)
            return
        kernels.find_bins(values, n_values, &self.edges[start], &self.guides[2 * start],
                          self.starts[feature + 1] - start, bins)

    cdef Selection selection(self) noexcept nogil:
        return Selection(columns=&self.read_columns[0], count=self.read_columns.shape[0],
                         slots=&self.slots[0])

    cdef void bin_block(self, FeatureMatrix table, const Py_ssize_t* rows, Py_ssize_t start,
                        Py_ssize_t n_rows, double* scratch, bin_t* out,
                        Py_ssize_t stride) noexcept nogil:
        """out[feature * stride + i] = the bin of row start + i, for up to BIN_ROWS rows."""
        cdef uint16_t[BIN_ROWS] found
        cdef float[BIN_ROWS] floats
        cdef Py_ssize_t feature, i, first
        cdef Selection one = self.selection()
        cdef Column column
        if table.is_sparse:
            table.read(one, rows, start, n_rows, scratch, BIN_ROWS)
        one.count = 1
        for feature in range(self.n_features):
            if table.is_sparse:
                self.find_bins(feature, scratch + self.slots[self.columns[feature]] * BIN_ROWS,
                               n_rows, found)
            elif (table.columns[self.columns[feature]].is_float32 and not rows
                  and self.first_levels[feature] < 0):
                column, first = table.columns[self.columns[feature]], self.starts[feature]
                for i in range(n_rows):
                    floats[i] = (<const float*>(column.data + (start + i) * column.stride))[0]
                kernels.find_float_bins(floats, n_rows, &self.float_guides[2 * first],
                                        self.starts[feature + 1] - first, found)
            else:
                one.columns = &self.columns[feature]
                table.read(one, rows, start, n_rows, scratch, BIN_ROWS)
                self.find_bins(feature, scratch, n_rows, found)
            for i in range(n_rows):
                out[feature * stride + i] = <bin_t>found[i]


cdef object make_guides(const double[::1] edges, const Py_ssize_t[::1] starts, bint down):
    """The guide of `find_bins` for each feature, at twice the offset of its edges."""
    cdef float[::1] guides = np.full(2 * edges.shape[0], np.inf, np.float32)
    cdef Py_ssize_t feature, i, level, size
    for feature in range(starts.shape[0] - 1):
        level, size = 2 * starts[feature], starts[feature + 1] - starts[feature]
        for i in range(size):
            guides[level + i] = <float>edges[starts[feature] + i]
            if down and guides[level + i] > edges[starts[feature] + i]:
                guides[level + i] = nextafterf(guides[level + i], -INFINITY)
        while size > 16:
            for i in range(size // 16):
                guides[level + size + i] = guides[level + 16 * i + 15]
            level, size = level + size, round_up(size // 16, 16)
    return guides


cdef int fill_bins(BinMapper mapper, FeatureMatrix table, const Py_ssize_t[::1] rows,
                   bin_t[:, :] out, int threads) except -1:
    cdef Py_ssize_t start, n_rows = out.shape[1], stride = out.strides[0] // sizeof(bin_t)
    cdef const Py_ssize_t* row_data = NULL
    if rows is not None:
        row_data = &rows[0]
    threads = min(threads, count_chunks(8.0 * n_rows * mapper.n_features, 2 * threads))
    cdef double[:, ::1] scratch = np.zeros(
        (threads, mapper.scratch_size if table.is_sparse else BIN_ROWS))
    cdef Interrupt interrupt = Interrupt()
    for start in prange(0, n_rows, BIN_ROWS, nogil=True, num_threads=team_size(threads),
                        schedule="static"):
        if not interrupt.requested():
            mapper.bin_block(table, row_data, start, min(BIN_ROWS, n_rows - start),
                             &scratch[threadid(), 0], &out[0, start], stride)
    return interrupt.reraise()
