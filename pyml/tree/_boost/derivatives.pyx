"""Each round's loss, and its derivatives in the float32 and the units that trees are grown on."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from pyml._core.parallel cimport round_up
from pyml._core.simd.dispatch cimport kernels
from pyml._loss.base cimport MAX_RUN_ROWS, Run, weighted_sum
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

from pyml._loss.base import as_columns

cdef enum:
    CHUNK = 4096  # rows whose sums are kept apart, so that threads do not change the total
    STRIDE = MAX_RUN_ROWS + 8  # off a power of two, so that outputs do not share cache sets

cdef double LEAST_PROBABILITY = 1e-15  # keeps slow denormals out of the float32 sums
# Against 0, this lowered the best held-out pinball loss by 5% on five trial tables.
cdef double TILT = 2
# On the log scale, a row whose mean is far too high has a gradient but hardly any curvature, and
# would count for nothing in a leaf. So its hessian is at least this share of its gradient.
cdef double LEAST_HESSIAN_SHARE = 0.1


@cython.final
cdef class Derivatives:
    """Those of some `Labelled` rows, whose scores are scores[output, first:]."""

    def __init__(self, objective, rows, scores, Py_ssize_t first, bint is_trained_on, int threads):
        n_outputs = objective.loss.n_outputs
        self.loss, self.rows, self.is_trained_on = objective.loss, rows, is_trained_on
        self.scores, self.first, self.n_rows = scores, first, rows.n_rows
        self.is_given = not self.loss.is_compiled
        self.targets = np.ascontiguousarray(as_columns(rows.targets).T)
        self.gradient_factors = 1 / (objective.curvature_unit * objective.step_unit)
        self.hessian_factors = 1 / objective.curvature_unit
        if self.loss.is_coupled:
            # A round moves all K scores at once, which K / (K - 1) times the curvature allows for.
            self.hessian_factors = n_outputs / (n_outputs - 1.0) / objective.curvature_unit
            self.floor = LEAST_PROBABILITY
        if not self.loss.n_classes and self.loss.max_step < INFINITY:
            self.least_share = LEAST_HESSIAN_SHARE
        self.spreads = objective.spreads if is_trained_on else None
        if self.spreads is not None:
            self.tilts = TILT * np.minimum(self.loss.quantiles, 1 - self.loss.quantiles)
        self.weights = self.rounded_weights = None
        least = self.loss.least_value(rows.targets)
        if rows.weights is not None:
            self.weights, least = rows.weights, least * rows.weights
            self.rounded_weights = np.pad(rows.weights.astype(np.float32), (0, 16))
        self.least_loss = np.sum(least)
        self.threads = min(threads, 1 + self.n_rows * n_outputs // (2 * CHUNK))
        self.gradients, self.hessians = np.zeros(
            (2, n_outputs, round_up(self.n_rows, 16)), np.float32)
        self.scratch = np.zeros((self.threads, (n_outputs + 3) * STRIDE))
        self.chunk_sums = np.empty(((self.n_rows + CHUNK - 1) // CHUNK, n_outputs, 4))

    cdef void update(self, double[:, ::1] sums) noexcept nogil:
        """Per output, the weighted sums of |gradient|, hessian and gradient^2.

        sums[0, 3] is that of the loss. A loss in Python is left to `call_loss`.
        """
        cdef Py_ssize_t chunk, k, j
        run_tasks(update_task, <void*>self, self.chunk_sums.shape[0], self.threads)
        memset(&sums[0, 0], 0, 4 * sums.shape[0] * sizeof(double))
        for chunk in range(self.chunk_sums.shape[0]):
            for k in range(sums.shape[0]):
                for j in range(4):
                    sums[k, j] += self.chunk_sums[chunk, k, j]
        sums[0, 3] -= self.least_loss

    cdef void update_chunk(self, Py_ssize_t chunk, double* scratch) noexcept nogil:
        cdef float[MAX_RUN_ROWS] values
        cdef double* sums = &self.chunk_sums[chunk, 0, 0]
        cdef const float* weights = NULL
        cdef Py_ssize_t k, n_rows, start = chunk * CHUNK, stop = min(start + CHUNK, self.n_rows)
        memset(values, 0, sizeof(values))
        memset(sums, 0, 4 * self.loss.n_outputs * sizeof(double))
        while start < stop:
            n_rows = min(MAX_RUN_ROWS, stop - start)
            if not self.loss.approximate(&self.scores[0, self.first + start],
                                         &self.targets[0, start], n_rows, values,
                                         &self.gradients[0, start], &self.hessians[0, start]):
                sums[3] += self.evaluate(start, n_rows, scratch)
            if self.weights is not None:
                weights = &self.rounded_weights[start]
            for k in range(self.loss.n_outputs if self.is_trained_on else 1):
                kernels.sum_gradients(&self.gradients[k, start], &self.hessians[k, start], values,
                                      weights, n_rows, sums + 4 * k)
            start += n_rows

    cdef double evaluate(self, Py_ssize_t start, Py_ssize_t n_rows, double* scratch) noexcept nogil:
        """Round the exact derivatives of a run of rows, and return their weighted loss."""
        cdef Py_ssize_t i, k, n_outputs = self.loss.n_outputs
        cdef double* values = scratch + n_outputs * STRIDE
        cdef double* exact_gradients = values + STRIDE
        cdef double* exact_hessians = values + 2 * STRIDE
        cdef float* gradients
        cdef float* hessians
        cdef double gradient_factor, hessian_factor, floor = self.floor
        cdef double least_share = self.least_share
        if self.is_given:
            return 0
        for k in range(n_outputs):
            memcpy(scratch + k * STRIDE, &self.scores[k, self.first + start],
                   n_rows * sizeof(double))
        self.loss.begin(scratch, STRIDE, &self.targets[0, start], n_rows, values)
        for k in range(n_outputs):
            self.loss.evaluate(Run(n_rows, k, scratch + k * STRIDE,
                                   &self.targets[k % self.targets.shape[0], start], values,
                                   exact_gradients, exact_hessians))
            for i in range(n_rows if least_share else 0):
                exact_hessians[i] = max(exact_hessians[i], least_share * exact_gradients[i])
            if self.spreads is not None:
                self.tilt(k, start, n_rows, exact_gradients)
            gradients, hessians = &self.gradients[k, start], &self.hessians[k, start]
            gradient_factor, hessian_factor = self.gradient_factors[k], self.hessian_factors[k]
            for i in range(n_rows if self.is_trained_on else 0):
                gradients[i] = <float>(gradient_factor * exact_gradients[i] + floor)
                hessians[i] = <float>(hessian_factor * exact_hessians[i] + floor)
        if self.weights is None:
            return weighted_sum(values, NULL, n_rows)
        return weighted_sum(values, &self.weights[start], n_rows)

    cdef void tilt(self, Py_ssize_t k, Py_ssize_t start, Py_ssize_t n_rows,
                   double* gradients) noexcept nogil:
        """gradient += tilt * error / (|error| + spread)

        A quantile's gradient is the same for all rows on one side, however far, so no split could
        part them. This only steers the splits: the leaves' values come from the true loss.
        """
        cdef Py_ssize_t i, target = k % self.targets.shape[0]
        cdef const double* scores = &self.scores[k, self.first + start]
        cdef const double* targets = &self.targets[target, start]
        cdef double error, tilt = self.tilts[k], spread = self.spreads[target]
        for i in range(n_rows):
            error = scores[i] - targets[i]
            gradients[i] += tilt * error / (fabs(error) + spread)

    cdef int call_loss(self, double[:, ::1] sums) except -1:
        """`update`, for a loss in Python."""
        scores = np.asarray(self.scores)[:, self.first:self.first + self.n_rows].T.copy()
        targets, weights, _ = self.rows
        if self.is_trained_on:
            gradients, hessians = self.loss.derivatives(targets, scores)
            if self.least_share:
                hessians = np.maximum(hessians, self.least_share * gradients)
            with np.errstate(over="ignore"):  # the sums will show it
                np.asarray(self.gradients)[:, :self.n_rows] = (gradients * self.gradient_factors).T
                np.asarray(self.hessians)[:, :self.n_rows] = (hessians * self.hessian_factors).T
        self.update(sums)
        values = self.loss.value(targets, scores)
        sums[0, 3] = values.sum() if weights is None else values @ weights
        return 0


cdef void update_task(void* owner, int chunk, int thread) noexcept nogil:
    (<Derivatives>owner).update_chunk(chunk, &(<Derivatives>owner).scratch[thread, 0])
