"""Exact path-dependent Shapley values of trees, in time proportional to nodes x depth.

For a leaf, let z_j be the share of the training weight that its splits on column j let through, and
o_j be 1 if they let the row through. Column i gets the leaf's value times

    (o_i - z_i) * integral from 0 to 1 of the product over j != i of (z_j + (o_j - z_j) t) dt.

The integrand is a polynomial, so Gauss-Legendre quadrature is exact. Its values at the quadrature
points are multiplied on the way down the tree and summed on the way up.
"""

cimport cython
from cython.parallel cimport prange, threadid

from pyml._core.parallel cimport Interrupt
from pyml.tree._nodes cimport Node, Nodes, add_leaf, goes_right
from pyml.tree._table cimport Selection, Table

import numpy as np


# One thread's state while it explains one row.
cdef struct Walk:
    const double* values  # by slot
    double* ratios  # by slot: o / z so far
    double* out
    Py_ssize_t output, width


@cython.final
cdef class Explainer:
    cdef Nodes trees
    cdef const double[::1] weights, points, point_weights
    cdef Py_ssize_t n_points, n_columns, depth

    def __init__(self, trees):
        self.trees, self.n_columns = Nodes(trees), trees.n_columns
        self.weights = trees.weights(0, len(trees.nodes))
        self.depth = greatest_depth(self.trees.nodes)
        self.n_points = min(self.depth, self.trees.columns.shape[0]) // 2 + 1
        points, point_weights = np.polynomial.legendre.leggauss(self.n_points)
        self.points, self.point_weights = (points + 1) / 2, point_weights / 2

    def explain(self, Table table, int threads):
        """Values of shape (n_rows, n_outputs, n_columns + 1). The last is the expected score."""
        result = np.zeros((table.n_rows, self.trees.n_outputs, self.n_columns + 1))
        result[:, :, self.n_columns] = self.expected_scores()
        cdef double[:, :, ::1] out = result
        cdef Py_ssize_t row, level_size = self.n_points * (self.trees.n_outputs + 3)
        cdef double[:, ::1] scratch = np.empty(
            (threads, 2 * self.trees.columns.shape[0] + (self.depth + 2) * level_size + 16))
        cdef Interrupt interrupt = Interrupt()
        for row in prange(table.n_rows, nogil=True, num_threads=min(threads, table.n_rows),
                          schedule="dynamic"):
            if not interrupt.requested():
                self.explain_row(table, row, &out[row, 0, 0], &scratch[threadid(), 0])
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
                    add_leaf(self.trees, self.trees.outputs[tree], self.trees.nodes[node].value,
                             self.weights[node] / self.weights[root], &scores[0], 1)
        return scores

    cdef void explain_row(self, Table table, Py_ssize_t row, double* out,
                          double* scratch) noexcept nogil:
        cdef Py_ssize_t i, tree, n_read = self.trees.columns.shape[0]
        cdef Walk walk = Walk(values=scratch, ratios=scratch + n_read, out=out, output=0, width=1)
        cdef double* products = scratch + 2 * n_read
        table.read(Selection(columns=&self.trees.columns[0], count=n_read,
                             slots=&self.trees.slots[0]), NULL, row, 1, scratch, 1)
        for i in range(n_read):
            walk.ratios[i] = 1
        for i in range(self.n_points):
            products[i] = self.point_weights[i]
        for tree in range(self.trees.n_trees):
            # A tree with one output is explained as if that were the only one.
            walk.output = min(self.trees.outputs[tree], 0)
            walk.width = self.trees.n_outputs if walk.output else 1
            walk.out = out + max(self.trees.outputs[tree], 0) * (self.n_columns + 1)
            self.visit(&walk, self.trees.starts[tree], products)

    cdef void visit(self, Walk* walk, Py_ssize_t index, double* products) noexcept nogil:
        """Given the path's products, write after them the sums of value * product over the leaves.

        Deeper levels use the memory that follows.
        """
        cdef const Node* node = &self.trees.nodes[index]
        cdef Py_ssize_t q, k, side, n_points = self.n_points
        cdef double* sums = products + n_points
        for q in range(walk.width * n_points):
            sums[q] = 0
        if node.rule < 0:
            for q in range(n_points):
                add_leaf(self.trees, walk.output, node.value, products[q], sums + q, n_points)
            return
        cdef double* inverses = sums + walk.width * n_points
        cdef double* changes = inverses + n_points
        cdef double* below = changes + n_points
        cdef Py_ssize_t column = node.rule >> 2, slot = self.trees.slots[column]
        cdef Py_ssize_t taken = goes_right(node, walk.values[slot], &self.trees.level_sets[0])
        cdef double share, ratio, factor, total, old = walk.ratios[slot]
        cdef const double* points = &self.points[0]
        for q in range(n_points):
            inverses[q] = 1 / (1 + (old - 1) * points[q])
        for side in range(2):
            share = self.weights[node.link + side] / self.weights[index]
            walk.ratios[slot] = ratio = old / share if side == taken else 0
            for q in range(n_points):
                factor = 1 + (ratio - 1) * points[q]
                below[q] = products[q] * share * factor * inverses[q]
                changes[q] = (ratio - 1) / factor - (old - 1) * inverses[q]
            self.visit(walk, node.link + side, below)
            for k in range(walk.width):
                total = 0
                for q in range(n_points):
                    total += changes[q] * below[(k + 1) * n_points + q]
                    sums[k * n_points + q] += below[(k + 1) * n_points + q]
                walk.out[k * (self.n_columns + 1) + column] += total
        walk.ratios[slot] = old


cdef Py_ssize_t greatest_depth(const Node[::1] nodes) except -1:
    cdef int[::1] depths = np.zeros(nodes.shape[0], np.intc)
    cdef Py_ssize_t i
    for i in range(nodes.shape[0]):
        if nodes[i].rule >= 0:
            depths[nodes[i].link] = depths[nodes[i].link + 1] = depths[i] + 1
    return np.max(depths)
