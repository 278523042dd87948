"""Keeps track of which rows are in which node."""

cimport cython
from libc.stdint cimport uint16_t
from libc.string cimport memset

from pyml._core.parallel cimport allocate, prefetch
from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.gain cimport Split
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

cdef enum:
    BLOCK_ROWS = 1 << 15  # whose cells and scores stay in the second-level cache
    ALL_ROWS = 2  # the buffer that lists the rows in their own order; 0 and 1 take turns

cdef const uint8_t[::1] ORDERS = np.argsort(
    np.where(np.arange(256)[:, None] >> np.arange(8) & 1, 16 - np.arange(8), np.arange(8))
).astype(np.uint8).ravel()
cdef const uint8_t[::1] AS_GIVEN = np.arange(2, dtype=np.uint8)


@cython.final
cdef class Partition:
    """The rows are cut into blocks, and in each block every node has two lists.

    The LEARNERS choose the splits. The FOLLOWERS are the validation rows and those that sampling
    left out; they go through the finished tree. Children share their parent's stretch of the other
    buffer.
    """

    def __init__(self, BinnedTable table, Frontier frontier, Py_ssize_t n_train, int threads):
        self.table, self.frontier, self.threads = table, frontier, threads
        # A block should have many more rows than the tree has nodes.
        block_rows = max(BLOCK_ROWS, 16 * <Py_ssize_t>frontier.max_nodes)
        self.n_blocks = threads * (1 + table.n_rows // (threads * block_rows))
        steps = np.arange(self.n_blocks + 1)
        train = steps * n_train // self.n_blocks
        held = steps * (table.n_rows - n_train) // self.n_blocks
        self.train_starts, self.block_starts = train, train + held
        self.buffers = buffers = np.zeros((3, table.n_rows + LOOK_AHEAD), np.int32)
        buffers[ALL_ROWS, :table.n_rows] = np.concatenate([
            np.arange(starts[block], starts[block + 1], dtype=np.int32)
            for block in range(self.n_blocks) for starts in (train, n_train + held)])
        self.lists = <RowList*>allocate(
            frontier.memory, 2 * self.n_blocks * (frontier.max_nodes * sizeof(RowList)))

    cdef void plant(self, const uint8_t* is_left_out) noexcept nogil:
        """Put the rows in the root. Without flags, all training rows learn."""
        self.is_left_out = is_left_out
        run_tasks(plant_task, <void*>self, self.n_blocks, self.threads)

    cdef void plant_block(self, int block) noexcept nogil:
        cdef Py_ssize_t start = self.block_starts[block]
        cdef Py_ssize_t n_learners = self.train_starts[block + 1] - self.train_starts[block]
        cdef Py_ssize_t size = self.block_starts[block + 1] - start
        cdef int buffer = 0 if self.is_left_out else ALL_ROWS
        cdef int32_t* rows = &self.buffers[buffer, start]
        if self.is_left_out:
            n_learners = kernels.divide_rows(&self.buffers[ALL_ROWS, start], size, self.is_left_out,
                                             &AS_GIVEN[0], &ORDERS[0], rows)
        self.list_of(LEARNERS, block, 0)[0] = RowList(rows, n_learners, buffer)
        self.list_of(FOLLOWERS, block, 0)[0] = RowList(rows + n_learners, size - n_learners, buffer)

    cdef void divide_batch(self) noexcept nogil:
        """Pass the learners of the frontier's batch on to the children."""
        run_tasks(divide_task, <void*>self, self.n_blocks, self.threads)

    cdef void divide(self, int kind, int block, int node) noexcept nogil:
        cdef const Split* split = &self.frontier.nodes[node].split
        cdef RowList own = self.list_of(kind, block, node)[0]
        cdef int buffer = own.buffer == 0
        cdef int32_t* out = &self.buffers[buffer, own.rows - &self.buffers[own.buffer, 0]]
        cdef uint8_t[256] threshold_sides
        cdef const uint8_t* sides = threshold_sides
        cdef Py_ssize_t n_left
        if self.table.is_categorical[split.feature]:
            sides = &self.frontier.sides.data[split.sides]
        else:
            memset(threshold_sides, 0, split.bin + 1)
            memset(threshold_sides + split.bin + 1, 1, 255 - split.bin)
            threshold_sides[0] = split.missing_right
        if self.table.by_feature is None or self.table.is_wide(split.feature):
            n_left = divide_by_lookup(self.table, split.feature, own, sides, out)
        else:
            n_left = kernels.divide_rows(own.rows, own.size,
                                         &self.table.by_feature[split.feature, 0], sides,
                                         &ORDERS[0], out)
        cdef RowList* children = self.list_of(kind, block, self.frontier.nodes[node].left_child)
        children[0] = RowList(out, n_left, buffer)
        children[1] = RowList(out + n_left, own.size - n_left, buffer)

    cdef void fetch_block(self, int block, const void* words) noexcept nogil:
        """Bring eight bytes for each training row to the cache, faster than leaf by leaf."""
        cdef Py_ssize_t row
        for row in range(self.train_starts[block], self.train_starts[block + 1], 8):
            prefetch(<const char*>words + 8 * row)

    cdef Py_ssize_t count(self, int node) noexcept nogil:
        """Of the learners."""
        cdef int block
        cdef Py_ssize_t total = 0
        for block in range(self.n_blocks):
            total += self.list_of(LEARNERS, block, node).size
        return total


cdef void plant_task(void* partition, int block, int thread) noexcept nogil:
    (<Partition>partition).plant_block(block)


cdef void divide_task(void* partition, int block, int thread) noexcept nogil:
    cdef int node
    for node in (<Partition>partition).frontier.batch[:(<Partition>partition).frontier.n_batch]:
        (<Partition>partition).divide(LEARNERS, block, node)


cdef Py_ssize_t divide_by_lookup(BinnedTable table, int feature, RowList own, const uint8_t* sides,
                                 int32_t* out) noexcept nogil:
    """`divide_rows` for a feature that has no column of bytes."""
    cdef Py_ssize_t right, n_left = 0, last = own.size - 1
    cdef const uint16_t* bins = NULL
    cdef int32_t row
    if table.by_feature is not None:
        bins = table.wide_bins(feature)
    for row in own.rows[:own.size]:
        right = sides[bins[row] if bins else table.sparse_bin(row, feature)]
        out[n_left] = out[last] = row
        n_left += 1 - right
        last -= right
    return n_left
