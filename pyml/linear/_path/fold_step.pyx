"""A compiled loss as the middle step of one sweep for many models."""

cimport cython

from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep
from pyml._loss.base cimport Loss, Run

import numpy as np

from pyml._loss.base import as_columns


@cython.final
cdef class FoldStep(RowStep):
    """Replaces each model's scores by their gradients times its fold's `shares[fold, row]`.

    Notes the unweighted loss in `values[model, row]`.
    """

    cdef Loss loss
    cdef const double[:, ::1] targets, offsets, shares
    cdef const Py_ssize_t[::1] folds
    cdef double[:, ::1] noted
    cdef readonly object values

    def __init__(self, Loss loss, targets, offsets, shares, folds):
        self.loss, self.shares, self.folds = loss, shares, folds
        self.targets = np.ascontiguousarray(as_columns(targets).T)
        self.offsets = None if offsets is None else np.ascontiguousarray(offsets.T)
        self.noted = self.values = np.empty((len(folds), len(targets)))

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t model
        for model in range(self.folds.shape[0]):
            self.differentiate(block.scores + model * self.loss.n_outputs * MAX_BLOCK_ROWS,
                               block.start, block.n_rows, model)
        return 0

    cdef void differentiate(self, double* scores, Py_ssize_t start, Py_ssize_t n_rows,
                            Py_ssize_t model) noexcept nogil:
        cdef double[MAX_BLOCK_ROWS] gradients, curvatures
        cdef const double* shares = &self.shares[self.folds[model], start]
        cdef double* values = &self.noted[model, start]
        cdef Py_ssize_t i, k
        for k in range(0 if self.offsets is None else self.loss.n_outputs):
            for i in range(n_rows):
                scores[k * MAX_BLOCK_ROWS + i] += self.offsets[k, start + i]
        self.loss.begin(scores, MAX_BLOCK_ROWS, &self.targets[0, start], n_rows, values)
        for k in range(self.loss.n_outputs):
            self.loss.evaluate(Run(n_rows, k, scores,
                                   &self.targets[k % self.targets.shape[0], start], values,
                                   &gradients[0], &curvatures[0]))
            for i in range(n_rows):
                scores[i] = shares[i] * gradients[i] if shares[i] else 0
            scores += MAX_BLOCK_ROWS
