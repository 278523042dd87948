cimport cython

from pyml._linalg.base cimport RowStep
from pyml._loss.base cimport Loss


@cython.final
cdef class LossStep(RowStep):
    cdef readonly Loss loss
    cdef readonly object row_curvature
    cdef const double[:, :] targets
    cdef const double[::1] origin, weight_view
    cdef const double* weights
    cdef double[::1] traces
