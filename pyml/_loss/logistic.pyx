"""The log loss, of two classes and of more."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from pyml._core.parallel cimport round_up
from pyml._core.simd.dispatch cimport kernels
from pyml._loss.base cimport MAX_RUN_ROWS, Loss, Run

import numpy as np

from pyml._loss.links import LOGIT, MULTINOMIAL_LOGIT

# Newton's step grows without limit as a class gets rarer. This one multiplies the odds by 55.
MAX_STEP = 4.0
LEAST_SHARE = 1e-12  # keeps the score of an absent class finite


def log_loss(n_classes):
    """Two classes have one score, that of the second. More have one each."""
    return Logistic() if n_classes == 2 else Softmax(n_classes)


cdef class Logistic(Loss):
    """log(1 + exp(score)) - y * score, for y of 0 or 1."""

    name = "logistic"
    link = LOGIT
    n_classes = 2
    max_curvature = 0.25
    max_step = MAX_STEP

    cdef void evaluate(self, Run run) noexcept nogil:
        cdef double[2][MAX_RUN_ROWS] shares
        cdef double[MAX_RUN_ROWS] log_sums
        cdef Py_ssize_t i, size = round_up(run.n_rows, 8) * sizeof(double)
        memset(shares[0], 0, size)
        memcpy(shares[1], run.scores, size)
        kernels.softmax(shares[0], MAX_RUN_ROWS, 2, run.n_rows, log_sums)
        for i in range(run.n_rows):
            run.values[i] += log_sums[i] - run.targets[i] * run.scores[i]
            # p - y and p (1 - p), from both shares, so that no digits are lost as p nears 1.
            run.gradients[i] = shares[1][i] * (1 - run.targets[i]) - shares[0][i] * run.targets[i]
            run.curvatures[i] = shares[0][i] * shares[1][i]

    cdef bint approximate(self, const double* scores, const double* targets, Py_ssize_t n_rows,
                          float* values, float* gradients, float* curvatures) noexcept nogil:
        kernels.logistic_gradients(scores, targets, n_rows, gradients, curvatures, values)
        return True

    def start(self, targets, weights=None, offsets=None):
        return beside_offsets(self, np.diff(log_shares(targets, weights, 2)), targets, weights,
                              offsets)


cdef class Softmax(Loss):
    """log(sum(exp(scores))) - scores[y]"""

    name = "softmax"
    link = MULTINOMIAL_LOGIT
    is_coupled = True
    max_curvature = 0.5
    max_step = MAX_STEP

    def __init__(self, n_classes, /):
        self.n_outputs = n_classes

    @property
    def n_classes(self):
        return self.n_outputs

    cdef void begin(self, double* scores, Py_ssize_t stride, const double* targets,
                    Py_ssize_t n_rows, double* values) noexcept nogil:
        """Turns the scores into the gradients: p - 1 for the row's own class, else p."""
        cdef double[MAX_RUN_ROWS] log_sums, others
        cdef Py_ssize_t i, k
        for i in range(n_rows):
            values[i] = -scores[<Py_ssize_t>targets[i] * stride + i]
        kernels.softmax(scores, stride, self.n_outputs, n_rows, log_sums)
        # p - 1 is minus the sum of the other shares, which loses no digits as p nears 1.
        for i in range(n_rows):
            values[i] += log_sums[i]
            scores[<Py_ssize_t>targets[i] * stride + i] = others[i] = 0
        for k in range(self.n_outputs):
            for i in range(n_rows):
                others[i] += scores[k * stride + i]
        for i in range(n_rows):
            scores[<Py_ssize_t>targets[i] * stride + i] = -others[i]

    cdef void evaluate(self, Run run) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(run.n_rows):
            # p (1 - p), whether the gradient is p or p - 1
            run.gradients[i] = run.scores[i]
            run.curvatures[i] = fabs(run.scores[i]) * fabs(1 - fabs(run.scores[i]))

    def coupling(self, scores):
        return self.link.inverse(scores)

    def start(self, targets, weights=None, offsets=None):
        logs = log_shares(targets, weights, self.n_outputs)
        return beside_offsets(self, logs - logs.mean(), targets, weights, offsets)


def log_shares(codes, weights, n_classes):
    totals = np.bincount(np.ravel(codes).astype(np.intp), weights, n_classes)
    return np.log(np.maximum(totals / totals.sum(), LEAST_SHARE))


def beside_offsets(loss, start, targets, weights, offsets):
    """Offsets leave no closed form, so take Newton's steps, short enough not to overshoot."""
    if offsets is None:
        return start
    start = start - np.average(offsets, 0, weights)
    for _ in range(100):
        gradient, curvature = (np.average(values, 0, weights)
                               for values in loss.derivatives(targets, offsets + start))
        step = np.clip(gradient / (curvature + LEAST_SHARE), -1, 1)
        start -= step
        if np.abs(step).max() < 1e-9:
            break
    return start
