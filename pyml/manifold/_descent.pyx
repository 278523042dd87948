"""t-SNE's gradient descent, with momentum and a gain for each coordinate."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport sqrtf

from pyml._core.parallel cimport count_chunks
from pyml._core.simd.dispatch cimport STUDENT_PULL
from pyml._core.teams cimport team_size
from pyml.manifold._edges cimport Edges

import numpy as np

cdef enum:
    POINTS = 128  # per task

cdef float MOMENTUM = 0.8, LONGEST_STEP = 5, GAIN_RISE = 0.2, GAIN_FALL = 0.8, LEAST_GAIN = 0.01


@cython.final
cdef class Descent:
    """`repulsion` is for the caller to fill before each step. The edges' weights sum to 2n."""

    cdef readonly object positions, repulsion
    cdef Edges edges
    cdef float[:, ::1] old, new, pushes, velocities, gains
    cdef int threads

    def __init__(self, Edges edges, positions, int threads):
        self.edges, self.old, self.new = edges, positions, np.empty_like(positions)
        self.positions, self.repulsion = positions, np.zeros_like(positions)
        self.pushes, self.gains = self.repulsion, np.ones_like(positions)
        self.velocities = np.zeros_like(positions)
        self.threads = min(threads, count_chunks(2.0 * edges.others.shape[0], 2 * threads))

    def step(self, double exaggeration, double total_closeness, double learning_rate):
        cdef Py_ssize_t first, n = self.edges.n_points
        cdef float pull = 4 * learning_rate * exaggeration / (2 * n)
        cdef float push = 4 * learning_rate / max(total_closeness, 1e-20)
        for first in prange(0, n, POINTS, nogil=True, num_threads=team_size(self.threads),
                            schedule="guided"):
            self.move(first, min(first + POINTS, n), pull, push)
        self.old, self.new = self.new, self.old
        self.positions = self.old.base

    cdef void move(self, Py_ssize_t first, Py_ssize_t stop, float pull, float push) noexcept nogil:
        cdef float[4 * POINTS] forces
        cdef Py_ssize_t i, j, width = self.old.shape[1], count = (stop - first) * width
        cdef const float* pushes = &self.pushes[first, 0]
        cdef const float* old = &self.old[first, 0]
        cdef float* new = &self.new[first, 0]
        cdef float* velocities = &self.velocities[first, 0]
        cdef float* gains = &self.gains[first, 0]
        cdef float gain, keeps_on, square
        for i in range(count):
            forces[i] = push * pushes[i]
        for i in range(first, stop):
            self.edges.pull(STUDENT_PULL, NULL, &self.old[0, 0], width, i, pull,
                            forces + (i - first) * width)
        for i in range(count):
            keeps_on = forces[i] * velocities[i] > 0
            gain = keeps_on * (gains[i] + GAIN_RISE) + (1 - keeps_on) * gains[i] * GAIN_FALL
            gains[i] = max(gain, LEAST_GAIN)
            velocities[i] = MOMENTUM * velocities[i] + gains[i] * forces[i]
        for i in range(stop - first):
            square = 0
            for j in range(i * width, (i + 1) * width):
                square += velocities[j] * velocities[j]
            for j in range(i * width, (i + 1) * width):
                if square > LONGEST_STEP * LONGEST_STEP:
                    velocities[j] *= LONGEST_STEP / sqrtf(square)
                new[j] = old[j] + velocities[j]
