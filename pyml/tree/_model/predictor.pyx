"""Sums the leaves of all trees, in tree order, so that a row's scores never depend on its batch."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt, count_chunks, prefetch, round_up
from pyml._core.simd.dispatch cimport ByteNode, kernels
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep
from pyml.tree._binning.bin_mapper cimport BIN_ROWS, BinMapper
from pyml.tree._binning.feature_matrix cimport FeatureMatrix, Selection
from pyml.tree._model.nodes cimport CLASS_LEAVES, VECTOR_LEAVES, Node, Nodes, add_leaf, goes_right

import numpy as np

cdef enum:
    WALKS = 256  # of a row through a tree, taken side by side
    WALKED_VALUES = 1 << 19  # 4 MB of cells and scores, about a core's share of the cache
    FEWEST_ROUTED_ROWS = 24  # the byte kernel costs as much for one row as for BIN_ROWS
    TREES_AT_ONCE = 4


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
    cdef bint has_categories
    cdef BinMapper mapper
    cdef const uint32_t[:, ::1] splits
    cdef const Py_ssize_t[::1] split_starts, leaf_starts, by_output
    cdef const uint8_t[::1] sets
    cdef const double[:, ::1] leaf_values
    cdef const uint8_t[:, ::1] skipped

    def __init__(self, trees, plan, skipped=None):
        """Where bit `row` of skipped[tree] is set, that tree leaves that row out. Walks only."""
        self.skipped = skipped
        self.trees, self.has_categories = Nodes(trees), len(trees.level_sets) > 0
        if plan is not None:
            self.mapper = BinMapper(plan.bins, trees.n_columns)
            self.splits, self.split_starts, self.sets = plan.splits, plan.split_starts, plan.sets
            self.leaf_values, self.leaf_starts = plan.leaf_values, plan.leaf_starts
            self.by_output = np.argsort(trees.outputs, kind="stable")

    def sweep(self, FeatureMatrix table, RowStep step, int threads, bint winner_only=False,
              n_trees=None, const double[:, ::1] offsets=None):
        """Hand the scores of every block of rows to `step`.

        They come from the first `n_trees`, and start at the base plus any offsets[row, output].
        With `winner_only`, a forest leaves a row once the remaining trees cannot change its class.
        """
        cdef bint routed = self.mapper is not None and table.n_rows >= FEWEST_ROUTED_ROWS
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
        cdef Py_ssize_t stride = size if routed or table.n_rows > WALKS else table.n_rows
        cdef Py_ssize_t n_bytes = 2 * BIN_ROWS * self.mapper.n_features if routed else size
        cdef double[:, ::1] scratch = np.empty(
            (threads, (1 + routed) * size * n_outputs + stride * n_read + n_bytes // 8 + 8))
        cdef Interrupt interrupt = Interrupt()
        for start in prange(0, table.n_rows, size, nogil=True, num_threads=threads,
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
            self.route(table, start, n_rows, request.n_trees, scores, rest)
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

    cdef void route(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                    Py_ssize_t n_trees, double* scores, double* scratch) noexcept nogil:
        cdef double* values = scratch + BIN_ROWS * self.trees.n_outputs
        cdef uint8_t* bins = <uint8_t*>(values + self.mapper.scratch_size)
        cdef uint8_t* column
        cdef Py_ssize_t i, j
        self.mapper.bin_block(table, NULL, start, n_rows, values, bins, 2 * BIN_ROWS)
        for j in range(self.mapper.n_features):  # the two copies that `plan_bytes` describes
            column = bins + 2 * j * BIN_ROWS
            for i in range(BIN_ROWS):
                column[i], column[BIN_ROWS + i] = column[i] + 128, column[i] + 127
        if self.trees.outputs[0] == VECTOR_LEAVES:
            self.add_vector_leaves(bins, n_rows, n_trees, scores, scratch)
        else:
            self.add_scalar_leaves(bins, n_rows, n_trees, scores)

    cdef inline const double* route_tree(self, Py_ssize_t tree, const uint8_t* bins,
                                         uint8_t* leaves) noexcept nogil:
        """Write each row's leaf; return the values of the tree's leaves."""
        kernels.route(<const ByteNode*>&self.splits[0, 0] + self.split_starts[tree],
                      self.split_starts[tree + 1] - self.split_starts[tree], &self.sets[0], bins,
                      leaves)
        return &self.leaf_values[self.leaf_starts[tree], 0]

    cdef void add_vector_leaves(self, const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_trees,
                                double* scores, double* sums) noexcept nogil:
        """`sums` holds the scores row by row meanwhile, so that a leaf is added as one vector."""
        cdef uint8_t[BIN_ROWS] leaves
        cdef Py_ssize_t tree, i, k, width = self.trees.n_outputs
        cdef const double* values
        cdef const double* leaf
        for i in range(n_rows):
            for k in range(width):
                sums[i * width + k] = scores[k * MAX_BLOCK_ROWS + i]
        for tree in range(n_trees):
            values = self.route_tree(tree, bins, leaves)
            for i in range(n_rows):
                leaf = values + leaves[i] * width
                for k in range(width):
                    sums[i * width + k] += leaf[k]
        for i in range(n_rows):
            for k in range(width):
                scores[k * MAX_BLOCK_ROWS + i] = sums[i * width + k]

    cdef void add_scalar_leaves(self, const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_trees,
                                double* scores) noexcept nogil:
        """Several trees of one output share each pass over its scores."""
        cdef uint8_t[TREES_AT_ONCE][BIN_ROWS] leaves
        cdef (const double*)[TREES_AT_ONCE] values
        cdef Py_ssize_t i, j, output, count, done = 0
        cdef double* out
        while done < self.trees.n_trees:
            output, count = self.trees.outputs[self.by_output[done]], 0
            while (count < TREES_AT_ONCE and done < self.trees.n_trees
                   and self.trees.outputs[self.by_output[done]] == output):
                if self.by_output[done] < n_trees:
                    values[count] = self.route_tree(self.by_output[done], bins, leaves[count])
                    count += 1
                done += 1
            out = scores + output * MAX_BLOCK_ROWS
            if count == TREES_AT_ONCE:
                for i in range(n_rows):
                    out[i] = (out[i] + values[0][leaves[0][i]] + values[1][leaves[1][i]]
                              + values[2][leaves[2][i]] + values[3][leaves[3][i]])
                continue
            for j in range(count):
                for i in range(n_rows):
                    out[i] += values[j][leaves[j][i]]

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
        find_leaves(self.trees, walks, n_walks, values, stride, self.has_categories, leaves)
        for i in range(n_walks):
            row = rows[i]
            add_leaf(self.trees, outputs[i], self.trees.nodes[leaves[i]].value, 1,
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
                      Py_ssize_t stride, bint has_categories, int32_t* leaves) noexcept nogil:
    """Advance all walks one level at a time, until each is at its leaf.

    A walk's next node is fetched while the others take their turn, and finished walks drop out of
    the list without a branch.
    """
    cdef const Node* nodes = &trees.nodes[0]
    cdef const Py_ssize_t* slots = &trees.slots[0]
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
            if (has_categories and node.rule & -is_split & 2) or value != value:
                child = node.link + goes_right(node, value, &trees.level_sets[0]) if is_split else 0
            else:
                child = <uint32_t>node.link + (value > node.value)
            walk.node = child & -is_split
            prefetch(nodes + walk.node)
            walks[n_left] = walk
            n_left += is_split
        n_walks = n_left
