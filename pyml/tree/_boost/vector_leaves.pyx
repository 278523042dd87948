"""One tree for all outputs, whose leaves hold a step for each.

Its splits are those of the loss along one random direction, drawn anew each round, so it costs
about as much as a tree for one output (Iosipoi and Vakhrushev, 2022).
"""

cimport cython
from libc.math cimport M_PI, copysign, cos, fabs, log, sqrt
from libc.string cimport memset

from pyml._core.random cimport random_bits
from pyml._core.simd.dispatch cimport kernels
from pyml._loss.base cimport MAX_RUN_ROWS
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

cdef Py_ssize_t CHUNK = 16 * MAX_RUN_ROWS  # rows whose sums are kept apart, whatever the threads


@cython.final
cdef class VectorLeaves:
    """A round is `project`, growing a tree on the result, `sum_leaves` and `add_leaves`.

    Shards pool `sums` after the first of these, and `leaf_sums` after the third.
    """

    def __init__(self, Derivatives train, scores, settings, double rate, double max_step):
        self.train, self.scores, self.n_outputs = train, scores, len(scores)
        self.ridge, self.lasso = settings.reg_lambda, settings.reg_alpha
        self.rate, self.max_step = rate, max_step
        self.direction = np.empty(self.n_outputs, np.float32)
        self.gradients, self.hessians = np.zeros((2, train.gradients.shape[1]), np.float32)
        self.chunk_sums, self.sums = np.empty((1 + train.n_rows // CHUNK, 4)), np.empty(4)
        self.leaf_numbers = np.zeros(scores.shape[1])
        self.leaves = np.empty(scores.shape[1], np.int32)
        self.leaf_sums, self.vectors = np.empty((self.n_outputs, 0, 2)), Buffer()

    def all_vectors(self):
        """The leaves of all rounds so far, of shape (n_leaves, n_outputs)."""
        return self.vectors.view().view(np.float64).reshape(-1, self.n_outputs)

    cdef void project(self, uint64_t seed) noexcept nogil:
        """Along a unit vector d, gradient = sum(d_k g_k) and hessian = sum(d_k^2 h_k)."""
        cdef Py_ssize_t k, chunk
        cdef double square = 0
        for k in range(self.n_outputs):
            self.direction[k] = random_normal(random_bits(seed, k))
            square += self.direction[k] * self.direction[k]
        for k in range(self.n_outputs):
            self.direction[k] /= sqrt(square)
        run_tasks(project_task, <void*>self, self.chunk_sums.shape[0], self.train.threads)
        self.sums[:] = 0
        for chunk in range(self.chunk_sums.shape[0]):
            for k in range(3):
                self.sums[k] += self.chunk_sums[chunk, k]

    cdef void project_chunk(self, Py_ssize_t chunk) noexcept nogil:
        cdef Py_ssize_t i, k, n_rows, start = chunk * CHUNK
        cdef Py_ssize_t stop = min(start + CHUNK, self.train.n_rows)
        cdef const float* weights = NULL
        cdef const float* own_gradients
        cdef const float* own_hessians
        cdef float* gradients
        cdef float* hessians
        cdef float along
        self.chunk_sums[chunk, :] = 0
        while start < stop:
            n_rows = min(MAX_RUN_ROWS, stop - start)
            gradients, hessians = &self.gradients[start], &self.hessians[start]
            memset(gradients, 0, n_rows * sizeof(float))
            memset(hessians, 0, n_rows * sizeof(float))
            for k in range(self.n_outputs):
                along = self.direction[k]
                own_gradients = &self.train.gradients[k, start]
                own_hessians = &self.train.hessians[k, start]
                for i in range(n_rows):
                    gradients[i] += along * own_gradients[i]
                    hessians[i] += along * along * own_hessians[i]
            if self.train.weights is not None:
                weights = &self.train.rounded_weights[start]
            # The last sum, which would be the loss's, is not used.
            kernels.sum_gradients(gradients, hessians, hessians, weights, n_rows,
                                  &self.chunk_sums[chunk, 0])
            start += n_rows

    cdef int sum_leaves(self, Grower grower) except -1 nogil:
        """Number the leaves, and sum each output's derivatives in each."""
        cdef Py_ssize_t node, row
        self.n_leaves = 0
        for node in range(grower.n_nodes):
            grower.records[node].value = self.n_leaves
            self.n_leaves += not grower.records[node].child
        grower.add_leaf_values(&self.leaf_numbers[0])
        for row in range(self.leaves.shape[0]):
            self.leaves[row], self.leaf_numbers[row] = <int32_t>self.leaf_numbers[row], 0
        if self.n_leaves > self.leaf_sums.shape[1]:
            with gil:  # with a cache line to spare between the outputs
                self.leaf_sums = np.zeros((self.n_outputs, 2 * self.n_leaves + 4, 2))
        run_tasks(sum_task, <void*>self, self.n_outputs, self.train.threads)
        return 0

    cdef void sum_output(self, Py_ssize_t k) noexcept nogil:
        cdef double* sums = &self.leaf_sums[k, 0, 0]
        cdef const float* gradients = &self.train.gradients[k, 0]
        cdef const float* hessians = &self.train.hessians[k, 0]
        cdef const int32_t* leaves = &self.leaves[0]
        cdef bint is_weighted = self.train.weights is not None
        cdef Py_ssize_t row
        cdef double weight
        memset(sums, 0, 2 * self.leaf_sums.shape[1] * sizeof(double))
        for row in range(self.train.n_rows):
            weight = self.train.weights[row] if is_weighted else 1
            sums[2 * leaves[row]] += weight * gradients[row]
            sums[2 * leaves[row] + 1] += weight * hessians[row]

    cdef int add_leaves(self, Grower grower) except -1 nogil:
        """Step the scores. Each leaf's value becomes the number of its vector."""
        cdef Py_ssize_t node, leaf, k, n_bytes = self.n_outputs * sizeof(double)
        for node in range(grower.n_nodes):
            grower.records[node].value += self.vectors.size // n_bytes
        cdef double* vectors = <double*>self.vectors.extend(self.n_leaves * n_bytes)
        run_tasks(add_task, <void*>self, self.n_outputs, self.train.threads)
        for leaf in range(self.n_leaves):
            for k in range(self.n_outputs):
                vectors[leaf * self.n_outputs + k] = self.leaf_sums[k, leaf, 0]
        return 0

    cdef void add_output(self, Py_ssize_t k) noexcept nogil:
        """step = -sign(G) max(|G| - lasso, 0) / (H + ridge), which takes the place of G."""
        cdef double* sums = &self.leaf_sums[k, 0, 0]
        cdef double* scores = &self.scores[k, 0]
        cdef const int32_t* leaves = &self.leaves[0]
        cdef Py_ssize_t leaf, row
        cdef double size, curvature
        for leaf in range(self.n_leaves):
            size = max(fabs(sums[2 * leaf]) - self.lasso, 0)
            curvature = sums[2 * leaf + 1] + self.ridge
            size = min(self.rate * size / curvature, self.max_step) if curvature else 0
            sums[2 * leaf] = -copysign(size, sums[2 * leaf])
        for row in range(self.leaves.shape[0]):
            scores[row] += sums[2 * leaves[row]]


cdef void project_task(void* owner, int chunk, int thread) noexcept nogil:
    (<VectorLeaves>owner).project_chunk(chunk)


cdef void sum_task(void* owner, int output, int thread) noexcept nogil:
    (<VectorLeaves>owner).sum_output(output)


cdef void add_task(void* owner, int output, int thread) noexcept nogil:
    (<VectorLeaves>owner).add_output(output)


cdef double random_normal(uint64_t bits) noexcept nogil:
    """Box and Muller's transform of two uniform numbers, from the two halves of the bits."""
    cdef double radius = sqrt(-2 * log(((bits >> 32) + 0.5) * 2.0 ** -32))
    return radius * cos(2 * M_PI * ((bits << 32 >> 32) + 0.5) * 2.0 ** -32)
