"""Built-in losses, each as the middle step of a sweep over the design."""

from pyml._core.parallel cimport data_or_null
from pyml._design.base cimport MAX_BLOCK_ROWS, Block, RowStep


cdef class SquaredLoss(RowStep):
    """loss = (score - (y - origin))**2 / 2"""

    cdef const double[:, :] targets
    cdef const double[::1] origin, weight_view
    cdef const double* weights

    def __init__(self, targets, origin, weights):
        self.targets, self.origin, self.weight_view = targets, origin, weights
        self.weights = data_or_null(self.weight_view)

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double error, total = 0
        cdef double* scores
        for k in range(block.n_outputs):
            scores = block.scores + k * MAX_BLOCK_ROWS
            for i in range(block.n_rows):
                error = scores[i] - (self.targets[block.start + i, k] - self.origin[k])
                scores[i] = error * self.weights[block.start + i] if self.weights else error
                total += scores[i] * error
        return total / 2
