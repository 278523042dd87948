"""Losses of counts and amounts, whose variance grows as a power of their mean."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, exp, fabs

from pyml._core.simd.dispatch cimport kernels
from pyml._loss.base cimport MAX_RUN_ROWS, Loss, Run

import numpy as np
from scipy.special import logsumexp

from pyml._loss.base import as_columns
from pyml._loss.links import LOG
from pyml._loss.selection import weighted_quantile

cdef double MAX_VECTOR_EXPONENT = 600
TINY = np.finfo(float).tiny


cdef class Tweedie(Loss):
    """Half the deviance, for a power p from 1 (Poisson) to 2 (gamma). The mean is exp(score).

    Up to a constant it is mean**(2 - p) / (2 - p) - y * mean**(1 - p) / (1 - p), where the score
    takes the place of mean**0 / 0.
    """

    link = LOG
    lowest_target = 0.0
    max_step = 1.0  # the curvature changes by up to a factor of e over this step

    cdef readonly double power

    def __init__(self, power, n_targets=1, /):
        self.power, self.n_outputs = power, n_targets

    @property
    def name(self):
        return {1: "poisson", 2: "gamma"}.get(self.power, "tweedie")

    @property
    def takes_lowest_target(self):
        return self.power < 2

    cdef void evaluate(self, Run run) noexcept nogil:
        cdef Py_ssize_t i
        cdef double[MAX_RUN_ROWS] expected, observed
        cdef double up = 2 - self.power, down = 1 - self.power
        cdef double inverse_up = 1 / up if up else 0, inverse_down = 1 / down if down else 0
        raise_means(run, up, INFINITY, expected)
        raise_means(run, down, DBL_MAX, observed)  # finite, so that a target of zero gives zero
        for i in range(run.n_rows):
            observed[i] *= run.targets[i]
            run.values[i] += ((expected[i] * inverse_up if up else run.scores[i])
                              - observed[i] * (inverse_down if down else run.scores[i]))
        for i in range(run.n_rows):
            run.gradients[i] = expected[i] - observed[i]
            run.curvatures[i] = up * expected[i] - down * observed[i]

    def least_value(self, targets):
        """The value at mean = y."""
        y, p = as_columns(targets), self.power
        if p == 1:
            return (y - y * np.log(np.maximum(y, TINY))).sum(axis=1)
        return (np.log(y) + 1 if p == 2 else y**(2 - p) / ((2 - p) * (p - 1))).sum(axis=1)

    def start(self, targets, weights=None, offsets=None):
        y, p = as_columns(targets), self.power
        mean = np.average(y, 0, weights)
        if not mean.all():
            raise ValueError(f"The {self.name} loss needs a y that is not zero in every row.")
        if offsets is None:
            return np.log(mean)
        # exp(start) = sum(w y exp((1 - p) offset)) / sum(w exp((2 - p) offset))
        w = np.ones((len(y), 1)) if weights is None else weights[:, None]
        return logsumexp((1 - p) * offsets, 0, w * y) - logsumexp((2 - p) * offsets, 0, w)

    def curvature_unit(self, targets, weights=None):
        """That of the median positive target: 1 for rare counts, in any units."""
        medians = [weighted_quantile(y[y > 0], None if weights is None else weights[y > 0], 0.5)
                   if y.any() else 1 for y in as_columns(targets).T]
        return np.array(medians) ** (2 - self.power)


cdef inline void raise_means(Run run, double power, double cap, double* out) noexcept nogil:
    """exp(power * score) up to `cap`: in vectors, but for rare exponents out of their range."""
    cdef Py_ssize_t i
    if not power:
        for i in range(run.n_rows):
            out[i] = 1
        return
    kernels.exponentials(run.scores, power, run.n_rows, out)
    for i in range(run.n_rows):
        if not fabs(power * run.scores[i]) < MAX_VECTOR_EXPONENT:
            out[i] = min(exp(power * run.scores[i]), cap)
