"""The rows' derivatives in fixed point, so that no sum depends on threads or on workers.

    cell = round(gradient * gradient_scale) * 2^32 + max(round(hessian * hessian_scale), 1)

Both derivatives are weighted, and one addition sums both. No cell is zero, so a bin whose sum is
zero is empty. Where a few wild rows leave the others too few digits, what each row loses by
rounding is packed likewise, in a finer unit, as its remainder.
"""

cimport cython
from libc.math cimport frexp, ldexp, llround
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memset

from pyml._core.simd.dispatch cimport DRAWN_ROWS, FAINT, kernels
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

cdef enum:
    SUM_BITS = 30  # of the 31 in a half; the last is room for each row's rounding
    PADDING = 16  # the kernels work on whole vectors

# A wild gradient makes `evenness` far less than this. The rows that it blurs are worth three times
# the work if they hold this share of the hessian.
cdef double UNEVEN = 1.0 / 8, BLURRED_SHARE = 1.0 / 8
# In a huge table every row has few units, so a loss is also measured against the average row.
cdef double LOST_BELOW = 1.0 / 64


@cython.final
cdef class Cells:
    """Row 0 here is row `first_row` of all shards. Validation rows are zero in every plane."""

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t n_train, Py_ssize_t n_train_in_all,
                 Py_ssize_t first_row, weights, bint counts_rows, int threads):
        self.n_train, self.n_train_in_all, self.first_row = n_train, n_train_in_all, first_row
        self.counts_rows, self.threads = counts_rows, threads
        self.planes = np.zeros((1, n_rows + PADDING), np.int64)
        if counts_rows:
            self.make_room(COUNTS + 1)
        self.fine_unit = 1 / scale_for(n_train_in_all)  # each row loses one unit at most
        self.weights = None if weights is None else np.pad(weights, (0, PADDING)).astype(np.float32)
        self.boosted_weights = np.zeros(n_train + PADDING, np.float32)
        self.is_left_out = np.ones(n_rows, np.uint8)
        self.n_faint = np.zeros((n_train + DRAWN_ROWS - 1) // DRAWN_ROWS, np.int64)

    cdef int make_room(self, int n_planes) except -1:
        self.planes = planes = np.pad(self.planes, [(0, n_planes - len(self.planes)), (0, 0)])
        planes[COUNTS, :self.n_train] = 1
        return 0

    cdef void take(self, const float* gradients, const float* hessians,
                   const double* sums) noexcept nogil:
        """`sums` holds the weighted sums of |gradient|, hessian and gradient^2 in all shards."""
        self.gradients, self.hessians = gradients, hessians
        memcpy(self.sums, sums, sizeof(self.sums))
        # evenness = mean(|g|)^2 / mean(g^2): about the share of the rows that hold the gradients
        self.evenness = sums[0] / sums[2] * sums[0] / self.n_train_in_all if sums[2] else 0

    cdef void quantize(self, Draw draw) noexcept nogil:
        """Draw the rows and make the cells.

        Where a row's chance depends on its gradient, its weight is divided by that chance. Both
        scales make the same room for that, so that leaf values keep their unit.
        """
        cdef double room = ldexp(scale_for(1 / draw.least_chance), -SUM_BITS) if draw.slope else 1
        self.gradient_scale = room * scale_for(self.sums[0])
        self.hessian_scale = room * scale_for(self.sums[1])
        self.draw, self.n_planes = draw, 1 + self.counts_rows
        run_tasks(quantize_task, <void*>self, self.n_faint.shape[0], self.threads)
        memset(&self.planes[CELLS, self.n_train], 0, PADDING * sizeof(int64_t))

    cdef void quantize_chunk(self, Py_ssize_t chunk) noexcept nogil:
        cdef Py_ssize_t i, start = chunk * DRAWN_ROWS
        cdef Py_ssize_t n_rows = min(DRAWN_ROWS, self.n_train - start)
        cdef int64_t* cells = &self.planes[CELLS, start]
        cdef uint8_t* is_left_out = &self.is_left_out[start]
        if self.is_sample():
            kernels.draw_rows(&self.draw, self.first_row + start, n_rows, self.gradients + start,
                              self.weights_from(start, False), is_left_out,
                              &self.boosted_weights[start])
        self.n_faint[chunk] = kernels.make_cells(
            self.gradients + start, self.hessians + start,
            self.weights_from(start, self.draw.slope != 0), n_rows, self.gradient_scale,
            self.hessian_scale, cells)
        for i in range(n_rows if self.mutes_rows() else 0):
            cells[i] += is_left_out[i] * (1 - cells[i])

    cdef const float* weights_from(self, Py_ssize_t row, bint is_boosted) noexcept nogil:
        if is_boosted:
            return &self.boosted_weights[row]
        if self.weights is None:
            return NULL
        return &self.weights[row]

    cdef void measure_losses(self) noexcept nogil:
        """Count the faint hessians, and sum the hessians whose gradient / hessian is faint."""
        cdef double total_hessian = max(self.sums[1] * self.hessian_scale, 1)
        cdef double limit = min(FAINT * self.n_train_in_all / total_hessian, LOST_BELOW)
        cdef int64_t cell, n_faint = 0, blurred = 0
        cdef Py_ssize_t chunk
        for chunk in range(self.n_faint.shape[0]):
            n_faint += self.n_faint[chunk]
        if self.evenness < UNEVEN:
            for cell in (&self.planes[CELLS, 0])[:self.n_train]:
                blurred += low_half(cell) * (llabs(high_half(cell)) < limit * low_half(cell))
        self.losses[0], self.losses[1] = n_faint, blurred

    cdef bint is_too_coarse(self) noexcept nogil:
        """By the `losses` of all shards."""
        cdef double total_hessian = self.sums[1] * self.hessian_scale
        return self.losses[1] > BLURRED_SHARE * total_hessian or (
            2 * self.losses[0] > self.n_train_in_all
            and FAINT * self.n_train_in_all < LOST_BELOW * total_hessian)

    cdef int refine(self) except -1 nogil:
        """Add the plane of remainders."""
        cdef const float* weights = self.weights_from(0, self.draw.slope != 0)
        cdef double weight, gradient, hessian
        cdef Py_ssize_t row
        if self.planes.shape[0] < ALL_PLANES:
            with gil:
                self.make_room(ALL_PLANES)
        self.n_planes = ALL_PLANES
        for row in range(self.n_train):
            weight = weights[row] if weights else 1
            weight *= not (self.mutes_rows() and self.is_left_out[row])
            gradient = self.gradients[row] * weight * self.gradient_scale
            hessian = self.hessians[row] * weight * self.hessian_scale
            gradient -= high_half(self.planes[CELLS, row])
            hessian -= low_half(self.planes[CELLS, row])
            self.planes[REMAINDERS, row] = (llround(gradient / self.fine_unit) * (<int64_t>1 << 32)
                                            + llround(hessian / self.fine_unit))
        return 0


cdef void quantize_task(void* cells, int chunk, int thread) noexcept nogil:
    (<Cells>cells).quantize_chunk(chunk)


cdef double scale_for(double total) noexcept nogil:
    """The power of two that brings a sum just under 2^SUM_BITS."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1, SUM_BITS - exponent)
