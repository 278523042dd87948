"""The arithmetic of a `ShareCalibration`, row by row."""

from libc.math cimport log

from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep


cdef class CalibratedScores(RowStep):
    """Turns shares into log probabilities, but for a constant in each row, and hands them on."""

    cdef RowStep following
    cdef const double[::1] biases
    cdef double power, floor

    def __init__(self, calibration, RowStep following):
        self.following, self.biases = following, calibration.biases
        self.power, self.floor = calibration.power, calibration.floor

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double* scores
        cdef double of_zero = log(self.floor)  # most shares are 0, among many classes
        for k in range(block.n_outputs):
            scores = block.scores + k * MAX_BLOCK_ROWS
            for i in range(block.n_rows):
                scores[i] = self.biases[k] + self.power * (
                    log(scores[i] + self.floor) if scores[i] else of_zero)
        return self.following.apply(block)
