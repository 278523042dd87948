"""UMAP's optimisation, in a form that repeats on any number of threads.

In an epoch each point sums its forces from the positions that the last epoch left, and takes an
Adam step. Edges pull by their weights instead of being drawn by them. The push is estimated from a
run of points at a random place in a pool, which is a fresh sample in each epoch.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from pyml._core.parallel cimport count_chunks
from pyml._core.random cimport random_below, random_bits
from pyml._core.simd.dispatch cimport CURVE_PULL, CURVE_PUSH, Curve, kernels
from pyml._core.teams cimport team_size
from pyml.manifold._edges cimport Edges

import numpy as np

cdef enum:
    POINTS = 128  # per task
    N_NEGATIVES = 32
    POOL_SIZE = 8192

cdef float MEAN_DECAY = 0.5, SQUARE_DECAY = 0.99


@cython.final
cdef class Epochs:
    cdef readonly object positions
    cdef Edges edges
    cdef Curve curve
    cdef float[:, ::1] old, new, means, squares, forces, pool
    cdef const float[::1] degrees
    cdef const int32_t[::1] shuffled
    cdef uint64_t seed
    cdef Py_ssize_t n_done
    cdef int threads

    def __init__(self, Edges edges, positions, double a, double b, double soft_core, rng,
                 int threads):
        """The push fades within `soft_core`, where it would otherwise grow without bound."""
        self.edges, self.curve = edges, Curve(a, b, soft_core**2)
        self.degrees = edges.graph.degrees
        self.old = self.positions = positions
        self.new, self.means, self.squares = (np.zeros_like(positions) for _ in range(3))
        self.shuffled = rng.permutation(edges.n_points).astype(np.int32)
        self.pool = np.empty((min(edges.n_points, POOL_SIZE) + N_NEGATIVES, positions.shape[1]),
                             np.float32)
        self.seed = rng.integers(2**63)
        self.threads = min(threads, count_chunks(10.0 * edges.others.shape[0], 2 * threads))
        self.forces = np.empty((self.threads, POINTS * positions.shape[1] + 16), np.float32)

    def run(self, double step, double push):
        """One epoch. `push` is the repulsion, as a number of random points per unit of weight."""
        cdef Py_ssize_t first, n = self.edges.n_points
        cdef uint64_t seed = random_bits(self.seed, self.n_done)
        self.fill_pool()
        self.n_done += 1
        step *= (1 - SQUARE_DECAY ** self.n_done) ** 0.5 / (1 - MEAN_DECAY ** self.n_done)
        for first in prange(0, n, POINTS, nogil=True, num_threads=team_size(self.threads),
                            schedule="guided"):
            self.move(first, min(first + POINTS, n), step, push / N_NEGATIVES, seed,
                      &self.forces[threadid(), 0])
        self.old, self.new = self.new, self.old
        self.positions = self.old.base

    cdef void fill_pool(self) noexcept:
        """Take the next stretch of the shuffled points. Its start repeats, so runs can wrap."""
        cdef Py_ssize_t i, j, point, size = self.pool.shape[0] - N_NEGATIVES
        for i in range(self.pool.shape[0]):
            point = self.shuffled[(self.n_done * size + i % size) % self.edges.n_points]
            for j in range(self.pool.shape[1]):
                self.pool[i, j] = self.old[point, j]

    cdef void move(self, Py_ssize_t first, Py_ssize_t stop, float step, float push, uint64_t seed,
                   float* forces) noexcept nogil:
        cdef Py_ssize_t i, start, width = self.old.shape[1], count = (stop - first) * width
        cdef const float* positions = &self.old[0, 0]
        cdef float* new = &self.new[first, 0]
        cdef float* means = &self.means[first, 0]
        cdef float* squares = &self.squares[first, 0]
        cdef float mean_rate = 1 - MEAN_DECAY, square_rate = 1 - SQUARE_DECAY
        memset(forces, 0, 4 * count)
        for i in range(first, stop):
            self.edges.pull(CURVE_PULL, &self.curve, positions, width, i, 1,
                            forces + (i - first) * width)
            start = random_below(seed, i, self.pool.shape[0] - N_NEGATIVES)
            kernels.add_forces(CURVE_PUSH, width, &self.curve, positions + i * width,
                               &self.pool[start, 0], NULL, NULL, N_NEGATIVES,
                               push * self.degrees[i], forces + (i - first) * width)
        positions += first * width
        for i in range(count):
            means[i] += mean_rate * (forces[i] - means[i])
            squares[i] += square_rate * (forces[i] * forces[i] - squares[i])
            new[i] = positions[i] + step * means[i] / (sqrtf(squares[i]) + <float>1e-7)
