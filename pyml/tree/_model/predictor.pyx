"""Sums the leaves of all trees, in tree order, so that a row's scores never depend on its batch."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt, count_chunks, prefetch, round_up
from pyml._core.teams cimport team_size
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep
from pyml.tree._binning.bin_mapper cimport BIN_ROWS
from pyml.tree._binning.feature_matrix cimport FeatureMatrix, Selection
from pyml.tree._model.nodes cimport CLASS_LEAVES, Node, Nodes, add_leaf, goes_right
from pyml.tree._model.router cimport Router

import numpy as np

cdef extern from * nogil:
    bint expect "__builtin_expect"(bint, bint)

cdef enum:
    WALKS = 256  # of a row through a tree, taken side by side
    WALKED_VALUES = 1 << 19  # 4 MB of cells and scores, about a core's share of the cache
    FEWEST_ROUTED_ROWS = 6  # routing a block, however few its rows, costs about five walks


cdef struct Walk:
    int32_t node
    uint16_t row, number


# What one call of `sweep` asks for.
cdef struct Request:
    Py_ssize_t n_trees
    const double* offsets  # by row and output, or NULL
    bint routed, winner_only


@cython.final
cdef class Predictor:
    """Small trees take the byte kernel. Large trees, and batches of a few rows, are walked."""

    cdef Nodes trees
    cdef Router router
    cdef const uint8_t[:, ::1] skipped

    def __init__(self, trees, Router router, skipped=None):
        """Where bit `row` of skipped[tree] is set, that tree leaves that row out. Walks only."""
        self.trees, self.router, self.skipped = Nodes(trees), router, skipped

    def sweep(self, FeatureMatrix table, RowStep step, int threads, bint winner_only=False,
              n_trees=None, const double[:, ::1] offsets=None):
        """Hand the scores of every block of rows to `step`.

        They come from the first `n_trees`, and start at the base plus any offsets[row, output].
        With `winner_only`, a forest leaves a row once the remaining trees cannot change its class.
        """
        cdef bint routed = self.router is not None and table.n_rows >= FEWEST_ROUTED_ROWS
        cdef Py_ssize_t start, n_outputs = self.trees.n_outputs
        cdef Request request = Request(
            n_trees=self.trees.n_trees if n_trees is None else min(n_trees, self.trees.n_trees),
            offsets=NULL, routed=routed,
            winner_only=winner_only and self.trees.outputs[0] == CLASS_LEAVES)
        if offsets is not None:
            if offsets.shape[0] != table.n_rows or offsets.shape[1] != n_outputs:
                raise ValueError(f"The offsets must have the shape {(table.n_rows, n_outputs)}.")
            request.offsets = &offsets[0, 0]
        cdef Py_ssize_t n_read = self.trees.columns.shape[0]
        threads = min(threads, count_chunks(4.0 * table.n_rows * request.n_trees, 2 * threads))
        # A walk takes as many rows as the cache holds, so that each tree is fetched seldom.
        cdef Py_ssize_t size = BIN_ROWS if routed else round_up(
            max(1, min(WALKED_VALUES // (n_read + n_outputs), table.n_rows // (2 * threads) + 1)),
            WALKS if table.n_rows > MAX_BLOCK_ROWS else MAX_BLOCK_ROWS)
        cdef Py_ssize_t stride = size if table.n_rows > WALKS else table.n_rows
        cdef Py_ssize_t n_spare = (self.router.scratch_size if routed
                                   else stride * n_read + size // 8 + 8)
        cdef double[:, ::1] scratch = np.empty((threads, size * n_outputs + n_spare))
        cdef Interrupt interrupt = Interrupt()
        for start in prange(0, table.n_rows, size, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            if not interrupt.requested():
                self.score_rows(table, start, min(size, table.n_rows - start), &request, step,
                                &scratch[threadid(), 0])
        interrupt.reraise()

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
        if request.routed:
            self.router.add_trees(table, start, n_rows, request.n_trees, scores, rest)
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

    cdef void walk(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                   const Request* request, double* scores, double* values) noexcept nogil:
        """Each tree meets all the rows, WALKS at a time, before the next is fetched."""
        cdef Py_ssize_t part, row, n_trees, first = 0, n_read = self.trees.columns.shape[0]
        cdef Py_ssize_t n_parts = (n_rows + WALKS - 1) // WALKS, stride = min(n_rows, WALKS)
        for part in range(n_parts):
            row = part * WALKS
            table.read(Selection(&self.trees.columns[0], n_read, &self.trees.slots[0]), NULL,
                       start + row, min(WALKS, n_rows - row), values + row * n_read, stride)
        cdef uint8_t* settled = <uint8_t*>(values + n_parts * stride * n_read)
        memset(settled, 0, n_rows)
        while first < request.n_trees:
            if request.winner_only and 2 * first > request.n_trees and first % 4 == 0:
                settle(scores, n_rows, self.trees.n_outputs, request.n_trees - first, settled)
            n_trees = min(WALKS // stride, request.n_trees - first)
            for part in range(n_parts):
                row = part * WALKS
                self.add_trees(first, n_trees, start + row, min(WALKS, n_rows - row),
                               values + row * n_read, stride, settled + row,
                               scores + row * self.trees.n_outputs)
            first += n_trees

    cdef void add_trees(self, Py_ssize_t first, Py_ssize_t n_trees, Py_ssize_t start,
                        Py_ssize_t n_rows, const double* values, Py_ssize_t stride,
                        const uint8_t* settled, double* scores) noexcept nogil:
        cdef Walk[WALKS] walks
        cdef int32_t[WALKS] leaves
        cdef Py_ssize_t i, tree, row, n_walks = 0, n_outputs = self.trees.n_outputs
        cdef int32_t[WALKS] rows, outputs
        cdef bint skips = self.skipped is not None
        for tree in range(first, first + n_trees):
            for row in range(n_rows):
                walks[n_walks] = Walk(node=self.trees.starts[tree], row=row, number=n_walks)
                rows[n_walks], outputs[n_walks] = row, self.trees.outputs[tree]
                n_walks += 1 - (self.skipped[tree, (start + row) >> 3] >> (start + row & 7) & 1
                                if skips else settled[row])
        find_leaves(self.trees, walks, n_walks, values, stride, leaves)
        for i in range(n_walks):
            row = rows[i]
            add_leaf(self.trees, outputs[i], &self.trees.nodes[leaves[i]], 1,
                     scores + score_position(row, n_outputs), MAX_BLOCK_ROWS)


cdef inline Py_ssize_t score_position(Py_ssize_t row, Py_ssize_t n_outputs) noexcept nogil:
    """Where a row's first score is. Its others follow at steps of MAX_BLOCK_ROWS."""
    return (row & -MAX_BLOCK_ROWS) * n_outputs + (row & MAX_BLOCK_ROWS - 1)


cdef void settle(const double* scores, Py_ssize_t n_rows, Py_ssize_t n_outputs,
                 Py_ssize_t n_remaining, uint8_t* settled) noexcept nogil:
    """Mark the rows whose top class leads by more than the remaining trees can give."""
    cdef Py_ssize_t row, k
    cdef double top, second
    cdef const double* own
    for row in range(n_rows):
        own = scores + score_position(row, n_outputs)
        top = second = 0
        for k in range(0 if settled[row] else n_outputs):
            second = max(second, min(top, own[k * MAX_BLOCK_ROWS]))
            top = max(top, own[k * MAX_BLOCK_ROWS])
        settled[row] |= top - second > n_remaining + 0.001


cdef void find_leaves(Nodes trees, Walk* walks, Py_ssize_t n_walks, const double* values,
                      Py_ssize_t stride, int32_t* leaves) noexcept nogil:
    """Advance all walks one level at a time, until each is at its leaf.

    A walk's next node is fetched while the others take their turn, and finished walks drop out of
    the list without a branch.
    """
    cdef const Node* nodes = &trees.nodes[0]
    cdef const Py_ssize_t* slots = &trees.slots[0]
    cdef const int32_t* level_sets = &trees.level_sets[0]
    cdef const Node* node
    cdef Py_ssize_t i, n_left, is_split
    cdef int32_t child
    cdef Walk walk
    cdef double value
    while n_walks:
        n_left = 0
        for i in range(n_walks):
            walk = walks[i]
            node, leaves[walk.number] = nodes + walk.node, walk.node
            is_split = node.rule >= 0
            value = values[slots[node.rule >> 2 & -is_split] * stride + walk.row]
            if expect(node.rule & -is_split & 2 or value != value, False):
                child = node.link + goes_right(node, value, level_sets) if is_split else 0
            else:
                child = <uint32_t>node.link + (value > node.value)
            walk.node = child & -is_split
            prefetch(nodes + walk.node)
            walks[n_left] = walk
            n_left += is_split
        n_walks = n_left
