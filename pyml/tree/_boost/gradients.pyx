"""The built-in losses of boosting: each round's loss and derivatives, and their cells."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport copysign, exp, fabs
from libc.stdint cimport int64_t

from pyml._core.parallel cimport round_up
from pyml._core.simd.dispatch cimport kernels

import numpy as np

cdef enum:
    CHUNK = 4096  # rows whose sums are kept apart, so that threads do not change the total
    BLOCK = 256

cpdef enum Kind:
    GIVEN  # the caller writes the derivatives
    LOGISTIC
    SOFTMAX
    SQUARED
    HUBER
    QUANTILE
    POISSON


@cython.final
cdef class Gradients:
    """Holds the derivatives of some rows, as `gradients` and `hessians` of (n_outputs, padded)."""

    cdef readonly object gradients, hessians
    cdef float[:, ::1] gradient_view, hessian_view
    cdef const double[::1] targets
    cdef const float[::1] weight_view
    cdef const float* weights
    cdef double[:, ::1] scratch
    cdef double[:, :, ::1] sums
    cdef Kind kind
    cdef double parameter
    cdef Py_ssize_t n_rows, n_outputs
    cdef int threads

    def __init__(self, Kind kind, double parameter, targets, weights, Py_ssize_t n_outputs,
                 int threads):
        self.kind, self.parameter, self.targets = kind, parameter, targets
        self.n_rows, self.n_outputs = len(targets), n_outputs
        self.threads = min(threads, 1 + self.n_rows * n_outputs // (2 * CHUNK))
        padded = round_up(self.n_rows, 16)
        self.gradient_view = self.gradients = np.zeros((n_outputs, padded), np.float32)
        self.hessian_view = self.hessians = np.ones((n_outputs, padded), np.float32)
        if weights is not None:
            self.weight_view = np.pad(weights, (0, 16)).astype(np.float32)
            self.weights = &self.weight_view[0]
        self.scratch = np.zeros((self.threads, (n_outputs + 1) * (BLOCK + 8)))
        self.sums = np.empty(((self.n_rows + CHUNK - 1) // CHUNK, n_outputs, 4))

    def update(self, const double[:, :] scores):
        """Per output, the weighted sums of |gradient|, hessian, gradient^2 and loss."""
        cdef Py_ssize_t chunk
        for chunk in prange(self.sums.shape[0], nogil=True, num_threads=self.threads,
                            schedule="static"):
            self.update_chunk(scores, chunk, &self.scratch[threadid(), 0])
        return np.add.reduce(self.sums.base)

    cdef void update_chunk(self, const double[:, :] scores, Py_ssize_t chunk,
                           double* scratch) noexcept nogil:
        cdef float[BLOCK] losses
        cdef Py_ssize_t i, k, n_rows, start = chunk * CHUNK, stop = min(start + CHUNK, self.n_rows)
        for i in range(BLOCK):
            losses[i] = 0
        self.sums[chunk, :, :] = 0
        while start < stop:
            n_rows = min(BLOCK, stop - start)
            if self.kind == SOFTMAX:
                self.softmax(scores, start, n_rows, scratch, losses)
            elif self.kind != GIVEN:
                self.one_output(&scores[0, start], &self.targets[start], n_rows,
                                &self.gradient_view[0, start], &self.hessian_view[0, start], losses)
            for k in range(self.n_outputs):
                kernels.sum_gradients(&self.gradient_view[k, start], &self.hessian_view[k, start],
                                      losses, self.weights + start if self.weights else NULL,
                                      n_rows, &self.sums[chunk, k, 0])
            start += n_rows

    cdef void one_output(self, const double* scores, const double* targets, Py_ssize_t n_rows,
                         float* gradients, float* hessians, float* losses) noexcept nogil:
        cdef Py_ssize_t i
        cdef double error, clipped, mean, parameter = self.parameter
        if self.kind == LOGISTIC:
            kernels.logistic_gradients(scores, targets, n_rows, gradients, hessians, losses)
        elif self.kind == SQUARED:
            for i in range(n_rows):
                gradients[i] = <float>(scores[i] - targets[i])
                losses[i] = gradients[i] * gradients[i] / 2
        elif self.kind == HUBER:
            for i in range(n_rows):
                error = scores[i] - targets[i]
                clipped = min(fabs(error), parameter)
                gradients[i] = <float>copysign(clipped, error)
                # The parabola that touches the loss from above, so that no step overshoots.
                hessians[i] = <float>(parameter / max(fabs(error), parameter))
                losses[i] = <float>(clipped * (fabs(error) - clipped / 2))
        elif self.kind == QUANTILE:
            for i in range(n_rows):
                error = scores[i] - targets[i]
                gradients[i] = <float>((error > 0) * (1 - parameter) - (error < 0) * parameter)
                losses[i] = <float>(gradients[i] * error)
        else:
            for i in range(n_rows):
                mean = exp(scores[i])
                gradients[i], hessians[i] = <float>(mean - targets[i]), <float>mean
                losses[i] = <float>(mean - targets[i] * scores[i])

    cdef void softmax(self, const double[:, :] scores, Py_ssize_t start, Py_ssize_t n_rows,
                      double* scratch, float* losses) noexcept nogil:
        """The K trees of a round all move at once, which the factor K / (K - 1) allows for."""
        cdef Py_ssize_t i, k, own, stride = BLOCK + 8
        cdef double* log_sums = scratch + self.n_outputs * stride
        cdef double* row
        cdef const double* source
        cdef float* gradients
        cdef float* hessians
        cdef double factor = self.n_outputs / (self.n_outputs - 1.0)
        for k in range(self.n_outputs):
            row, source = scratch + k * stride, &scores[k, start]
            for i in range(n_rows):
                row[i] = source[i]
        kernels.softmax(scratch, stride, self.n_outputs, n_rows, log_sums)
        for k in range(self.n_outputs):
            row = scratch + k * stride
            gradients, hessians = &self.gradient_view[k, start], &self.hessian_view[k, start]
            for i in range(n_rows):
                # The floor keeps slow denormals away.
                gradients[i] = <float>(row[i] + 1e-15)
                hessians[i] = <float>(factor * row[i] * (1 - row[i]) + 1e-15)
        for i in range(n_rows):
            own = <Py_ssize_t>self.targets[start + i]
            self.gradient_view[own, start + i] = <float>(scratch[own * stride + i] - 1)
            losses[i] = <float>(log_sums[i] - scores[own, start + i])
