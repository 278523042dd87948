"""Predicts with small trees by sending a block of binned rows through every split at once."""

cimport cython

from pyml._core.simd.dispatch cimport ByteNode, kernels
from pyml._linalg.base cimport MAX_BLOCK_ROWS
from pyml.tree._binning.bin_mapper cimport BIN_ROWS
from pyml.tree._binning.feature_matrix cimport value_at
from pyml.tree._model.nodes cimport VECTOR_LEAVES

import numpy as np

cdef enum:
    TREES_AT_ONCE = 4


@cython.final
cdef class Router:
    """The compiled form of a `BytePlan`: for whole trees, or for their `crowns`."""

    def __init__(self, trees, plan, bint has_crowns):
        self.mapper = BinMapper(plan.bins, trees.n_columns)
        self.splits, self.split_starts = plan.splits, plan.split_starts
        self.leaf_values, self.leaf_starts = plan.leaf_values, plan.leaf_starts
        # Kernels take the address of the first byte, so there is always one.
        self.sets, self.level_bits = np.pad(plan.sets, (0, 1)), np.pad(plan.level_bits, (0, 1))
        self.wide_columns = plan.wide_columns
        self.outputs, self.by_output = trees.outputs, np.argsort(trees.outputs, kind="stable")
        self.n_outputs, self.has_crowns = len(trees.base), has_crowns
        self.n_bytes = 2 * self.mapper.n_features + plan.wide_columns[:, 2].sum()
        per_row = 0 if has_crowns else self.n_outputs + self.n_bytes // sizeof(double) + 1
        self.scratch_size = self.mapper.scratch_size + BIN_ROWS * per_row

    cdef void add_trees(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                        Py_ssize_t n_trees, double* scores, double* scratch) noexcept nogil:
        """Add the first trees to scores[output * MAX_BLOCK_ROWS + row], for up to BIN_ROWS rows."""
        cdef double* values = scratch + BIN_ROWS * self.n_outputs
        cdef uint8_t* bins = <uint8_t*>(values + self.mapper.scratch_size)
        self.bin_rows(table, start, n_rows, values, bins)
        if self.outputs[0] == VECTOR_LEAVES:
            self.add_vector_leaves(bins, n_rows, n_trees, scores, scratch)
        else:
            self.add_scalar_leaves(bins, n_rows, n_trees, scores)

    cdef void bin_rows(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                       double* scratch, uint8_t* bins) noexcept nogil:
        """Write the `n_bytes` of each of up to BIN_ROWS rows."""
        cdef uint8_t* column
        cdef Py_ssize_t i, j
        self.mapper.bin_block(table, NULL, start, n_rows, 0, self.mapper.n_features, scratch, bins,
                              2 * BIN_ROWS)
        for j in range(self.mapper.n_features):  # the two copies that `plan_bytes` describes
            column = bins + 2 * j * BIN_ROWS
            for i in range(BIN_ROWS):
                column[i], column[BIN_ROWS + i] = column[i] + 128, column[i] + 127
        self.look_up_levels(table, start, n_rows, bins + 2 * self.mapper.n_features * BIN_ROWS)

    cdef void leave_crown(self, Py_ssize_t tree, const uint8_t* bins, Py_ssize_t n_rows,
                          int32_t* nodes) noexcept nogil:
        """The node at which each row leaves a tree's crown, for one or more blocks of bins."""
        cdef uint8_t[BIN_ROWS] leaves
        cdef Py_ssize_t i, first = 0
        cdef const double* numbers
        while first < n_rows:
            numbers = self.route_tree(tree, bins + first * self.n_bytes, leaves)
            for i in range(min(BIN_ROWS, n_rows - first)):
                nodes[first + i] = <int32_t>numbers[leaves[i]]
            first += BIN_ROWS

    cdef void look_up_levels(self, FeatureMatrix table, Py_ssize_t start, Py_ssize_t n_rows,
                             uint8_t* out) noexcept nogil:
        """out[j * BIN_ROWS + i] = byte j of the `level_bits` of row i, over all wide columns."""
        cdef (const uint8_t*)[BIN_ROWS] rows
        cdef const uint8_t* bits = &self.level_bits[0]
        cdef Py_ssize_t wide, n_levels, width, first, i, j
        cdef double level
        for wide in range(self.wide_columns.shape[0]):
            n_levels, width = self.wide_columns[wide, 1], self.wide_columns[wide, 2]
            for i in range(n_rows):
                level = value_at(table.columns[self.wide_columns[wide, 0]], start + i)
                rows[i] = bits + width * (<Py_ssize_t>level if level < n_levels else n_levels)
            for first in range(0, width, 64):  # a cache line of each row at a time
                for i in range(n_rows):
                    for j in range(first, min(first + 64, width)):
                        out[j * BIN_ROWS + i] = rows[i][j]
            bits += width * (n_levels + 1)
            out += width * BIN_ROWS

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
        cdef Py_ssize_t tree, i, k, width = self.n_outputs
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
        while done < self.outputs.shape[0]:
            output, count = self.outputs[self.by_output[done]], 0
            while (count < TREES_AT_ONCE and done < self.outputs.shape[0]
                   and self.outputs[self.by_output[done]] == output):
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
