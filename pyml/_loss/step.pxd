cimport cython

from pyml._linalg.base cimport Block, RowStep
from pyml._loss.base cimport Loss


@cython.final
cdef class LossStep(RowStep):
    cdef readonly Loss loss
    cdef readonly object row_curvature
    cdef const double[:, :] targets, offsets
    cdef const double[::1] origin, weight_view
    cdef const double* weights
    cdef double[::1] traces

    cdef double differentiate(self, const Block* block, double* by_output) noexcept nogil
    cdef double cross_curvature(self, const Block* block, Py_ssize_t i, Py_ssize_t k,
                                Py_ssize_t other) noexcept nogil
