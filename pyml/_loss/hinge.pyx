"""The loss of a support vector machine."""

from pyml._loss.base cimport Loss, Run

import numpy as np


cdef class SquaredHinge(Loss):
    """max(0, 1 - sign * score)**2, summed over the outputs: each class against the rest."""

    name = "squared_hinge"
    max_curvature = 2.0
    margin = 1.0

    cdef readonly Py_ssize_t n_classes

    def __init__(self, n_classes, /):
        self.n_classes, self.n_outputs = n_classes, 1 if n_classes == 2 else n_classes

    cdef void evaluate(self, Run run) noexcept nogil:
        cdef Py_ssize_t i
        cdef double sign, shortfall, is_short, positive = run.output + (self.n_outputs == 1)
        for i in range(run.n_rows):
            sign = 2 * <int>(run.targets[i] == positive) - 1
            shortfall = 1 - sign * run.scores[i]
            # A product instead of a branch, which would be mispredicted half the time.
            is_short = <int>(shortfall > 0)
            run.values[i] += is_short * shortfall * shortfall
            run.gradients[i], run.curvatures[i] = -2 * sign * is_short * shortfall, 2 * is_short

    def start(self, targets, weights=None, offsets=None):
        if offsets is not None:
            raise ValueError("The squared hinge loss takes no offsets.")
        return 2 * np.average(self.target_matrix(targets), 0, weights) - 1
