from libc.string cimport memcpy, memset

from pyml._core.parallel cimport round_up
from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block


cdef inline double* class_scores(const Block* block, double* pair) noexcept nogil:
    """One row of scores per class. For two classes that is (0, score), laid out in `pair`."""
    cdef Py_ssize_t size = round_up(block.n_rows, 8) * sizeof(double)
    if block.n_outputs > 1:
        return block.scores
    memset(pair, 0, size)
    memcpy(pair + MAX_BLOCK_ROWS, block.scores, size)
    return pair
