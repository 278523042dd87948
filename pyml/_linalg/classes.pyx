"""Turns a block of scores into probabilities or labels, for any model that makes scores."""

from libc.math cimport isfinite

from pyml._core.simd.dispatch cimport kernels
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep


cdef class Probabilities(RowStep):
    """Stores each row's class probabilities. Sums to the number of scores that are not finite."""

    cdef double[:, ::1] out

    def __init__(self, out):
        self.out = out

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef double[2 * MAX_BLOCK_ROWS] pair
        cdef double* scores = class_scores(block, pair)
        cdef double* out = &self.out[block.start, 0]
        cdef Py_ssize_t i, k, n_bad = 0, n_classes = self.out.shape[1]
        for i in range(block.n_rows):
            n_bad += not isfinite(block.scores[i])
        kernels.softmax(scores, MAX_BLOCK_ROWS, n_classes, block.n_rows, NULL)
        for i in range(block.n_rows):
            for k in range(n_classes):
                out[i * n_classes + k] = scores[k * MAX_BLOCK_ROWS + i]
        return n_bad


cdef class BestClass(RowStep):
    """Stores the first class with the top score. Sums to the number of non-finite scores."""

    cdef Py_ssize_t[::1] out

    def __init__(self, out):
        self.out = out

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef double[2 * MAX_BLOCK_ROWS] pair
        cdef double[MAX_BLOCK_ROWS] top
        cdef double* scores = class_scores(block, pair)
        cdef Py_ssize_t* best = &self.out[block.start]
        cdef Py_ssize_t i, k, n_bad = 0
        for i in range(block.n_rows):
            n_bad += not isfinite(block.scores[i])
            top[i], best[i] = scores[i], 0
        for k in range(1, max(block.n_outputs, 2)):
            for i in range(block.n_rows):
                best[i] += (k - best[i]) * (scores[k * MAX_BLOCK_ROWS + i] > top[i])
                top[i] = max(top[i], scores[k * MAX_BLOCK_ROWS + i])
        return n_bad
