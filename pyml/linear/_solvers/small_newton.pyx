"""Damped Newton steps for a small classifier, where Python would cost more than the arithmetic."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memset
from scipy.linalg.cython_lapack cimport dposv

from pyml._core.parallel cimport round_up
from pyml._core.simd.dispatch cimport kernels
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep

import numpy as np

cdef int MAX_HALVINGS = 20
cdef double SUFFICIENT_FALL = 1e-4


def newton_steps(problem, start, bint is_hinge, int max_steps):
    """Theta and the steps taken. It gives up on any trouble, so the caller must check theta."""
    cdef SmallProblem small = SmallProblem(problem, is_hinge)
    cdef double[:, ::1] theta = start.copy(), trial = np.empty(start.shape)
    cdef double[:, ::1] step = np.empty(start.shape), scale = problem.objective.gradient_scale
    cdef double value = small.evaluate(theta), tol = problem.objective.settings.tol
    cdef double violation, descent, reached = 0, length
    cdef Py_ssize_t k, j
    cdef int n_steps = 0
    while n_steps < max_steps:
        violation = 0
        for k in range(small.n_outputs):
            for j in range(small.width):
                violation = max(violation, fabs(small.gradient[k, j]) * scale[k, j])
        if not violation > tol:
            break
        descent = small.newton_step(problem.damping(violation), step)
        if not descent < 0:
            break
        length = 1
        for _ in range(MAX_HALVINGS):
            for k in range(small.n_outputs):
                for j in range(small.width):
                    trial[k, j] = theta[k, j] + length * step[k, j]
            reached = small.evaluate(trial)
            if reached < value + SUFFICIENT_FALL * length * descent:
                break
            length /= 2
        else:
            break
        theta, trial, value, n_steps = trial, theta, reached, n_steps + 1
    return theta.base, n_steps


@cython.final
cdef class SmallProblem:
    """The centred columns and a column of ones, each padded to whole blocks of rows."""

    cdef Py_ssize_t n_rows, n_outputs, width
    cdef bint is_hinge
    cdef double ridge, total_weight
    cdef RowStep loss
    cdef const int32_t[::1] codes
    cdef const double[::1] weights
    cdef double[:, ::1] columns, gradient, scaled, products, hessian
    cdef double[:, :, ::1] factors  # by block: the weighted derivatives at the last point

    def __init__(self, problem, bint is_hinge):
        design, settings = problem.moments.design, problem.objective.settings
        self.n_rows, self.width = design.n_rows, design.n_columns + 1
        self.n_outputs, self.is_hinge = len(problem.objective.unit), is_hinge
        self.ridge, self.total_weight = settings.lambda2, problem.moments.total_weight
        self.loss, self.codes = problem.step, problem.rows.codes
        self.weights = problem.rows.counts()
        cdef Py_ssize_t height = round_up(self.width, 8), size = self.n_outputs * self.width
        self.columns = columns = np.zeros((height, round_up(self.n_rows, MAX_BLOCK_ROWS)))
        np.subtract(design.dense_columns(np.arange(design.n_columns)),
                    problem.mean_loss.lever[:, None], columns[:design.n_columns, :self.n_rows])
        columns[design.n_columns, :self.n_rows] = settings.fit_intercept
        self.factors = np.zeros(
            (columns.shape[1] // MAX_BLOCK_ROWS, self.n_outputs, MAX_BLOCK_ROWS))
        self.gradient, self.hessian = np.empty((self.n_outputs, height)), np.empty((size, size))
        self.scaled, self.products = np.empty((height, MAX_BLOCK_ROWS)), np.empty((height, height))

    cdef Block block(self, Py_ssize_t number) noexcept:
        cdef Py_ssize_t start = number * MAX_BLOCK_ROWS
        return Block(start=start, n_rows=min(MAX_BLOCK_ROWS, self.n_rows - start),
                     n_outputs=self.n_outputs, scores=&self.factors[number, 0, 0], scratch=NULL)

    cdef double evaluate(self, const double[:, ::1] theta) noexcept:
        """The objective. It also sets the gradient."""
        cdef Py_ssize_t number, k, j, stride = self.columns.shape[1]
        cdef double value = 0, ridge
        cdef Block block
        self.gradient[:, :] = 0
        for number in range(self.factors.shape[0]):
            block = self.block(number)
            memset(block.scores, 0, 8 * self.n_outputs * MAX_BLOCK_ROWS)
            kernels.add_combinations(&self.columns[0, block.start], stride, self.width,
                                     block.n_rows, &theta[0, 0], self.width, self.n_outputs,
                                     block.scores, MAX_BLOCK_ROWS)
            value += self.loss.apply(&block)
            kernels.add_dots(&self.columns[0, block.start], stride, self.width, block.n_rows,
                             block.scores, MAX_BLOCK_ROWS, self.n_outputs, &self.gradient[0, 0],
                             self.gradient.shape[1])
        value /= self.total_weight
        for k in range(self.n_outputs):
            for j in range(self.width):
                ridge = self.ridge if j < self.width - 1 else 0
                self.gradient[k, j] = self.gradient[k, j] / self.total_weight + ridge * theta[k, j]
                value += ridge / 2 * theta[k, j] * theta[k, j]
        return value

    cdef double newton_step(self, const double[::1] damping, double[:, ::1] step) noexcept:
        """Returns the slope along the step, or 0 if the Hessian could not be factored."""
        cdef Py_ssize_t k, other, j
        cdef int size = self.hessian.shape[0], one = 1, failed
        cdef double mean, descent = 0
        self.hessian[:, :] = 0
        for k in range(self.n_outputs):
            for other in range(k, k + 1 if self.is_hinge else self.n_outputs):
                self.set_hessian_block(k, other)
            for j in range(self.width):
                self.hessian[k * self.width + j, k * self.width + j] += damping[j]
                step[k, j] = -self.gradient[k, j]
        dposv("L", &size, &one, &self.hessian[0, 0], &size, &step[0, 0], &size, &failed)
        for j in range(self.width):
            mean = 0  # a part common to all classes changes no probability
            for k in range(0 if self.is_hinge or self.n_outputs == 1 else self.n_outputs):
                mean += step[k, j] / self.n_outputs
            for k in range(self.n_outputs):
                step[k, j] -= mean
                descent += step[k, j] * self.gradient[k, j]
        return 0 if failed else descent

    cdef void set_hessian_block(self, Py_ssize_t k, Py_ssize_t other) noexcept:
        cdef double[MAX_BLOCK_ROWS] curvatures
        cdef Py_ssize_t number, i, j
        cdef Block block
        cdef const double* column
        cdef double* scaled
        self.products[:, :] = 0
        for number in range(self.factors.shape[0]):
            block = self.block(number)
            memset(curvatures, 0, sizeof(curvatures))
            for i in range(block.n_rows):
                curvatures[i] = self.curvature(&block, i, k, other)
            for j in range(self.width):
                column, scaled = &self.columns[j, block.start], &self.scaled[j, 0]
                for i in range(round_up(block.n_rows, 8)):
                    scaled[i] = curvatures[i] * column[i]
            kernels.add_dots(&self.columns[0, block.start], self.columns.shape[1], self.width,
                             block.n_rows, &self.scaled[0, 0], MAX_BLOCK_ROWS, self.width,
                             &self.products[0, 0], self.products.shape[1])
        for i in range(self.width):
            for j in range(self.width):
                self.hessian[k * self.width + i, other * self.width + j] = (
                    self.products[i, j] / self.total_weight)

    cdef inline double curvature(self, const Block* block, Py_ssize_t i, Py_ssize_t k,
                                 Py_ssize_t other) noexcept:
        """A row's weighted second derivative, read off its first ones."""
        cdef double weight = self.weights[block.start + i]
        cdef double own = block.scores[k * MAX_BLOCK_ROWS + i]
        if self.is_hinge or weight == 0:
            return 2 * weight * (own != 0)
        cdef Py_ssize_t code = self.codes[block.start + i] - (self.n_outputs == 1)
        return (own + weight * (code == k)) * (
            (k == other) - (code == other) - block.scores[other * MAX_BLOCK_ROWS + i] / weight)
