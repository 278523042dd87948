"""Turns values into bins, for training and for prediction."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from pyml._core.parallel cimport Interrupt, count_chunks, prefetch, round_up
from pyml._core.simd.dispatch cimport GUIDE_TOP, kernels
from pyml._core.teams cimport team_size
from pyml.tree._binning.feature_matrix cimport Column

import numpy as np

cdef enum:
    CACHED_EDGES = 1 << 15  # with their guides, they about fill a second-level cache
    LINE_FEATURES = 16  # float32 cells in a cache line


@cython.final
cdef class BinMapper:
    """The compiled form of `Bins`, for tables of `n_columns` columns."""

    def __init__(self, bins, Py_ssize_t n_columns, int threads=1):
        self.columns, self.n_features = bins.columns, len(bins.columns)
        self.edges, self.starts = bins.search_table
        self.guides = make_guides(self.edges, self.starts, threads)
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
                        Py_ssize_t n_rows, Py_ssize_t first_feature, Py_ssize_t stop_feature,
                        double* scratch, bin_t* out, Py_ssize_t stride) noexcept nogil:
        """out[feature * stride + i] = the bin of row start + i, for up to BIN_ROWS rows."""
        cdef uint16_t[BIN_ROWS] found
        cdef float[BIN_ROWS] floats
        cdef Py_ssize_t feature, i, first
        cdef Selection one = self.selection()
        cdef Column column
        if table.is_sparse:
            table.read(one, rows, start, n_rows, scratch, BIN_ROWS)
        one.count = 1
        for feature in range(first_feature, stop_feature):
            if not (table.is_sparse or rows):
                fetch_part(table.columns[self.columns[feature]], start + BIN_ROWS + feature % 8)
            if table.is_sparse:
                self.find_bins(feature, scratch + self.slots[self.columns[feature]] * BIN_ROWS,
                               n_rows, found)
            elif (table.columns[self.columns[feature]].is_float32 and not rows
                  and self.first_levels[feature] < 0):
                column, first = table.columns[self.columns[feature]], self.starts[feature]
                for i in range(n_rows):
                    floats[i] = (<const float*>(column.data + (start + i) * column.stride))[0]
                kernels.find_float_bins(floats, n_rows, &self.guides[2 * first],
                                        self.starts[feature + 1] - first, found)
            else:
                one.columns = &self.columns[feature]
                table.read(one, rows, start, n_rows, scratch, BIN_ROWS)
                self.find_bins(feature, scratch, n_rows, found)
            for i in range(n_rows):
                out[feature * stride + i] = <bin_t>found[i]


cdef inline void fetch_part(Column column, Py_ssize_t first) noexcept nogil:
    """Every eighth row of the next block. Eight adjacent columns, or rows, share a cache line."""
    cdef Py_ssize_t i
    for i in range(BIN_ROWS // 8):
        prefetch(column.data + (first + 8 * i) * column.stride)


cdef object make_guides(const double[::1] edges, const Py_ssize_t[::1] starts, int threads):
    """The guide of `find_bins` for each feature, at twice the offset of its edges."""
    cdef float[::1] guides = np.empty(2 * edges.shape[0], np.float32)
    cdef Py_ssize_t feature
    threads = min(threads, count_chunks(4.0 * edges.shape[0], 2 * threads))
    for feature in prange(starts.shape[0] - 1, nogil=True, num_threads=team_size(threads),
                          schedule="guided"):
        write_guide(&edges[starts[feature]], starts[feature + 1] - starts[feature],
                    &guides[2 * starts[feature]])
    return guides


cdef void write_guide(const double* edges, Py_ssize_t n_edges, float* guide) noexcept nogil:
    """A level holds every `step`-th edge. The last edge is infinite, and pads the levels."""
    cdef Py_ssize_t i, first = 1, size = n_edges, step = 1, n_leaves = 16
    while size > GUIDE_TOP:
        for i in range(size):
            guide[i] = round_down(edges[min((i + 1) * step, n_edges) - 1])
        guide, size, step = guide + size, round_up(size // 16, 16), 16 * step
    while n_leaves < size:
        n_leaves *= 2
    guide[0], step = 0, step * n_leaves
    while first < n_leaves:
        step //= 2
        for i in range(first):
            guide[first + i] = round_down(edges[min((2 * i + 1) * step, n_edges) - 1])
        first *= 2


cdef inline float round_down(double edge) noexcept nogil:
    """The greatest float32 that is not above the edge, so that both have the same ones above."""
    cdef float rounded = <float>edge
    cdef int32_t bits
    memcpy(&bits, &rounded, sizeof(float))
    bits += (rounded > edge) * (1 if bits < 0 else -1)
    memcpy(&rounded, &bits, sizeof(float))
    return rounded


cdef int fill_bins(BinMapper mapper, FeatureMatrix table, const Py_ssize_t[::1] rows,
                   bin_t[:, :] out, int threads) except -1:
    """A group of features at a time, whose edges stay in the cache for all rows."""
    cdef Py_ssize_t n_rows = out.shape[1], stride = out.strides[0] // sizeof(bin_t)
    cdef Py_ssize_t task, start, first, n_blocks = round_up(n_rows, BIN_ROWS) // BIN_ROWS
    cdef Py_ssize_t group = mapper.n_features if table.is_sparse else round_up(
        CACHED_EDGES * mapper.n_features // mapper.edges.shape[0] + 1, LINE_FEATURES)
    cdef Py_ssize_t n_groups = round_up(mapper.n_features, group) // group
    cdef const Py_ssize_t* row_data = NULL
    if rows is not None:
        row_data = &rows[0]
    threads = min(threads, count_chunks(8.0 * n_rows * mapper.n_features, 2 * threads))
    cdef double[:, ::1] scratch = np.zeros(
        (threads, mapper.scratch_size if table.is_sparse else BIN_ROWS))
    cdef Interrupt interrupt = Interrupt()
    for task in prange(n_groups * n_blocks, nogil=True, num_threads=team_size(threads),
                       schedule="guided"):
        first, start = task // n_blocks * group, task % n_blocks * BIN_ROWS
        if not interrupt.requested():
            mapper.bin_block(table, row_data, start, min(BIN_ROWS, n_rows - start), first,
                             min(first + group, mapper.n_features), &scratch[threadid(), 0],
                             &out[0, start], stride)
    return interrupt.reraise()
