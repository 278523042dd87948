"""Losses whose minimum is a quantile. They have no curvature, so 1 stands in for it."""

from pyml._loss.base cimport Loss, Run

import numpy as np

from pyml._loss.base import residuals
from pyml._loss.selection import weighted_quantile


cdef class Pinball(Loss):
    """max(q * (y - score), (q - 1) * (y - score)), with a quantile q for each output."""

    name = "quantile"

    cdef readonly object quantiles
    cdef const double[::1] shares
    cdef double factor

    def __init__(self, quantiles, /):
        self.shares = self.quantiles = np.array(quantiles, np.float64, ndmin=1)
        self.n_outputs, self.factor = len(self.quantiles), 1

    cdef void evaluate(self, Run run) noexcept nogil:
        cdef Py_ssize_t i
        cdef double error, slope, share = self.shares[run.output]
        cdef double above = self.factor * (1 - share), below = self.factor * share
        for i in range(run.n_rows):
            error = run.scores[i] - run.targets[i]
            slope = <int>(error > 0) * above - <int>(error < 0) * below
            run.values[i] += slope * error
            run.gradients[i], run.curvatures[i] = slope, 1

    def predict(self, scores):
        return scores if np.ptp(self.quantiles) == 0 else uncross(scores, self.quantiles)

    def start(self, targets, weights=None, offsets=None):
        left = np.broadcast_to(residuals(targets, offsets), (len(targets), self.n_outputs))
        return np.array([weighted_quantile(column, weights, share)
                         for column, share in zip(left.T, self.quantiles)])


cdef class AbsoluteError(Pinball):
    """|score - y|, summed over the targets."""

    name = "absolute_error"

    def __init__(self, n_targets=1, /):
        super().__init__([0.5] * n_targets)
        self.factor = 2


def uncrossing_order(scores, quantiles):
    """For each row and quantile, the output whose score has that quantile's rank."""
    return np.argsort(scores, axis=1, kind="stable")[:, np.argsort(np.argsort(quantiles))]


def uncross(scores, quantiles):
    """Sorted scores are never further from the true quantiles (Chernozhukov et al., 2010)."""
    return np.take_along_axis(scores, uncrossing_order(scores, quantiles), axis=1)
