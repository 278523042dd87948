"""Sums the leaves of all trees, in tree order, so that a row's scores never depend on its batch."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint8_t, uint32_t

from pyml._core.parallel cimport Interrupt, count_chunks, round_up
from pyml._core.simd.dispatch cimport ByteNode, kernels
from pyml._design.base cimport MAX_BLOCK_ROWS, Block, RowStep
from pyml.tree._binner cimport BIN_ROWS, Binner
from pyml.tree._nodes cimport Node, Nodes, add_leaf, goes_right
from pyml.tree._table cimport Selection, Table

import numpy as np

cdef enum:
    WALKS = 4096  # of a row through a tree, taken side by side
    WALKED_VALUES = 1 << 15
    FEWEST_ROUTED_ROWS = 24
    TREES_AT_ONCE = 4


@cython.final
cdef class Predictor:
    """Small trees take the byte kernel. Large trees, and batches of a few rows, are walked."""

    cdef Nodes trees
    cdef bint has_categories
    cdef Py_ssize_t any_leaf
    cdef Binner binner
    cdef const uint32_t[:, ::1] splits
    cdef const Py_ssize_t[::1] split_starts, leaf_starts, by_output
    cdef const uint8_t[::1] sets
    cdef const double[::1] leaf_values
    cdef const uint8_t[:, ::1] skipped

    def __init__(self, trees, plan, skipped=None):
        """Where bit `row` of skipped[tree] is set, that tree leaves that row out. Walks only."""
        self.skipped = skipped
        self.trees, self.has_categories = Nodes(trees), len(trees.level_sets) > 0
        self.any_leaf = trees.starts[1] - 1
        if plan is not None:
            self.binner = Binner(plan.bins, trees.n_columns)
            self.splits, self.split_starts, self.sets = plan.splits, plan.split_starts, plan.sets
            self.leaf_values, self.leaf_starts = plan.leaf_values, plan.leaf_starts
            self.by_output = np.argsort(trees.outputs, kind="stable")

    def sweep(self, Table table, RowStep step, int threads):
        """Hand the scores of every block of rows to `step`."""
        cdef bint routed = self.binner is not None and table.n_rows >= FEWEST_ROUTED_ROWS
        cdef Py_ssize_t start, n_outputs = self.trees.n_outputs
        cdef Py_ssize_t n_read = self.trees.columns.shape[0]
        threads = min(threads, count_chunks(4.0 * table.n_rows * self.trees.n_trees, 2 * threads))
        # A walk takes as many rows as the cache holds, so that each tree is fetched seldom.
        cdef Py_ssize_t size = BIN_ROWS if routed else round_up(
            max(1, min(WALKS, WALKED_VALUES // max(n_read, n_outputs),
                       table.n_rows // (4 * threads))), MAX_BLOCK_ROWS)
        cdef Py_ssize_t stride = BIN_ROWS if routed else min(size, table.n_rows)
        cdef double[:, ::1] scratch = np.empty(
            (threads, size * n_outputs + stride * n_read + BIN_ROWS * n_read // 8 * routed + 8))
        cdef Interrupt interrupt = Interrupt()
        for start in prange(0, table.n_rows, size, nogil=True, num_threads=threads,
                            schedule="guided"):
            if not interrupt.requested():
                self.score_rows(table, start, min(size, table.n_rows - start), routed, step,
                                &scratch[threadid(), 0])
        interrupt.reraise()

    cdef void score_rows(self, Table table, Py_ssize_t start, Py_ssize_t n_rows, bint routed,
                         RowStep step, double* scores) noexcept nogil:
        """Scores are laid out in blocks of MAX_BLOCK_ROWS rows, output by output within each."""
        cdef Py_ssize_t i, k, first = 0, n_outputs = self.trees.n_outputs
        cdef double* rest = scores + round_up(n_rows, MAX_BLOCK_ROWS) * n_outputs
        cdef double base
        cdef Block block
        for k in range(round_up(n_rows, MAX_BLOCK_ROWS) // MAX_BLOCK_ROWS * n_outputs):
            base = self.trees.base[k % n_outputs]
            for i in range(min(round_up(n_rows, 8), MAX_BLOCK_ROWS)):
                scores[k * MAX_BLOCK_ROWS + i] = base
        if routed:
            self.route(table, start, n_rows, scores, rest)
        else:
            self.walk(table, start, n_rows, scores, rest)
        while first < n_rows:
            block = Block(start=start + first, n_rows=min(MAX_BLOCK_ROWS, n_rows - first),
                          n_outputs=n_outputs, scores=scores + first * n_outputs, scratch=NULL)
            if self.trees.divisor != 1:
                for k in range(n_outputs):
                    for i in range(block.n_rows):
                        block.scores[k * MAX_BLOCK_ROWS + i] /= self.trees.divisor
            step.apply(&block)
            first += MAX_BLOCK_ROWS

    cdef void route(self, Table table, Py_ssize_t start, Py_ssize_t n_rows, double* scores,
                    double* scratch) noexcept nogil:
        cdef uint8_t[TREES_AT_ONCE][BIN_ROWS] leaves
        cdef (const double*)[TREES_AT_ONCE] values
        cdef uint8_t* bins = <uint8_t*>(scratch + self.binner.scratch_size)
        cdef Py_ssize_t i, j, tree, output, count, done = 0
        cdef double* out
        self.binner.bin_block(table, NULL, start, n_rows, scratch, bins, BIN_ROWS)
        while done < self.trees.n_trees:
            output, count = self.trees.outputs[self.by_output[done]], 0
            while (count < TREES_AT_ONCE and done < self.trees.n_trees
                   and self.trees.outputs[self.by_output[done]] == output):
                tree = self.by_output[done]
                kernels.route(<const ByteNode*>&self.splits[0, 0] + self.split_starts[tree],
                              self.split_starts[tree + 1] - self.split_starts[tree], &self.sets[0],
                              bins, leaves[count])
                values[count] = &self.leaf_values[self.leaf_starts[tree]]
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

    cdef void walk(self, Table table, Py_ssize_t start, Py_ssize_t n_rows, double* scores,
                   double* values) noexcept nogil:
        cdef int32_t[WALKS] leaves
        cdef Py_ssize_t i, tree, output, n_trees, first = 0, n_outputs = self.trees.n_outputs
        cdef int32_t* own
        table.read(Selection(columns=&self.trees.columns[0], count=self.trees.columns.shape[0],
                             slots=&self.trees.slots[0]), NULL, start, n_rows, values, n_rows)
        while first < self.trees.n_trees:
            n_trees = min(max(WALKS // 16 // n_rows, 1), self.trees.n_trees - first)
            for tree in range(n_trees):
                own = &leaves[tree * n_rows]
                for i in range(n_rows):
                    own[i] = self.trees.starts[first + tree]
                for i in range(0 if self.skipped is None else n_rows):
                    own[i] |= -(self.skipped[first + tree, (start + i) >> 3] >> (start + i & 7) & 1)
            find_leaves(self.trees, n_trees, values, n_rows, self.has_categories, leaves)
            for tree in range(n_trees):
                output, own = self.trees.outputs[first + tree], &leaves[tree * n_rows]
                for i in range(n_rows):
                    # A skipped row adds some leaf zero times, which spares a branch.
                    add_leaf(self.trees, output,
                             self.trees.nodes[own[i] if own[i] >= 0 else self.any_leaf].value,
                             own[i] >= 0,
                             scores + (i & -MAX_BLOCK_ROWS) * n_outputs + (i & MAX_BLOCK_ROWS - 1),
                             MAX_BLOCK_ROWS)
            first += n_trees


cdef void find_leaves(Nodes trees, Py_ssize_t n_trees, const double* values, Py_ssize_t n_rows,
                      bint has_categories, int32_t* at) noexcept nogil:
    """Move each at[tree * n_rows + row] from the root to that row's leaf, unless it is -1.

    All unfinished walks advance one level at a time. They do not wait for each other's loads, and
    finished ones drop out of the list without a branch.
    """
    cdef uint32_t[WALKS] active  # the walk's number, and in the upper half its row
    cdef const Node* nodes = &trees.nodes[0]
    cdef const Py_ssize_t* slots = &trees.slots[0]
    cdef const Node* node
    cdef Py_ssize_t i, tree, walk, child, n_left, n_active = 0
    cdef uint32_t entry
    cdef double value
    for tree in range(n_trees):
        for i in range(n_rows):
            walk = tree * n_rows + i
            active[n_active] = walk | i << 16
            n_active += (at[walk] >= 0) & (nodes[max(at[walk], 0)].rule >= 0)
    while n_active:
        n_left = 0
        for i in range(n_active):
            entry = active[i]
            walk = entry & 0xffff
            node = nodes + at[walk]
            value = values[slots[node.rule >> 2] * n_rows + (entry >> 16)]
            if (has_categories and node.rule & 2) or value != value:
                child = node.link + goes_right(node, value, &trees.level_sets[0])
            else:
                child = node.link + (value > node.value)
            at[walk], active[n_left] = child, entry
            n_left += nodes[child].rule >= 0
        n_active = n_left
