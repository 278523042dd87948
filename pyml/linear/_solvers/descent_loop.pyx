"""The compiled loop of gradient descent at a fixed rate, which may take a million steps."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport copysign, fabs, isfinite

import numpy as np

cdef enum:
    ENDS = 10  # steps recorded one by one at the start and at the end

cdef double DIVERGED = 1e12  # times the first value: no descent comes back from there
cdef Py_ssize_t REPORT_EVERY = 64  # a report costs about as much as that many compiled steps
cdef double MAX_INLINE_VALUES = 1 << 14  # beyond this, a vector sweep repays its Python


@cython.final
cdef class Recorder:
    """Keeps rows of (iteration, loss, percent change, theta) in a fixed amount of memory."""

    cdef double[:, ::1] spaced, latest
    cdef Py_ssize_t n_spaced, spacing
    cdef double previous

    def __init__(self, Py_ssize_t capacity, Py_ssize_t size):
        self.spaced, self.latest = np.empty((capacity, size + 3)), np.full((ENDS, size + 3), -1.0)
        self.spacing = 1

    cpdef void add(self, Py_ssize_t iteration, double loss, const double[:, ::1] theta) noexcept:
        cdef Py_ssize_t j, k, slot = iteration % ENDS
        cdef double previous = self.previous
        self.previous = loss
        self.latest[slot, 0], self.latest[slot, 1] = iteration, loss
        self.latest[slot, 2] = 100 * (previous - loss) / fabs(previous) if previous else 0
        for k in range(theta.shape[0]):
            for j in range(theta.shape[1]):
                self.latest[slot, 3 + k * theta.shape[1] + j] = theta[k, j]
        if self.n_spaced == self.spaced.shape[0]:
            self.thin_out()
        if self.keeps(iteration):
            self.spaced[self.n_spaced, :] = self.latest[slot, :]
            self.n_spaced += 1

    cdef bint keeps(self, Py_ssize_t iteration) noexcept:
        return iteration < ENDS or iteration % self.spacing == 0

    cdef void thin_out(self) noexcept:
        cdef Py_ssize_t row, count = self.n_spaced
        self.spacing *= 2
        self.n_spaced = 0
        for row in range(count):
            if self.keeps(<Py_ssize_t>self.spaced[row, 0]):
                self.spaced[self.n_spaced, :] = self.spaced[row, :]
                self.n_spaced += 1

    def records(self):
        """The kept rows, in order."""
        rows = np.vstack([self.spaced[:self.n_spaced], self.latest])
        iterations, first = np.unique(rows[:, 0], return_index=True)
        return rows[first[iterations >= 0]]


@cython.final
cdef class FixedRateDescent:
    """w <- shrink(w - rate * gradient), with the L1 term as the shrinking.

    The step is the plain one for the intercept at zero, though theta holds the score at the centre.
    """

    cdef object objective
    cdef const double[::1] centre, offset, lasso, ridge
    cdef const double[:, ::1] gradient_scale
    cdef const double[:, ::1] rows, targets  # of a small least-squares problem, weighted
    cdef double rate
    cdef bint positive

    def __init__(self, objective, double rate):
        problem, penalty, block = objective.problem, objective.penalty, objective.problem.whole
        self.objective, self.rate, self.gradient_scale = objective, rate, objective.gradient_scale
        self.centre, self.offset, self.positive = problem.centre, problem.offset, penalty.positive
        (self.lasso, self.ridge), self.rows = penalty.strengths(len(problem.centre)), None
        is_small = problem.columns.n_rows * problem.shape[1] <= MAX_INLINE_VALUES
        if problem.loss.is_quadratic and penalty.is_elastic_net and block is not None and is_small:
            roots = np.sqrt(block.rows.full_weights() / problem.columns.total_weight)[:, None]
            columns = block.design.dense_columns(np.arange(len(problem.centre)))
            ones = np.full(len(roots), problem.fit_intercept)
            self.rows = np.ascontiguousarray(roots * np.column_stack([columns.T, ones]))
            self.targets = np.ascontiguousarray(roots * (block.rows.y - block.origin))

    def run(self, start, Py_ssize_t iteration, Py_ssize_t max_iter, double tol, double target,
            Recorder recorder, report):
        """Return the last theta, its iteration, and whether it met `tol` and the `target` value."""
        cdef double[:, ::1] theta = start.copy(), gradient = np.empty(start.shape)
        cdef double value = self.evaluate(theta, gradient), ceiling = DIVERGED * fabs(value)
        if iteration == 0:
            recorder.add(0, value, theta)
        while not (value <= target and self.violation(theta, gradient) <= tol):
            if iteration == max_iter or not isfinite(value) or value > ceiling > 0:
                return np.asarray(theta), iteration, False
            PyErr_CheckSignals()
            self.take_step(theta, gradient)
            value = self.evaluate(theta, gradient)
            iteration += 1
            recorder.add(iteration, value, theta)
            if self.rows is None or iteration % REPORT_EVERY == 0:
                report(iteration)
        return np.asarray(theta), iteration, True

    cdef double evaluate(self, double[:, ::1] theta, double[:, ::1] gradient) except? -1:
        cdef Py_ssize_t i, j, k, last = theta.shape[1] - 1
        cdef double error, value = 0
        if self.rows is None:
            _, value, np.asarray(gradient)[...], _ = self.objective.at(np.asarray(theta))
            return value
        for k in range(theta.shape[0]):
            gradient[k, last] = 0
            for j in range(last):
                gradient[k, j] = self.ridge[j] * theta[k, j]
                value += self.lasso[j] * fabs(theta[k, j]) + gradient[k, j] * theta[k, j] / 2
            for i in range(self.rows.shape[0]):
                error = -self.targets[i, k]
                for j in range(last + 1):
                    error += self.rows[i, j] * theta[k, j]
                for j in range(last + 1):
                    gradient[k, j] += error * self.rows[i, j]
                value += error * error / 2
        return value

    cdef void take_step(self, double[:, ::1] theta, const double[:, ::1] gradient) noexcept:
        cdef Py_ssize_t j, k, last = theta.shape[1] - 1
        cdef double moved, rate = self.rate
        for k in range(theta.shape[0]):
            theta[k, last] -= rate * gradient[k, last]
            for j in range(last):
                moved = theta[k, j] - rate * (gradient[k, j] + self.centre[j] * gradient[k, last])
                moved = copysign(max(self.extent(moved) - rate * self.lasso[j], 0), moved) + 0.0
                theta[k, last] += self.centre[j] * (moved - theta[k, j])
                theta[k, j] = moved

    cdef inline double extent(self, double move) noexcept:
        """How far a move from zero goes in a direction that is allowed."""
        return move if self.positive else fabs(move)

    cdef double violation(self, const double[:, ::1] theta,
                          const double[:, ::1] gradient) noexcept:
        """As `Objective.violation`."""
        cdef Py_ssize_t j, k, last = theta.shape[1] - 1
        cdef double slope, worst = 0
        for k in range(theta.shape[0]):
            worst = max(worst, fabs(gradient[k, last]) * self.gradient_scale[k, last])
            for j in range(last):
                slope = gradient[k, j] - self.offset[j] * gradient[k, last]
                slope = (fabs(slope + copysign(self.lasso[j], theta[k, j])) if theta[k, j]
                         else self.extent(-slope) - self.lasso[j])
                if not slope * self.gradient_scale[k, j] <= worst:
                    worst = slope * self.gradient_scale[k, j]
        return worst
