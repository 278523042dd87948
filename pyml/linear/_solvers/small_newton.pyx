"""Newton's method for a small problem, where Python would cost more than the arithmetic."""

cimport cython
from libc.math cimport fabs
from libc.string cimport memset
from scipy.linalg.cython_lapack cimport dposv

from pyml._core.parallel cimport round_up
from pyml._core.simd.dispatch cimport kernels
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block
from pyml._loss.step cimport LossStep

import numpy as np

from pyml.linear._solvers.line_search import SUFFICIENT_FALL
from pyml.linear._solvers.preconditioner import damping
from pyml.linear._solvers.stopping import ROUNDING

cdef int MAX_HALVINGS = 20  # a step that needs more is left to the careful search of L-BFGS
cdef int EXTRA_STEPS = 2  # each doubles the digits, for less than a test of convergence costs


def newton_steps(objective, start, double tol, int max_steps):
    """Theta and the steps taken. It gives up on any trouble, so the caller must check theta."""
    cdef SmallProblem small = SmallProblem(objective)
    cdef double[:, ::1] theta = start.copy(), trial = np.empty(start.shape)
    cdef double[:, ::1] step = np.empty(start.shape), scale = objective.gradient_scale
    cdef const double[::1] offset = np.append(objective.problem.offset, 0)
    cdef double value = small.evaluate(theta), slope
    cdef double sufficient = SUFFICIENT_FALL, rounding = ROUNDING
    cdef double violation, descent, reached = 0, length
    cdef Py_ssize_t k, j
    cdef int n_steps = 0, n_extra = 0
    while n_steps < max_steps:
        violation = 0
        for k in range(small.n_outputs):
            for j in range(small.width):
                slope = small.gradient[k, j] - offset[j] * small.gradient[k, small.width - 1]
                violation = max(violation, fabs(slope) * scale[k, j])
        n_extra += not violation > tol
        if n_extra > EXTRA_STEPS or violation <= tol * tol:
            break
        descent = small.newton_step(damping(violation), step)
        if not descent < 0:
            break
        length = 1
        for _ in range(MAX_HALVINGS):
            for k in range(small.n_outputs):
                for j in range(small.width):
                    trial[k, j] = theta[k, j] + length * step[k, j]
            reached = small.evaluate(trial)
            if reached < value + sufficient * length * descent + rounding * fabs(value):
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
    cdef bint is_coupled
    cdef double total_weight
    cdef LossStep loss
    cdef const double[::1] ridge, typical
    cdef double[:, ::1] columns, gradient, scaled, products, hessian
    cdef double[:, :, ::1] factors, curvatures  # by block: weighted derivatives at the last point

    def __init__(self, objective):
        problem, design = objective.problem, objective.problem.whole.design
        self.n_rows, (self.n_outputs, self.width) = design.n_rows, problem.shape
        self.loss, self.is_coupled = problem.whole.step, problem.loss.is_coupled
        self.total_weight, self.typical = problem.columns.total_weight, objective.diagonal
        self.ridge = ridge = np.zeros(self.width)
        ridge[:design.n_columns] = objective.penalty.lambda2
        cdef Py_ssize_t height = round_up(self.width, 8), size = self.n_outputs * self.width
        self.columns = columns = np.zeros((height, round_up(self.n_rows, MAX_BLOCK_ROWS)))
        columns[:design.n_columns, :self.n_rows] = design.dense_columns(np.arange(design.n_columns))
        columns[design.n_columns, :self.n_rows] = problem.fit_intercept
        self.factors, self.curvatures = np.zeros(
            (2, columns.shape[1] // MAX_BLOCK_ROWS, self.n_outputs, MAX_BLOCK_ROWS))
        self.gradient, self.hessian = np.empty((self.n_outputs, height)), np.empty((size, size))
        self.scaled, self.products = np.empty((height, MAX_BLOCK_ROWS)), np.empty((height, height))

    cdef Block block(self, Py_ssize_t number) noexcept:
        cdef Py_ssize_t start = number * MAX_BLOCK_ROWS
        return Block(start=start, n_rows=min(MAX_BLOCK_ROWS, self.n_rows - start),
                     n_outputs=self.n_outputs, scores=&self.factors[number, 0, 0], scratch=NULL)

    cdef double evaluate(self, const double[:, ::1] theta) noexcept:
        """The objective. It also sets the gradient."""
        cdef Py_ssize_t number, k, j, stride = self.columns.shape[1]
        cdef double value = 0, pull
        cdef Block block
        self.gradient[:, :] = 0
        for number in range(self.factors.shape[0]):
            block = self.block(number)
            memset(block.scores, 0, 8 * self.n_outputs * MAX_BLOCK_ROWS)
            kernels.add_combinations(&self.columns[0, block.start], stride, self.width,
                                     block.n_rows, &theta[0, 0], self.width, self.n_outputs,
                                     block.scores, MAX_BLOCK_ROWS)
            value += self.loss.differentiate(&block, &self.curvatures[number, 0, 0])
            kernels.add_dots(&self.columns[0, block.start], stride, self.width, block.n_rows,
                             block.scores, MAX_BLOCK_ROWS, self.n_outputs, &self.gradient[0, 0],
                             self.gradient.shape[1])
        value /= self.total_weight
        for k in range(self.n_outputs):
            for j in range(self.width):
                pull = self.ridge[j] * theta[k, j]
                self.gradient[k, j] = self.gradient[k, j] / self.total_weight + pull
                value += pull * theta[k, j] / 2
        return value

    cdef double newton_step(self, double damped, double[:, ::1] step) noexcept:
        """Returns the slope along the step, or 0 if the Hessian could not be factored."""
        cdef Py_ssize_t k, other, j
        cdef int size = self.hessian.shape[0], one = 1, failed
        cdef double mean, descent = 0
        self.hessian[:, :] = 0
        for k in range(self.n_outputs):
            for other in range(k, self.n_outputs if self.is_coupled else k + 1):
                self.set_hessian_block(k, other)
            for j in range(self.width):
                self.hessian[k * self.width + j, k * self.width + j] += (
                    self.ridge[j] + damped * self.typical[j])
                step[k, j] = -self.gradient[k, j]
        dposv("L", &size, &one, &self.hessian[0, 0], &size, &step[0, 0], &size, &failed)
        for j in range(self.width):
            mean = 0  # a part common to all outputs does not change a coupled loss
            for k in range(self.n_outputs if self.is_coupled else 0):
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
                curvatures[i] = (self.curvatures[number, k, i] if k == other
                                 else self.loss.cross_curvature(&block, i, k, other))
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
