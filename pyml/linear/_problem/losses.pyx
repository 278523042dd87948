"""Built-in losses, each as the middle step of a sweep over the design."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from pyml._core.parallel cimport data_or_null
from pyml._core.simd.dispatch cimport kernels
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep
from pyml._linalg.classes cimport class_scores

import numpy as np


cdef class SquaredLoss(RowStep):
    """loss = (score - (y - origin))**2 / 2"""

    cdef const double[:, :] targets
    cdef const double[::1] origin, weight_view
    cdef const double* weights

    def __init__(self, targets, origin, weights):
        self.targets, self.origin, self.weight_view = targets, origin, weights
        self.weights = data_or_null(self.weight_view)

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double error, total = 0
        cdef double* scores
        for k in range(block.n_outputs):
            scores = block.scores + k * MAX_BLOCK_ROWS
            for i in range(block.n_rows):
                error = scores[i] - (self.targets[block.start + i, k] - self.origin[k])
                scores[i] = error * self.weights[block.start + i] if self.weights else error
                total += scores[i] * error
        return total / 2


cdef class ClassLoss(RowStep):
    """A loss of class codes. Each sweep also notes every row's share of the curvature."""

    cdef const int32_t[::1] codes
    cdef const double[::1] weight_view
    cdef const double* weights
    cdef double[::1] traces
    cdef readonly object row_curvature

    def __init__(self, codes, weights):
        self.codes, self.weight_view = codes, weights
        self.weights = data_or_null(self.weight_view)
        self.traces = self.row_curvature = np.zeros(len(codes))

    cdef inline double weight(self, Py_ssize_t row) noexcept nogil:
        return self.weights[row] if self.weights else 1


cdef class LogLoss(ClassLoss):
    """loss = -log softmax(scores)[code]. A single score is the second class's, against zero."""

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef double[2 * MAX_BLOCK_ROWS] pair
        cdef double[MAX_BLOCK_ROWS] weights, own_scores, log_sums
        cdef double* scores = class_scores(block, pair)
        cdef double* traces = &self.traces[block.start]
        cdef Py_ssize_t i, k, n_classes = max(block.n_outputs, 2)
        cdef double probability, total = 0
        for i in range(block.n_rows):
            own_scores[i] = scores[self.codes[block.start + i] * MAX_BLOCK_ROWS + i]
            weights[i], traces[i] = self.weight(block.start + i), 0
        kernels.softmax(scores, MAX_BLOCK_ROWS, n_classes, block.n_rows, log_sums)
        for k in range(n_classes - block.n_outputs, n_classes):
            for i in range(block.n_rows):
                probability = scores[k * MAX_BLOCK_ROWS + i]
                scores[k * MAX_BLOCK_ROWS + i] = weights[i] * probability
                traces[i] += weights[i] * probability * (1 - probability)
        for i in range(block.n_rows):
            scores[self.codes[block.start + i] * MAX_BLOCK_ROWS + i] -= weights[i]
            total += weights[i] * (log_sums[i] - own_scores[i])
        if block.n_outputs == 1:
            memcpy(block.scores, pair + MAX_BLOCK_ROWS, block.n_rows * sizeof(double))
        return total


cdef class SquaredHinge(ClassLoss):
    """loss = sum over outputs of max(0, 1 - sign * score)**2, each class against the rest."""

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef int32_t positive
        cdef double sign, shortfall, weight, total = 0
        cdef double* scores
        cdef double* traces = &self.traces[block.start]
        memset(traces, 0, block.n_rows * sizeof(double))
        for k in range(block.n_outputs):
            scores, positive = block.scores + k * MAX_BLOCK_ROWS, k + (block.n_outputs == 1)
            for i in range(block.n_rows):
                sign = 2 * (self.codes[block.start + i] == positive) - 1
                shortfall = 1 - sign * scores[i]
                # A product instead of a branch, which would be mispredicted half the time.
                weight = self.weight(block.start + i) * <int>(shortfall > 0)
                scores[i] = -2 * sign * weight * shortfall
                total += weight * shortfall * shortfall
                traces[i] += 2 * weight
        return total
