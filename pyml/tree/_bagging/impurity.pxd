cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t

from pyml._core.simd.dispatch cimport Channel, Samples, Span


# Values above `limit` go right. `gain` is the fall in impurity times the node's weight; it is
# negative if there is no valid split.
cdef struct Cut:
    double gain
    int32_t limit


cdef enum:
    TABLED = 1024

cdef double LOG2_E, TARGET_RANGE
cdef double[TABLED] TIMES_LOG


@cython.final
cdef class Impurity:
    cdef list memory
    cdef bint is_regression, is_entropy
    cdef const double[:, ::1] targets
    cdef const double[::1] target_scales, n_merged
    cdef Py_ssize_t n_targets, max_channels
    cdef int32_t least_weight  # of a leaf, in the tree at hand
    cdef Channel* channels
    cdef double* deviations
    cdef int32_t* amounts
    cdef int32_t* histograms
    cdef int32_t* left

    # The node at hand.
    cdef Samples samples
    cdef Py_ssize_t count, n_channels
    cdef int32_t weight
    cdef double gain_unit
    cdef double* offsets  # the mean of each target, less that of the first row

    cdef Impurity twin(self)
    cdef bint open_node(self, Samples samples, Py_ssize_t count) noexcept nogil
    cdef bint open_classes(self) noexcept nogil
    cdef Py_ssize_t list_classes_by_row(self) noexcept nogil
    cdef Py_ssize_t list_classes_by_search(self) noexcept nogil
    cdef bint open_numbers(self) noexcept nogil
    cdef double centre(self, Py_ssize_t k) noexcept nogil
    cdef Cut best_cut(self, const int32_t* values, Span span) noexcept nogil
    cdef Py_ssize_t best_entropy(self, Py_ssize_t n_candidates, double* gain) noexcept nogil
    cdef double chance_gain(self, Py_ssize_t channel) noexcept nogil

    cdef inline double target(self, Py_ssize_t sample, Py_ssize_t k) noexcept nogil:
        return self.targets[self.samples.rows[sample], k]


cdef inline double times_log(int32_t count) noexcept nogil:
    return TIMES_LOG[count] if count < TABLED else count * log(count)
