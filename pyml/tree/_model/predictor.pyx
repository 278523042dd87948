"""Sums the leaves of all trees, in tree order, so that a row's scores never depend on its batch."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memchr, memset

from pyml._core.parallel cimport Interrupt, count_chunks, round_up
from pyml._core.teams cimport team_size
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep
from pyml.tree._binning.bin_mapper cimport BIN_ROWS
from pyml.tree._binning.feature_matrix cimport FeatureMatrix, Selection
from pyml.tree._model.nodes cimport CLASS_LEAVES, Nodes, add_leaf
from pyml.tree._model.router cimport Router
from pyml.tree._model.sparse_walk cimport SET_ROWS, SparseRows, find_sparse_leaves, mark_stored
from pyml.tree._model.walks cimport WALKS, Cells, Walk, cells_in_place, cells_of_copy, find_leaves

import numpy as np

cdef enum:
    WALKED_VALUES = 1 << 19  # 4 MB of cells and scores, about a core's share of the cache
    SPARSE_WIDTH = 16  # columns to read for each stored value, from which on bits are faster

cdef enum Method:
    ROUTE, WALK_IN_PLACE, WALK_COPY, WALK_SPARSE


# What one call of `sweep` asks for.
cdef struct Request:
    Method method
    Py_ssize_t n_trees
    const double* offsets  # by row and output, or NULL
    bint winner_only


# Up to WALKS rows that are being walked.
cdef struct Part:
    Py_ssize_t start, n_rows
    Cells cells
    const uint8_t* bins  # for a router of crowns
    const uint8_t* settled
    double* scores


@cython.final
cdef class Predictor:
    """A router takes rows through small trees, or through the crowns of large ones. They walk on.

    Where bit `row` of skipped[tree] is set, that tree leaves that row out; a router must then
    be one of crowns.
    A forest's best class has the most of odds[class] * (share + floor).
    """

    cdef Nodes trees
    cdef Router router
    cdef const uint8_t[:, ::1] skipped
    cdef const double[::1] odds
    cdef double floor

    def __init__(self, Nodes trees, Router router, skipped=None, odds=None, double floor=0):
        self.trees, self.router, self.skipped = trees, router, skipped
        self.odds, self.floor = np.ones(trees.n_outputs) if odds is None else odds, floor

    def sweep(self, FeatureMatrix table, RowStep step, int threads, bint winner_only=False,
              n_trees=None, const double[:, ::1] offsets=None):
        """Hand the scores of every block of rows to `step`.

        They come from the first `n_trees`, and start at the base plus any offsets[row, output].
        With `winner_only`, a forest leaves a row once the remaining trees cannot change its class.
        """
        cdef Py_ssize_t start, n_outputs = self.trees.n_outputs
        cdef Request request = Request(
            self.method_for(table),
            n_trees=self.trees.n_trees if n_trees is None else min(n_trees, self.trees.n_trees),
            offsets=NULL, winner_only=winner_only and self.trees.outputs[0] == CLASS_LEAVES)
        if offsets is not None:
            if offsets.shape[0] != table.n_rows or offsets.shape[1] != n_outputs:
                raise ValueError(f"The offsets must have the shape {(table.n_rows, n_outputs)}.")
            request.offsets = &offsets[0, 0]
        threads = min(threads, count_chunks(16.0 * table.n_rows * request.n_trees, 2 * threads))
        cdef Py_ssize_t size = self.block_rows(request.method, table.n_rows, threads)
        cdef Py_ssize_t n_spare = self.scratch_size(request.method, min(size, table.n_rows))
        cdef Py_ssize_t width = size * n_outputs + n_spare
        # A routed block fetches the rows of the next, so that one should be the same thread's.
        cdef int run = 1 + min(table.n_rows // (8 * size * threads), 15) * (request.method == ROUTE)
        cdef Interrupt interrupt = Interrupt()
        cdef double* scratch = <double*>PyMem_Malloc(threads * width * sizeof(double))
        if scratch == NULL:
            raise MemoryError()
        if 0 < table.n_rows <= size:  # opening a region would take as long as a row does
            with nogil:
                self.score_rows(table, 0, table.n_rows, &request, step, scratch)
        else:
            for start in prange(0, table.n_rows, size, nogil=True, num_threads=team_size(threads),
                                schedule="dynamic", chunksize=run):
                if not interrupt.requested():
                    self.score_rows(table, start, min(size, table.n_rows - start), &request, step,
                                    scratch + threadid() * width)
        PyMem_Free(scratch)
        interrupt.reraise()

    cdef Method method_for(self, FeatureMatrix table) noexcept:
        if self.router is not None and not self.router.has_crowns:
            return ROUTE
        if table.replaced is not None:
            return WALK_COPY
        if table.is_sparse and (table.n_rows * self.trees.columns.shape[0]
                                > SPARSE_WIDTH * table.starts[table.n_rows]):
            return WALK_SPARSE
        return WALK_IN_PLACE if table.is_array else WALK_COPY

    cdef Py_ssize_t block_rows(self, Method method, Py_ssize_t n_rows, int threads) noexcept:
        """A walk takes as many rows as the cache holds, so that each tree is fetched seldom."""
        cdef Py_ssize_t share = n_rows // (2 * threads) + 1
        if method == ROUTE or share <= MAX_BLOCK_ROWS:
            return MAX_BLOCK_ROWS
        if method == WALK_SPARSE:
            return min(round_up(share, WALKS), SET_ROWS)
        cdef Py_ssize_t per_row = self.trees.columns.shape[0] + self.trees.n_outputs
        per_row += 0 if self.router is None else self.router.n_bytes // sizeof(double)
        return round_up(min(WALKED_VALUES // per_row + 1, share), WALKS)

    cdef Py_ssize_t scratch_size(self, Method method, Py_ssize_t n_rows) noexcept:
        """In doubles, besides the scores."""
        cdef Py_ssize_t n_read = self.trees.columns.shape[0], size = n_rows // 8 + 1
        if method == ROUTE:
            return self.router.scratch_size
        if method == WALK_SPARSE:
            return (n_rows + 63) // 64 * n_read
        if method == WALK_COPY:
            size += n_read * (n_rows if n_rows < WALKS else round_up(n_rows, WALKS))
        if self.router is not None:
            size += self.router.scratch_size + round_up(n_rows, BIN_ROWS) // 8 * self.router.n_bytes
        return size

    cdef void score_rows(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                         const Request* request, RowStep step, double* scores) noexcept nogil:
        """Scores are laid out in blocks of MAX_BLOCK_ROWS rows, output by output within each."""
        cdef Py_ssize_t i, k, first = 0, n_outputs = self.trees.n_outputs
        cdef double* rest = scores + round_up(n_rows, MAX_BLOCK_ROWS) * n_outputs
        cdef double base
        cdef Block block
        for k in range(round_up(n_rows, MAX_BLOCK_ROWS) // MAX_BLOCK_ROWS * n_outputs):
            base = self.trees.base[k % n_outputs]
            for i in range(min(round_up(n_rows, 8), MAX_BLOCK_ROWS)):
                scores[k * MAX_BLOCK_ROWS + i] = base
        for i in range(n_rows if request.offsets else 0):
            for k in range(n_outputs):
                scores[score_position(i, n_outputs) + k * MAX_BLOCK_ROWS] += request.offsets[
                    (start + i) * n_outputs + k]
        if request.method == ROUTE:
            self.router.add_trees(table, start, n_rows, request.n_trees, scores, rest)
        elif request.method == WALK_SPARSE:
            self.walk_sparse(table, SparseRows(start, n_rows, (n_rows + 63) // 64, <uint64_t*>rest),
                             request.n_trees, scores)
        else:
            self.walk(table, start, n_rows, request, scores, rest)
        while first < n_rows:
            block = Block(start=start + first, n_rows=min(MAX_BLOCK_ROWS, n_rows - first),
                          n_outputs=n_outputs, scores=scores + first * n_outputs, scratch=NULL)
            if self.trees.divisor != 1:
                for k in range(n_outputs):
                    for i in range(block.n_rows):
                        block.scores[k * MAX_BLOCK_ROWS + i] /= self.trees.divisor
            step.apply(&block)
            first += MAX_BLOCK_ROWS

    cdef void walk_sparse(self, FeatureMatrix table, SparseRows rows, Py_ssize_t n_trees,
                          double* scores) noexcept nogil:
        cdef uint8_t[SET_ROWS] is_skipped
        cdef int32_t[SET_ROWS] leaves
        cdef Py_ssize_t tree, i
        mark_stored(self.trees, table, rows)
        for tree in range(n_trees):
            for i in range(rows.count):
                is_skipped[i] = self.skipped is not None and self.skips(tree, rows.start + i)
            find_sparse_leaves(self.trees, tree, table, rows, is_skipped, leaves)
            for i in range(rows.count):
                if not is_skipped[i]:
                    add_leaf(self.trees, self.trees.outputs[tree], &self.trees.nodes[leaves[i]], 1,
                             scores + score_position(i, self.trees.n_outputs), MAX_BLOCK_ROWS)

    cdef void walk(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                   const Request* request, double* scores, double* values) noexcept nogil:
        """Each tree meets all the rows, WALKS at a time, before the next is fetched."""
        cdef Py_ssize_t i, row, n_trees, first = 0, stride = min(n_rows, WALKS)
        cdef Py_ssize_t n_copied = self.trees.columns.shape[0] * (request.method == WALK_COPY)
        cdef Py_ssize_t n_bytes = 0 if self.router is None else self.router.n_bytes
        cdef double* spare = values + round_up(n_rows, stride) * n_copied
        cdef uint8_t* bins = <uint8_t*>(spare + (self.router.scratch_size if n_bytes else 0))
        cdef uint8_t* settled = bins + round_up(n_rows, BIN_ROWS) * n_bytes
        cdef Py_ssize_t n_parts = (n_rows + WALKS - 1) // WALKS
        # No class can be sure of winning until most trees have voted.
        cdef Py_ssize_t next_look = (min(request.n_trees * 9 // 16 + 1, request.n_trees)
                                     if request.winner_only else request.n_trees)
        cdef Cells cells
        cdef Part part
        memset(settled, 0, n_rows)
        for i in range(n_parts if n_copied else 0):
            row = i * WALKS
            table.read(Selection(&self.trees.columns[0], n_copied, &self.trees.slots[0]), NULL,
                       start + row, min(WALKS, n_rows - row), values + row * n_copied, stride)
        for i in range((n_rows + BIN_ROWS - 1) // BIN_ROWS if n_bytes else 0):
            row = i * BIN_ROWS
            self.router.bin_rows(table, start + row, min(BIN_ROWS, n_rows - row), spare,
                                 bins + row * n_bytes)
        while first < request.n_trees:
            if first == next_look:
                self.settle(scores, n_rows, request.n_trees - first, settled)
                next_look = min(next_look + max(WALKS // stride // 8, 4), request.n_trees)
            n_trees = min(WALKS // stride, next_look - first)
            for i in range(n_parts):
                row = i * WALKS
                cells = (cells_of_copy(self.trees, values + row * n_copied, stride) if n_copied
                         else cells_in_place(table, start + row))
                part = Part(start + row, min(WALKS, n_rows - row), cells, bins + row * n_bytes,
                            settled + row, scores + row * self.trees.n_outputs)
                if memchr(part.settled, 0, part.n_rows):
                    self.add_trees(first, n_trees, &part)
            first += n_trees

    cdef void add_trees(self, Py_ssize_t first, Py_ssize_t n_trees,
                        const Part* part) noexcept nogil:
        cdef Walk[WALKS] walks
        cdef int32_t[WALKS] nodes, rows, outputs
        cdef Py_ssize_t i, tree, row, n_walks = 0, n_outputs = self.trees.n_outputs
        cdef bint may_skip = self.skipped is not None
        for tree in range(first, first + n_trees):
            if self.router is None:
                for row in range(part.n_rows):
                    nodes[row] = self.trees.starts[tree]
            else:
                self.router.leave_crown(tree, part.bins, part.n_rows, nodes)
            for row in range(part.n_rows):
                walks[n_walks] = Walk(nodes[row], row=row, number=n_walks)
                rows[n_walks], outputs[n_walks] = row, self.trees.outputs[tree]
                n_walks += 1 - (self.skips(tree, part.start + row) if may_skip
                                else part.settled[row])
        find_leaves(self.trees, walks, n_walks, part.cells, nodes)
        for i in range(n_walks):
            add_leaf(self.trees, outputs[i], &self.trees.nodes[nodes[i]], 1,
                     part.scores + score_position(rows[i], n_outputs), MAX_BLOCK_ROWS)

    cdef inline uint8_t skips(self, Py_ssize_t tree, Py_ssize_t row) noexcept nogil:
        return self.skipped[tree, row >> 3] >> (row & 7) & 1

    cdef void settle(self, const double* scores, Py_ssize_t n_rows, Py_ssize_t n_remaining,
                     uint8_t* settled) noexcept nogil:
        """Mark the rows whose best class stays so if all the remaining trees vote for another."""
        cdef Py_ssize_t row, k, n_rivals, n_outputs = self.trees.n_outputs
        cdef double top, floor = self.floor * self.trees.divisor
        cdef double reach = floor + n_remaining + 0.001
        cdef const double* own
        for row in range(n_rows):
            if settled[row]:
                continue
            own, top, n_rivals = scores + score_position(row, n_outputs), 0, 0
            for k in range(n_outputs):
                top = max(top, self.odds[k] * (own[k * MAX_BLOCK_ROWS] + floor))
            for k in range(n_outputs):
                n_rivals += self.odds[k] * (own[k * MAX_BLOCK_ROWS] + reach) >= top
            settled[row] = n_rivals == 1  # the best class itself


cdef inline Py_ssize_t score_position(Py_ssize_t row, Py_ssize_t n_outputs) noexcept nogil:
    """Where a row's first score is. Its others follow at steps of MAX_BLOCK_ROWS."""
    return (row & -MAX_BLOCK_ROWS) * n_outputs + (row & MAX_BLOCK_ROWS - 1)
