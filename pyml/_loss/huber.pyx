"""Least squares that resists outliers."""

from libc.math cimport copysign, fabs

from pyml._loss.base cimport Loss, Run

import numpy as np

from pyml._loss.base import residuals
from pyml._loss.quantile import AbsoluteError
from pyml._loss.selection import robust_spreads

DEFAULT_WIDTH = 2.0  # median absolute deviations, which is 1.35 standard deviations of normal data


cdef class Huber(Loss):
    """error**2 / 2 up to a width for each target, and linear beyond. The curvature is its bound."""

    name = "huber"
    max_curvature = 1.0

    cdef readonly object quantiles, quadratic_widths
    cdef const double[::1] widths

    def __init__(self, widths, /):
        self.widths = self.quadratic_widths = np.array(widths, np.float64, ndmin=1)
        self.n_outputs = len(self.widths)
        self.quantiles = np.full(self.n_outputs, 0.5)

    def suited_to(self, targets, weights=None, offsets=None):
        """Widths of NaN are taken from the spread of the targets."""
        if not np.isnan(self.quadratic_widths).any():
            return self
        return Huber(DEFAULT_WIDTH * robust_spreads(residuals(targets, offsets), weights))

    cdef void evaluate(self, Run run) noexcept nogil:
        cdef Py_ssize_t i
        cdef double error, clipped, width = self.widths[run.output]
        for i in range(run.n_rows):
            error = run.scores[i] - run.targets[i]
            clipped = min(fabs(error), width)
            run.values[i] += clipped * (fabs(error) - clipped / 2)
            run.gradients[i], run.curvatures[i] = copysign(clipped, error), 1

    def start(self, targets, weights=None, offsets=None):
        """The median, which is within one width of the minimum."""
        return AbsoluteError(self.n_outputs).start(targets, weights, offsets)
