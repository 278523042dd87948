"""Exact path-dependent Shapley values of trees, in time proportional to nodes x depth.

For a leaf, let z_j be the share of the training weight that its splits on column j let through, and
o_j be 1 if they let the row through. Column i gets the leaf's value times

    (o_i - z_i) * integral from 0 to 1 of the product over j != i of (z_j + (o_j - z_j) t) dt.

The integrand is a polynomial, so Gauss-Legendre quadrature is exact. Its values at the quadrature
points are multiplied on the way down the tree and summed on the way up. Every row visits every
node, and only o_j differs between rows, so a block of rows shares each visit and its divisions.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt
from pyml.tree._binning.feature_matrix cimport FeatureMatrix, Selection
from pyml.tree._model.nodes cimport Node, Nodes, add_leaf, goes_right

import numpy as np

cdef enum:
    BLOCK_ROWS = 64
    BLOCK_VALUES = 1 << 21


# One thread's state while it explains a block. Every array of rows has the row as its last axis.
cdef struct Walk:
    Py_ssize_t n_rows, output, width
    const double* values  # by slot
    double* ratios  # by player: 1 / z so far
    const double** passed  # by player: each row's o so far
    double* out  # by output and player


@cython.final
cdef class Explainer:
    """Columns with the same entry in `players` count as one, as do the parts of a date."""

    cdef Nodes trees
    cdef const double[::1] weights, points, point_weights, ones, expected
    cdef const Py_ssize_t[::1] used_players, player_of_slot
    cdef Py_ssize_t n_points, n_players, n_read, depth

    def __init__(self, trees, players):
        self.trees, self.n_players = Nodes(trees), players.max() + 1
        self.used_players, self.player_of_slot = np.unique(
            players[np.asarray(self.trees.columns)], return_inverse=True)
        self.weights, self.ones = trees.weights(0, len(trees.nodes)), np.ones(BLOCK_ROWS)
        self.depth, self.n_read = greatest_depth(self.trees.nodes), self.trees.columns.shape[0]
        self.n_points = min(self.depth, len(self.used_players)) // 2 + 1
        points, point_weights = np.polynomial.legendre.leggauss(self.n_points)
        self.points, self.point_weights = (points + 1) / 2, point_weights / 2
        self.expected = self.expected_scores()

    def explain(self, FeatureMatrix table, int threads):
        """Values of shape (n_rows, n_outputs, n_players + 1). The last is the expected score."""
        result = np.zeros((table.n_rows, self.trees.n_outputs, self.n_players + 1))
        result[:, :, self.n_players] = self.expected
        cdef double[:, :, ::1] out = result
        cdef Py_ssize_t start, width = self.trees.n_outputs
        cdef Py_ssize_t per_level = self.n_points * (width + 2) + width + 2
        cdef Py_ssize_t per_row = self.n_read * (width + 1) + (self.depth + 1) * per_level
        cdef Py_ssize_t size = max(
            1, min(BLOCK_ROWS, BLOCK_VALUES // per_row, (table.n_rows - 1) // threads + 1))
        cdef double[:, ::1] scratch = np.empty((threads, 2 * self.n_read + size * per_row + 16))
        cdef Interrupt interrupt = Interrupt()
        for start in prange(0, table.n_rows, size, nogil=True, schedule="dynamic",
                            num_threads=min(threads, table.n_rows)):
            self.explain_rows(table, start, min(size, table.n_rows - start), out,
                              &scratch[threadid(), 0], interrupt)
        interrupt.reraise()
        result /= self.trees.divisor
        return result

    cdef object expected_scores(self):
        cdef double[::1] scores = np.array(self.trees.base)
        cdef Py_ssize_t tree, node, root
        for tree in range(self.trees.n_trees):
            root = self.trees.starts[tree]
            for node in range(root, self.trees.starts[tree + 1]):
                if self.trees.nodes[node].rule < 0:
                    add_leaf(self.trees, self.trees.outputs[tree], &self.trees.nodes[node],
                             self.weights[node] / self.weights[root], &scores[0], 1)
        return scores

    cdef void explain_rows(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                           double[:, :, ::1] out, double* scratch,
                           Interrupt interrupt) noexcept nogil:
        cdef Py_ssize_t i, k, player, tree, n_read = self.n_read
        cdef double* values = scratch + 2 * n_read
        cdef double* totals = values + n_read * n_rows
        cdef double* products = totals + self.trees.n_outputs * n_read * n_rows
        cdef Walk walk = Walk(n_rows=n_rows, output=0, width=1, values=values, ratios=scratch,
                              passed=<const double**>(scratch + n_read), out=totals)
        table.read(Selection(&self.trees.columns[0], n_read, &self.trees.slots[0]), NULL, start,
                   n_rows, values, n_rows)
        memset(totals, 0, (products - totals) * sizeof(double))
        for player in range(n_read):
            walk.ratios[player], walk.passed[player] = 1, &self.ones[0]
        for i in range(self.n_points * n_rows):
            products[i] = self.point_weights[i // n_rows]
        for tree in range(self.trees.n_trees):
            if interrupt.requested():
                return
            # A tree with one output is explained as if that were the only one.
            walk.output = min(self.trees.outputs[tree], 0)
            walk.width = self.trees.n_outputs if walk.output else 1
            walk.out = totals + max(self.trees.outputs[tree], 0) * n_read * n_rows
            self.visit(&walk, self.trees.starts[tree], products)
        for i in range(n_rows):
            for k in range(self.trees.n_outputs):
                for player in range(self.used_players.shape[0]):
                    out[start + i, k, self.used_players[player]] = totals[
                        (k * n_read + player) * n_rows + i]

    cdef void visit(self, Walk* walk, Py_ssize_t index, double* products) noexcept nogil:
        """Given the path's products, write after them the sums of value * product over the leaves.

        A mark for each output comes first: a subtree has few classes, and sums for those alone.
        Deeper levels use the memory that follows.
        """
        cdef const Node* node = &self.trees.nodes[index]
        cdef Py_ssize_t i, k, q, side, n_rows = walk.n_rows, size = self.n_points * n_rows
        cdef double* marks = products + size
        cdef double* sums = marks + walk.width
        memset(marks, 0, walk.width * sizeof(double))
        if node.rule < 0:
            add_leaf(self.trees, walk.output, node, 1, marks, 1)
            for k in range(walk.width):
                if marks[k]:
                    scale(products, marks[k], size, sums + k * size)
            return
        cdef double* changes = sums + walk.width * size
        cdef double* passing = changes + size
        cdef double* stopping = passing + n_rows
        cdef double* below = stopping + n_rows
        cdef Py_ssize_t slot = self.trees.slots[node.rule >> 2], player = self.player_of_slot[slot]
        cdef const double* passed = walk.passed[player]
        cdef double share, old = walk.ratios[player]
        for i in range(n_rows):
            stopping[i] = passed[i] * goes_right(node, walk.values[slot * n_rows + i],
                                                 &self.trees.level_sets[0])
            passing[i] = passed[i] - stopping[i]
        for side in range(2):
            share = self.weights[node.link + side] / self.weights[index]
            walk.ratios[player], walk.passed[player] = old / share, passing
            for q in range(self.n_points):
                step_down(self.points[q], share, old, passing, stopping, n_rows,
                          products + q * n_rows, below + q * n_rows, changes + q * n_rows)
            self.visit(walk, node.link + side, below)
            for k in range(walk.width):
                if not below[size + k]:
                    continue
                if not marks[k]:
                    marks[k] = 1
                    memset(sums + k * size, 0, size * sizeof(double))
                for q in range(self.n_points):
                    step_up(below + walk.width + (k + 1) * size + q * n_rows, changes + q * n_rows,
                            n_rows, sums + k * size + q * n_rows,
                            walk.out + (k * self.n_read + player) * n_rows)
            passing, stopping = stopping, passing
        walk.ratios[player], walk.passed[player] = old, passed


cdef inline void step_down(double t, double share, double old, const double* passing,
                           const double* stopping, Py_ssize_t n_rows, const double* products,
                           double* below, double* changes) noexcept nogil:
    """Swap the column's factor at point t for the child's, and find how its credit changes.

    A row passes this split, stops at it, or was stopped above by a split on the same column.
    """
    cdef double ratio = old / share, inverse = 1 / (1 + (old - 1) * t), factor = 1 + (ratio - 1) * t
    cdef double on_pass = share * factor * inverse, on_stop = share * (1 - t) * inverse
    cdef double pass_change = (ratio - 1) / factor - (old - 1) * inverse
    cdef double stop_change = -1 / (1 - t) - (old - 1) * inverse
    cdef Py_ssize_t i
    for i in range(n_rows):
        below[i] = products[i] * (passing[i] * on_pass + stopping[i] * on_stop
                                  + (1 - passing[i] - stopping[i]) * share)
        changes[i] = passing[i] * pass_change + stopping[i] * stop_change


cdef inline void step_up(const double* child_sums, const double* changes, Py_ssize_t n_rows,
                         double* sums, double* credits) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_rows):
        credits[i] += changes[i] * child_sums[i]
        sums[i] += child_sums[i]


cdef inline void scale(const double* values, double factor, Py_ssize_t count,
                       double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = factor * values[i]


cdef Py_ssize_t greatest_depth(const Node[::1] nodes) except -1:
    cdef int[::1] depths = np.zeros(nodes.shape[0], np.intc)
    cdef Py_ssize_t i
    for i in range(nodes.shape[0]):
        if nodes[i].rule >= 0:
            depths[nodes[i].link] = depths[nodes[i].link + 1] = depths[i] + 1
    return np.max(depths)
