"""The compiled loop of proximal gradient descent. `_descent.py` sets it up."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport copysign, fabs, isfinite

import numpy as np

cdef enum:
    ENDS = 10  # steps recorded one by one at the start and at the end

cdef double ROUNDING = 1e-12
cdef double DIVERGED = 1e12
cdef Py_ssize_t REPORT_EVERY = 64


@cython.final
cdef class Quadratic:
    """|rows @ theta.T - targets|^2 / 2 + constant: least squares, compressed to a few rows."""

    cdef const double[:, ::1] rows, targets
    cdef double constant

    def __init__(self, rows, targets, constant):
        self.rows, self.targets, self.constant = rows, targets, constant

    def __call__(self, theta):
        gradient = np.empty(theta.shape)
        return self.evaluate(np.ascontiguousarray(theta), gradient), gradient

    cdef double evaluate(self, const double[:, ::1] theta, double[:, ::1] gradient) noexcept:
        cdef Py_ssize_t i, j, k, size = theta.shape[1]
        cdef double error, total = 0
        for k in range(theta.shape[0]):
            for j in range(size):
                gradient[k, j] = 0
            for i in range(self.rows.shape[0]):
                error = -self.targets[i, k]
                for j in range(size):
                    error += self.rows[i, j] * theta[k, j]
                for j in range(size):
                    gradient[k, j] += error * self.rows[i, j]
                total += error * error
        return total / 2 + self.constant


@cython.final
cdef class Recorder:
    """Keeps rows of (iteration, loss, percent change, theta) in a fixed amount of memory."""

    cdef double[:, ::1] spaced, latest
    cdef Py_ssize_t n_spaced, spacing

    def __init__(self, Py_ssize_t capacity, Py_ssize_t size):
        self.spaced, self.latest = np.empty((capacity, size + 3)), np.full((ENDS, size + 3), -1.0)
        self.spacing = 1

    cdef void add(self, Py_ssize_t iteration, double loss, double previous,
                  const double[:, ::1] theta) noexcept:
        cdef Py_ssize_t j, k, slot = iteration % ENDS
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
cdef class Descent:
    """theta <- shrink(theta - rate * steps * gradient), with the L1 term as the shrinking.

    With `lever` set to the centre of the data, the step is the plain one for the weights and the
    intercept at zero, though theta holds the score at the centre.
    """

    cdef object objective
    cdef Quadratic compiled
    cdef const double[::1] steps, lever
    cdef const double[:, ::1] gradient_scale
    cdef double lambda1, lambda2

    def __init__(self, objective, steps, lever):
        self.objective, self.steps, self.lever = objective, steps, lever
        self.gradient_scale = objective.gradient_scale
        self.lambda1, self.lambda2 = objective.settings.lambda1, objective.settings.lambda2
        if isinstance(objective.mean_loss, Quadratic) and objective.settings.penalty is None:
            self.compiled = objective.mean_loss

    def run(self, start, bint adaptive, Py_ssize_t max_iter, double tol, Recorder recorder, report):
        """Return the last theta, the steps taken, and whether `tol` was met.

        An adaptive run takes Barzilai-Borwein rates, halved until the objective does not rise.
        Otherwise the rate is 1, and the run stops early if the objective explodes.
        """
        cdef double[:, ::1] theta = start.copy(), gradient = np.empty(start.shape)
        cdef double[:, ::1] trial = np.empty(start.shape), trial_gradient = np.empty(start.shape)
        cdef double rate = 1, trial_value, value = self.evaluate(theta, gradient)
        cdef double ceiling = DIVERGED * fabs(value)
        cdef Py_ssize_t iteration = 0
        recorder.add(0, value, value, theta)
        while iteration < max_iter and not self.violation(theta, gradient) <= tol:
            PyErr_CheckSignals()
            self.take_step(theta, gradient, rate, trial)
            trial_value = self.evaluate(trial, trial_gradient)
            if adaptive:
                if not trial_value <= value + ROUNDING * fabs(value) and rate > 1e-100:
                    rate /= 2
                    continue
                rate = self.secant_rate(theta, trial, gradient, trial_gradient, rate, iteration)
            iteration += 1
            recorder.add(iteration, trial_value, value, trial)
            theta, trial, gradient, trial_gradient = trial, theta, trial_gradient, gradient
            value = trial_value
            if not isfinite(value) or value > ceiling > 0:
                break
            if self.compiled is None or iteration % REPORT_EVERY == 0:
                report(iteration)
        return np.asarray(theta), iteration, self.violation(theta, gradient) <= tol

    cdef double evaluate(self, double[:, ::1] theta, double[:, ::1] gradient) except? -1:
        cdef Py_ssize_t j, k
        cdef double value
        if self.compiled is None:
            point = np.asarray(theta)
            value, np.asarray(gradient)[...] = self.objective.smooth(point)
            return value + self.objective.l1_term(point)
        value = self.compiled.evaluate(theta, gradient)
        for k in range(theta.shape[0]):
            for j in range(theta.shape[1] - 1):
                value += self.lambda1 * fabs(theta[k, j]) + self.lambda2 / 2 * theta[k, j] ** 2
                gradient[k, j] += self.lambda2 * theta[k, j]
        return value

    cdef void take_step(self, const double[:, ::1] theta, const double[:, ::1] gradient,
                        double rate, double[:, ::1] out) noexcept:
        cdef Py_ssize_t j, k, last = theta.shape[1] - 1
        cdef double step, moved
        for k in range(theta.shape[0]):
            out[k, last] = theta[k, last] - rate * self.steps[last] * gradient[k, last]
            for j in range(last):
                step = rate * self.steps[j]
                moved = theta[k, j] - step * (gradient[k, j] + self.lever[j] * gradient[k, last])
                out[k, j] = copysign(max(fabs(moved) - step * self.lambda1, 0), moved) + 0.0
                out[k, last] += self.lever[j] * (out[k, j] - theta[k, j])

    cdef double violation(self, const double[:, ::1] theta,
                          const double[:, ::1] gradient) noexcept:
        """The largest of `Objective.violations`."""
        cdef Py_ssize_t j, k, last = theta.shape[1] - 1
        cdef double slope, pull, worst = 0
        for k in range(theta.shape[0]):
            for j in range(last + 1):
                pull = self.lambda1 if j < last else 0
                slope = (fabs(gradient[k, j] + copysign(pull, theta[k, j])) if theta[k, j]
                         else fabs(gradient[k, j]) - pull)
                if not slope * self.gradient_scale[k, j] <= worst:
                    worst = slope * self.gradient_scale[k, j]
        return worst

    cdef double secant_rate(self, const double[:, ::1] old, const double[:, ::1] new,
                            const double[:, ::1] old_gradient, const double[:, ::1] new_gradient,
                            double rate, Py_ssize_t iteration) noexcept:
        """The long and the short Barzilai-Borwein rate, by turns."""
        cdef Py_ssize_t j, k
        cdef double move, change, moves = 0, mixed = 0, changes = 0
        for k in range(old.shape[0]):
            for j in range(old.shape[1]):
                move, change = new[k, j] - old[k, j], new_gradient[k, j] - old_gradient[k, j]
                if move:
                    moves += move * move / self.steps[j]
                    mixed += move * change
                    changes += change * change * self.steps[j]
        if not mixed > 0:
            return min(2 * rate, 1e100)
        return moves / mixed if iteration % 2 else mixed / changes
