"""Minimises a series of quadratics with L1 terms, each from the answer to the one before.

With the signs of the weights fixed, the minimum is a linear system. Neighbours on a path differ in
a few signs, so its Cholesky factor is updated and not made anew (Osborne et al., 2000). Unlike
coordinate descent, this is as fast on correlated columns as on any others.
"""

cimport cython
from libc.math cimport INFINITY, fabs, hypot, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memcpy, memmove
from scipy.linalg.cython_blas cimport drot, dsyrk, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from pyml._core.parallel cimport Interrupt, round_up
from pyml._core.simd.dispatch cimport kernels

import numpy as np

# Jitter makes a singular system solvable; the step along a flat direction then ends at a zero.
cdef double JITTER = 1e-11  # of the diagonal
cdef double SLACK = 1e-9  # of the L1 strength: a copy of an active column lies within this
# Violators come in correlated crowds, and most would leave again if all entered at once.
cdef int FEWEST_ENTERING = 4, ACTIVE_PER_ENTERING = 16
cdef int SPARE_ROUNDS = 100  # beyond one for each weight, only rounding would keep a search going


def minimize_in_turn(hessian, const double[:, ::1] linear, const double[:, ::1] lambda1,
                     const double[:, ::1] lambda2, is_positive, start):
    """For each row i, the w that minimises

        linear[i]'w + w'Hw / 2 + lambda1[i]'|w| + lambda2[i]'w^2 / 2,

    with w >= 0 where `is_positive`. The search for the first begins at `start`.
    """
    result = np.empty((linear.shape[0], linear.shape[1]))
    cdef double[:, ::1] out = result
    cdef ActiveSet search = ActiveSet(hessian, is_positive.view(np.uint8), start)
    cdef Interrupt interrupt = Interrupt()
    cdef Py_ssize_t i, n_bytes = linear.shape[1] * sizeof(double)
    with nogil:
        for i in range(linear.shape[0]):
            search.linear, search.lambda1 = &linear[i, 0], &lambda1[i, 0]
            search.lambda2 = &lambda2[i, 0]
            if i == 0 or memcmp(&lambda2[i, 0], &lambda2[i - 1, 0], n_bytes):
                search.factor_anew()
            search.minimize(interrupt)
            memcpy(&out[i, 0], &search.weights[0], n_bytes)
    interrupt.reraise()
    return result


@cython.final
cdef class ActiveSet:
    """`upper` is R, with R'R = H + diag(lambda2) on the first `n_active` of `active`.

    A weight's sign is zero unless it is active.
    """

    cdef const double[:, ::1] hessian
    cdef const uint8_t[::1] is_positive
    cdef const double* linear
    cdef const double* lambda1
    cdef const double* lambda2
    cdef double[:, ::1] upper
    cdef double[::1] weights, signs, product, slope, step, excess
    cdef Py_ssize_t[::1] active
    cdef int size, stride, n_active

    def __init__(self, hessian, is_positive, start):
        self.hessian, self.is_positive, self.size = hessian, is_positive, len(hessian)
        self.stride = round_up(self.size, 16) + 8  # or the rows would compete for a few cache sets
        self.upper, self.active = np.empty((self.size, self.stride)), np.empty(self.size, np.intp)
        self.weights = np.array(start, np.float64)
        self.signs, self.product, self.slope, self.step, self.excess = np.zeros((5, self.size))

    cdef void factor_anew(self) noexcept nogil:
        """Activate the weights that are not zero, and those that nothing holds at zero."""
        cdef int j, count = 0
        for j in range(self.size):
            self.signs[j] = 0
            if not self.hessian[j, j] + self.lambda2[j] > 0:
                self.weights[j] = 0
            elif self.weights[j] or not self.has_corner(j):
                self.signs[j], self.active[count] = -1 if self.weights[j] < 0 else 1, j
                count += 1
        self.n_active = 0
        self.append(count)
        self.multiply()

    cdef void minimize(self, Interrupt interrupt) noexcept nogil:
        cdef int n_staying
        self.descend(0)
        for _ in range(self.size + SPARE_ROUNDS):
            n_staying = self.n_active
            self.append(self.list_violators())
            if self.n_active == n_staying or not self.descend(n_staying) or interrupt.requested():
                return

    cdef inline bint has_corner(self, Py_ssize_t j) noexcept nogil:
        return self.lambda1[j] > 0 or self.is_positive[j]

    cdef void multiply(self) noexcept nogil:
        """product = H w"""
        cdef Py_ssize_t i
        self.product[:] = 0
        for i in range(self.n_active):
            kernels.add_scaled(self.weights[self.active[i]], &self.hessian[self.active[i], 0],
                               &self.product[0], self.size)

    cdef bint descend(self, int n_old) noexcept nogil:
        """Reach the minimum for these signs, dropping each weight that meets zero on the way.

        Returns whether any weight beyond the first `n_old` has stayed.
        """
        cdef int i, unit = 1
        cdef Py_ssize_t j
        cdef double length = 0
        for i in range(self.n_active):
            j = self.active[i]
            self.slope[i] = (self.product[j] + self.linear[j] + self.lambda1[j] * self.signs[j]
                             + self.lambda2[j] * self.weights[j])
        while length < 1 and self.n_active:
            # step = -(R'R)^-1 slope
            for i in range(self.n_active):
                self.step[i] = -self.slope[i]
            dtrsv("L", "N", "N", &self.n_active, &self.upper[0, 0], &self.stride, &self.step[0],
                  &unit)
            dtrsv("L", "T", "N", &self.n_active, &self.upper[0, 0], &self.stride, &self.step[0],
                  &unit)
            length = 1
            for i in range(self.n_active):
                length = min(length, self.room(i))
            for i in reversed(range(self.n_active)):
                if self.room(i) <= length:
                    n_old -= i < n_old
                    self.remove(i)
                else:
                    self.weights[self.active[i]] += length * self.step[i]
                    self.slope[i] *= 1 - length
        self.multiply()
        return self.n_active > n_old

    cdef inline double room(self, int i) noexcept nogil:
        """The share of its step that an active weight can take before it meets a corner."""
        cdef Py_ssize_t j = self.active[i]
        if self.has_corner(j) and self.signs[j] * self.step[i] < 0:
            return max(-self.weights[j] / self.step[i], 0)
        return INFINITY

    cdef int list_violators(self) noexcept nogil:
        """Put the weights that gain most by leaving zero after the active ones, and count them."""
        cdef int j, best, count = 0, most = FEWEST_ENTERING + self.n_active // ACTIVE_PER_ENTERING
        cdef double pull, curvature
        for j in range(self.size):
            pull = -(self.product[j] + self.linear[j])
            pull = (pull if self.is_positive[j] else fabs(pull)) - (1 + SLACK) * self.lambda1[j]
            curvature = self.hessian[j, j] + self.lambda2[j]
            self.excess[j] = 0
            if pull > 0 and curvature > 0 and not self.signs[j]:
                self.excess[j] = pull / sqrt(curvature)
        while count < most:
            best = 0
            for j in range(self.size):
                if self.excess[j] > self.excess[best]:
                    best = j
            if not self.excess[best] > 0:
                break
            self.signs[best] = -1 if self.product[best] + self.linear[best] > 0 else 1
            self.active[self.n_active + count], self.excess[best] = best, 0
            count += 1
        return count

    cdef void append(self, int count) noexcept nogil:
        """Extend R to the next `count` of `active`: S = R'^-1 H_old,new, T'T = H_new,new - S'S."""
        cdef int i, k, failed = 0, first = self.n_active, stop = first + count
        cdef Py_ssize_t j
        cdef double one = 1, minus_one = -1
        if not count:
            return
        for i in range(stop):
            for k in range(max(i, first), stop):
                self.upper[i, k] = self.hessian[self.active[k if i < first else i],
                                                self.active[i if i < first else k]]
        for k in range(first, stop):
            j = self.active[k]
            self.upper[k, k] = (1 + JITTER) * self.hessian[j, j] + self.lambda2[j]
        if first:
            dtrsm("R", "L", "T", "N", &count, &first, &one, &self.upper[0, 0], &self.stride,
                  &self.upper[0, first], &self.stride)
            dsyrk("L", "N", &count, &first, &minus_one, &self.upper[0, first], &self.stride, &one,
                  &self.upper[first, first], &self.stride)
        dpotrf("L", &count, &self.upper[first, first], &self.stride, &failed)
        if not failed:
            self.n_active = stop
            return
        # Within rounding, that column is a sum of the ones before it. Try again without it.
        k = first + failed - 1
        self.weights[self.active[k]] = self.signs[self.active[k]] = 0
        self.active[k] = self.active[stop - 1]
        self.append(count - 1)

    cdef void remove(self, int position) noexcept nogil:
        """Delete a column of R, and rotate the rows below it back into a triangle."""
        cdef int i, first, rest, unit = 1, last = self.n_active - 1
        cdef double radius, cosine, sine
        self.weights[self.active[position]] = self.signs[self.active[position]] = 0
        for i in range(self.n_active if position < last else 0):
            first = max(position + 1, i)
            memmove(&self.upper[i, first - 1], &self.upper[i, first],
                    (self.n_active - first) * sizeof(double))
        for i in range(position, last):
            self.active[i], self.slope[i] = self.active[i + 1], self.slope[i + 1]
            radius, rest = hypot(self.upper[i, i], self.upper[i + 1, i]), last - i
            cosine, sine = self.upper[i, i] / radius, self.upper[i + 1, i] / radius
            drot(&rest, &self.upper[i, i], &unit, &self.upper[i + 1, i], &unit, &cosine, &sine)
        self.n_active = last
