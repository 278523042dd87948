from libc.stdint cimport int32_t, int64_t, uint64_t

from pyml._core.parallel cimport Interrupt
from pyml._core.simd.dispatch cimport Samples
from pyml.tree._bagging.impurity cimport Impurity
from pyml.tree._bagging.rank_matrix cimport RankMatrix
from pyml.tree._model.nodes cimport Node


# A node still to be grown, whose rows are samples[buffer][start:stop]. The first `n_constant` of a
# dense grower's features are constant in it.
cdef struct Task:
    int32_t node, buffer, start, stop, depth, n_constant


cdef class Grower:
    cdef RankMatrix table
    cdef Impurity impurity
    cdef Interrupt interrupt
    cdef const double[::1] edges
    cdef const Py_ssize_t[::1] order, edge_starts
    cdef Py_ssize_t quota, max_depth, n_nodes, n_mixed, n_vectors, n_named_bins
    cdef bint hard_votes
    cdef double unit
    cdef uint64_t seed, n_draws
    cdef list memory
    cdef Samples samples[2]
    cdef Task* stack
    cdef Node[::1] nodes
    cdef int32_t[::1] mixed_classes
    cdef double[::1] mixed_shares
    cdef double* gains  # of the tree at hand, by feature
    cdef double[:, ::1] leaf_vectors
    cdef int64_t[::1] named_bins

    cdef Samples new_samples(self, Py_ssize_t count) except *
    cdef int grow_tree(self, const int32_t* weights) except -1 nogil
    cdef int grow_task(self, Task* slot) except -1 nogil
    cdef bint open_task(self, const Task* task) noexcept nogil
    cdef double threshold(self, int32_t feature, int32_t below, int32_t above) noexcept nogil
    cdef void make_leaf(self, const Task* task) noexcept nogil

    cdef inline Samples samples_of(self, const Task* task) noexcept nogil:
        cdef Samples whole = self.samples[task.buffer]
        return Samples(whole.rows + task.start, whole.weights + task.start)
