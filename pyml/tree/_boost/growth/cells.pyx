"""The rows' derivatives in fixed point, so that their sums do not depend on the order of the rows,
on threads or on workers.

    cell  = round(gradient * gradient_scale) * 2^32 + max(round(hessian * hessian_scale), 1)
    extra = round(what the cell's gradient lost by rounding / fine_unit) * 2^32 + 1

Both derivatives are weighted, and one addition sums both. No cell is zero, so a bin whose sum is
zero is empty. Extras double the work, so they are used only where rows must be counted, or where a
few wild gradients leave the others too few digits.
"""

cimport cython
from libc.math cimport frexp, ldexp, llround
from libc.stdlib cimport llabs
from libc.string cimport memset

from pyml._core.simd.dispatch cimport DRAWN_ROWS, kernels
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

cdef enum:
    SUM_BITS = 30  # of the 31 in a half; the last is room for each row's rounding
    PADDING = 16  # the kernels work on whole vectors


@cython.final
cdef class Cells:
    """planes[0] holds the cells and planes[1] the extras. Those of validation rows are zero."""

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_train, Py_ssize_t n_train_in_all,
                 Py_ssize_t first_row, weights, bint counts_rows, int threads):
        self.n_train, self.n_train_in_all, self.first_row = n_train, n_train_in_all, first_row
        self.counts_rows, self.threads = counts_rows, threads
        self.planes = np.zeros((2, n_rows + PADDING), np.int64)
        if counts_rows:
            self.planes[1, :n_train] = 1
        self.fine_unit = 0.5 / scale_for(n_train_in_all)  # each row loses half a unit at most
        self.weights = None if weights is None else np.pad(weights, (0, PADDING)).astype(np.float32)
        self.boosted_weights = np.zeros(n_train + PADDING, np.float32)
        self.is_left_out = np.ones(n_rows, np.uint8)

    cdef void quantize(self, const float* gradients, const float* hessians, const double* sums,
                       Draw draw) noexcept nogil:
        """Make the cells and draw the rows. `sums` starts with those of |gradient| and hessian.

        Where a row's chance depends on its gradient, its weight is divided by that chance.
        """
        # Both scales make the same room for that, so that leaf values keep their unit.
        cdef double room = ldexp(scale_for(1 / draw.least_chance), -SUM_BITS) if draw.slope else 1
        self.gradients, self.hessians, self.draw = gradients, hessians, draw
        self.gradient_scale, self.hessian_scale = room * scale_for(sums[0]), room * scale_for(sums[1])
        self.total_hessian = sums[1] * self.hessian_scale
        run_tasks(quantize_task, <void*>self, (self.n_train + DRAWN_ROWS - 1) // DRAWN_ROWS, self.threads)
        memset(&self.planes[0, self.n_train], 0, PADDING * sizeof(int64_t))
        if self.is_refined:
            self.planes[1, :self.n_train] = 1
        self.is_refined, self.n_planes = False, 1 + self.counts_rows

    cdef void quantize_from(self, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t n_rows = min(DRAWN_ROWS, self.n_train - start)
        cdef const float* weights = NULL
        if self.weights is not None:
            weights = &self.weights[start]
        if self.draw.least_chance < 1:
            kernels.draw_rows(&self.draw, self.first_row + start, n_rows, self.gradients + start,
                              weights, &self.is_left_out[start], &self.boosted_weights[start])
        if self.draw.slope:
            weights = &self.boosted_weights[start]
        kernels.make_cells(self.gradients + start, self.hessians + start, weights, n_rows,
                           self.gradient_scale, self.hessian_scale, &self.planes[0, start])

    cdef int64_t blurred_hessian(self) noexcept nogil:
        """The hessian of the rows whose step, gradient / hessian, is lost in rounding.

        That is under four units for a row of average hessian. In a huge table every row has few
        units, so it must also be under 2^-6 of the average step.
        """
        cdef double limit = min(4.0 * self.n_train_in_all, ldexp(1, SUM_BITS - 6))
        cdef int64_t cell, total = 0
        limit /= max(self.total_hessian, 1)
        for cell in (&self.planes[0, 0])[:self.n_train]:
            total += low_half(cell) * (llabs(high_half(cell)) < limit * low_half(cell))
        return total

    cdef void refine(self) noexcept nogil:
        cdef Py_ssize_t row
        cdef double lost
        for row in range(self.n_train):
            lost = self.gradients[row] * self.gradient_scale
            if self.draw.slope:
                lost *= self.boosted_weights[row]
            elif self.weights is not None:
                lost *= self.weights[row]
            lost -= high_half(self.planes[0, row])
            self.planes[1, row] = llround(lost / self.fine_unit) * (<int64_t>1 << 32) + 1
        self.is_refined, self.n_planes = True, 2


cdef void quantize_task(void* cells, int chunk, int thread) noexcept nogil:
    (<Cells>cells).quantize_from(<Py_ssize_t>chunk * DRAWN_ROWS)


cdef double scale_for(double total) noexcept nogil:
    """The power of two that brings a sum just under 2^SUM_BITS."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1, SUM_BITS - exponent)
