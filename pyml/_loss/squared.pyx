"""Least squares."""

from pyml._loss.base cimport Loss, Run

import numpy as np

from pyml._loss.base import residuals


cdef class SquaredError(Loss):
    """(score - y)**2 / 2, summed over the targets."""

    name = "squared_error"
    is_quadratic = True
    max_curvature = 1.0

    def __init__(self, n_targets=1, /):
        self.n_outputs = n_targets

    cdef void evaluate(self, Run run) noexcept nogil:
        cdef Py_ssize_t i
        cdef double error
        for i in range(run.n_rows):
            error = run.scores[i] - run.targets[i]
            run.values[i] += error * error / 2
            run.gradients[i], run.curvatures[i] = error, 1

    def start(self, targets, weights=None, offsets=None):
        left = residuals(targets, offsets)
        # Measured from the first row, the mean of a constant is exact.
        return left[0] + np.average(left - left[0], 0, weights)
