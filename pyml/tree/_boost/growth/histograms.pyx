"""The histograms of the nodes that may still be split.

Of two siblings, the histogram of one is `built` from its rows, and that of the other is `derived`
by taking it from their parent's. Histograms are cumulative, which survives subtraction.
"""

cimport cython

from pyml._core.parallel cimport aligned_zeros
from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.cells cimport ALL_PLANES, CELLS, COUNTS, REMAINDERS
from pyml.tree._boost.growth.partition cimport LEARNERS, RowList
from pyml.tree._boost.growth.tiles cimport TILE_CELLS, fill_tile
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

cdef enum:
    HEAD = 8  # a cache line before the first entry, for the `Moments`
    TAIL = 16  # vectors read past the last entry


@cython.final
cdef class Histograms:
    """slots[plane, slot] is a histogram. With `keeps_moments`, its node's `Moments` head it."""

    def __init__(self, Partition partition, Cells cells, FeatureSampler features, bint is_shard):
        self.table, self.partition, self.threads = partition.table, partition, partition.threads
        self.cells, self.features, self.is_shard = cells, features, is_shard
        # Categories need them in every node. Numbers seldom do, but shards cannot ask later.
        self.needs_moments = is_shard or self.table.bins.is_categorical.any()
        # With tiles enough to go round, threads share out features; otherwise rows.
        self.n_partials = 1 if self.table.n_tiles >= 4 * self.threads else self.threads
        self.n_unmerged = 0 if is_shard else self.n_partials - 1  # `own_sums` merges a shard's
        self.make_room(len(cells.planes))
        room = self.table.n_cells if self.table.is_sparse else np.diff(self.table.offsets).max()
        self.scratch = aligned_zeros((self.threads, max(room, TILE_CELLS) + 8)).view(np.int64)
        self.free_slots, self.built, self.derived = np.empty((3, len(self.slots[0])), np.intc)
        self.slot_of = np.zeros(partition.frontier.max_nodes, np.intc)

    cdef int make_room(self, int n_planes) except -1:
        frontier, size = self.partition.frontier, HEAD + self.table.n_cells + TAIL
        self.slots = aligned_zeros((n_planes, frontier.max_held, size)).view(np.int64)
        self.partials = aligned_zeros(
            (n_planes, self.n_partials - 1, frontier.max_batch, size)).view(np.int64)
        return 0

    cdef void plant(self, bint weighs_evidence) noexcept nogil:
        """Make the root, which has slot 0 and no sibling, the next to be filled."""
        cdef int i
        self.keeps_moments = self.needs_moments and weighs_evidence
        self.n_free = self.free_slots.shape[0] - 1
        for i in range(self.n_free):
            self.free_slots[i] = self.n_free - i
        self.built[0], self.derived[0], self.n_pairs = 0, -1, 1

    cdef void add_pair(self, int parent, int built, int derived) noexcept nogil:
        self.n_free -= 1
        self.slot_of[built] = self.free_slots[self.n_free]
        self.slot_of[derived] = self.slot_of[parent]
        self.built[self.n_pairs], self.derived[self.n_pairs] = built, derived
        self.n_pairs += 1

    cdef void release(self, int node) noexcept nogil:
        self.free_slots[self.n_free] = self.slot_of[node]
        self.n_free += 1

    cdef Histogram of(self, int node) noexcept nogil:
        cdef int slot = self.slot_of[node]
        cdef Histogram histogram = Histogram(&self.slots[CELLS, slot, HEAD], NULL, NULL)
        if self.cells.n_planes > COUNTS:
            histogram.counts = &self.slots[COUNTS, slot, HEAD]
        if self.cells.n_planes > REMAINDERS:
            histogram.remainders = &self.slots[REMAINDERS, slot, HEAD]
        return histogram

    cdef Sum root_total(self) noexcept nogil:
        """The last entry of any feature, once the root is filled."""
        cdef Py_ssize_t plane, partial, last = HEAD + self.features.n_entries - 1
        cdef int64_t[ALL_PLANES] totals = [0, 0, 0]
        for plane in range(self.cells.n_planes):
            totals[plane] = self.slots[plane, 0, last]
            for partial in range(self.n_unmerged):
                totals[plane] += self.partials[plane, partial, 0, last]
        return Sum(totals[CELLS], totals[COUNTS], totals[REMAINDERS])

    cdef Moments moments(self, int node) noexcept nogil:
        if self.keeps_moments:
            return (<Moments*>&self.slots[CELLS, self.slot_of[node], 0])[0]
        return sum_moments(self.rows_of(node, 0, 1), &self.cells.planes[CELLS, 0])

    cdef Rows rows_of(self, int node, int part, int n_parts) noexcept nogil:
        cdef int n_blocks = self.partition.n_blocks // n_parts
        return Rows(self.partition.list_of(LEARNERS, part * n_blocks, node), n_blocks,
                    2 * <Py_ssize_t>self.partition.frontier.max_nodes)

    cdef void fill(self) noexcept nogil:
        """Sum the rows of each pair's built node. `complete` does the rest."""
        if self.n_pairs:
            run_tasks(fill_task, <void*>self, self.n_partials * self.table.n_tiles, self.threads)

    cdef int refill_root(self) except -1 nogil:
        """Once the cells have gained planes."""
        if self.slots.shape[0] < self.cells.n_planes:
            with gil:
                self.make_room(self.cells.n_planes)
        self.fill()
        return 0

    cdef void fill_part(self, int partial, int tile, int thread) noexcept nogil:
        cdef int pair, plane
        cdef int64_t* histogram
        cdef Rows rows
        for pair in range(self.n_pairs):
            rows = self.rows_of(self.built[pair], partial, self.n_partials)
            for plane in range(self.cells.n_planes):
                histogram = (&self.partials[plane, partial - 1, pair, 0] if partial
                             else &self.slots[plane, self.slot_of[self.built[pair]], 0])
                fill_tile(self.features, tile, rows, &self.cells.planes[plane, 0],
                          &self.scratch[thread, 0], histogram + HEAD)
                if self.keeps_moments and tile == 0 and plane == CELLS:
                    (<Moments*>histogram)[0] = sum_moments(rows, &self.cells.planes[CELLS, 0])

    cdef void complete(self, int pair, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """For some entries: built = the sum of the threads' parts, and derived = parent - built."""
        cdef int plane, partial
        cdef int64_t* built
        start, stop = HEAD + start, HEAD + stop
        for plane in range(self.cells.n_planes):
            built = &self.slots[plane, self.slot_of[self.built[pair]], start]
            for partial in range(self.n_unmerged):
                kernels.add_cells(&self.partials[plane, partial, pair, start], 1, stop - start,
                                  built)
            if self.derived[pair] >= 0:
                kernels.add_cells(built, -1, stop - start,
                                  &self.slots[plane, self.slot_of[self.derived[pair]], start])

    cdef void complete_moments(self, int pair) noexcept nogil:
        if self.keeps_moments:
            self.complete(pair, -HEAD, 0)

    def own_sums(self):
        """What `fill` found in this shard."""
        planes, slots, entries = self.filled()
        sums = np.asarray(self.slots)[planes, slots, entries]
        sums += np.asarray(self.partials)[planes, :, :self.n_pairs, entries].sum(axis=1)
        return sums.ravel()

    def take_totals(self, totals):
        shape = self.cells.n_planes, self.n_pairs, -1
        np.asarray(self.slots)[self.filled()] = totals.reshape(shape)

    def filled(self):
        slots = np.take(self.slot_of, self.built[:self.n_pairs])
        return slice(self.cells.n_planes), slots, slice(HEAD + self.features.n_entries)


cdef void fill_task(void* histograms, int task, int thread) noexcept nogil:
    cdef int n_tiles = (<Histograms>histograms).table.n_tiles
    (<Histograms>histograms).fill_part(task // n_tiles, task % n_tiles, thread)


cdef Moments sum_moments(Rows rows, const int64_t* cells) noexcept nogil:
    cdef Moments sums = Moments(0, 0, 0, 0)
    cdef RowList own
    cdef Py_ssize_t i
    for i in range(rows.n_lists):
        own = rows.lists[i * rows.stride]
        kernels.add_moments(own.rows, own.size, cells, &sums)
    return sums
