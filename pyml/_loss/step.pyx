"""A loss as the middle step of a linear model's sweep over its design."""

cimport cython
from libc.string cimport memcpy, memset

from pyml._core.parallel cimport data_or_null
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block
from pyml._loss.base cimport Run, weighted_sum

import numpy as np

from pyml._loss.base import as_columns


@cython.final
cdef class LossStep(RowStep):
    """Replaces scores by weighted gradients, and sums to the weighted loss.

    `origin` is taken off each column of the targets, and `offsets` are added to the scores. Unless
    the loss is quadratic, a sweep notes in `row_curvature` each row's weighted curvature, summed
    over the outputs.
    """

    def __init__(self, Loss loss, targets, weights, origin=None, offsets=None):
        self.offsets = offsets
        self.loss, self.targets, self.weight_view = loss, as_columns(targets), weights
        self.weights = data_or_null(self.weight_view)
        self.origin = np.zeros(self.targets.shape[1]) if origin is None else origin
        self.traces = self.row_curvature = None if loss.is_quadratic else np.zeros(len(targets))

    cdef double apply(self, const Block* block) noexcept nogil:
        return self.differentiate(block, NULL)

    cdef double differentiate(self, const Block* block, double* by_output) noexcept nogil:
        """`apply`, which also stores weighted curvatures, laid out as the scores, unless NULL."""
        cdef double[MAX_BLOCK_ROWS] targets, values, gradients, curvatures
        cdef const double* weights = self.weights + block.start if self.weights else NULL
        cdef double* traces = NULL if self.traces is None else &self.traces[block.start]
        cdef double* scores
        cdef Py_ssize_t i, k, n_rows = block.n_rows
        for k in range(block.n_outputs):
            scores = block.scores + k * MAX_BLOCK_ROWS
            for i in range(0 if self.offsets is None else n_rows):
                scores[i] += self.offsets[block.start + i, k]
            for i in range(n_rows if weights else 0):  # or a weightless row could give 0 * inf
                scores[i] = scores[i] if weights[i] else 0
        if traces:
            memset(traces, 0, n_rows * sizeof(double))
        for k in range(block.n_outputs):
            for i in range(n_rows if k < self.targets.shape[1] else 0):
                targets[i] = self.targets[block.start + i, k] - self.origin[k]
            if k == 0:
                self.loss.begin(block.scores, MAX_BLOCK_ROWS, targets, n_rows, values)
            scores = block.scores + k * MAX_BLOCK_ROWS
            self.loss.evaluate(Run(n_rows, k, scores, &targets[0], &values[0], &gradients[0],
                                   &curvatures[0]))
            if weights:
                for i in range(n_rows):
                    gradients[i] *= weights[i]
                    curvatures[i] *= weights[i]
            memcpy(scores, gradients, n_rows * sizeof(double))
            for i in range(n_rows if traces else 0):
                traces[i] += curvatures[i]
            if by_output:
                memcpy(by_output + k * MAX_BLOCK_ROWS, curvatures, n_rows * sizeof(double))
        return weighted_sum(values, weights, n_rows)

    cdef double cross_curvature(self, const Block* block, Py_ssize_t i, Py_ssize_t k,
                                Py_ssize_t other) noexcept nogil:
        """After `apply`, -w c_k c_other. A coupled loss's gradient is c less the indicators."""
        cdef double weight = self.weights[block.start + i] if self.weights else 1
        cdef double code = self.targets[block.start + i, 0]
        if weight == 0:
            return 0
        return -((block.scores[k * MAX_BLOCK_ROWS + i] + weight * (code == k))
                 * (block.scores[other * MAX_BLOCK_ROWS + i] / weight + (code == other)))
