"""The steps of Lloyd's algorithm on points in memory."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport sqrt
from libc.string cimport memcpy

from pyml._core.parallel cimport count_chunks
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size
from pyml._distances.centres cimport Centres
from pyml._distances.groups cimport GroupMeans
from pyml._distances.points cimport Points
from pyml.cluster._lloyd.assignment cimport Assignment

import numpy as np

cdef double MOMENTUM = 0.8  # under 1, so that a creep that has ended dies away
cdef double MAX_TURNOVER = 1e8  # times the inertia, which then still has eight digits


@cython.final
cdef class Steps:
    """Centres, the points' labels under them, and the mean of each group.

    `hints` name a centre near each point, and make the first labels quick but rough. `inertia` is
    what the present labels would have with the centres at the means, and `gain` is how much
    more they have now.
    """

    cdef readonly Centres centres
    cdef readonly object labels, means, masses
    cdef readonly double inertia, gain
    cdef Points points
    cdef Assignment assignment
    cdef GroupMeans groups
    cdef double[:, ::1] mean_view, targets, velocities
    cdef double[::1] mass_view, moves, gains, scatters
    cdef int threads

    def __init__(self, Points points, weights, start, hints, int threads):
        cdef Py_ssize_t n_centres = len(start)
        self.points, self.centres = points, Centres(start, points.is_wide)
        self.assignment = Assignment(points, self.centres, threads)
        self.groups = GroupMeans(points, weights, start, threads)
        self.labels = self.assignment.labels.base
        self.mean_view = self.means = np.empty(start.shape)
        self.targets = np.empty(start.shape) if points.normalized else self.mean_view
        self.velocities = np.zeros(start.shape)
        self.mass_view = self.masses = np.empty(n_centres)
        self.moves, self.gains = np.empty(n_centres), np.empty(n_centres)
        self.scatters = np.empty(n_centres)
        self.threads = min(threads, count_chunks(2.0 * n_centres * points.n_columns, 64))
        self.assignment.label_all(hints)
        self.sum_groups()

    cpdef bint step(self, bint exact) except -1:
        """Move the centres and relabel the points. Returns whether any label changed."""
        cdef Py_ssize_t k, n_moved
        for k in prange(self.centres.count, nogil=True, num_threads=team_size(self.threads),
                        schedule="static"):
            self.moves[k] = advance(&self.centres.exact[k, 0], &self.targets[k, 0],
                                    &self.velocities[k, 0], self.points.n_columns, exact,
                                    self.points.normalized)
            if self.moves[k]:
                self.centres.refresh_one(k)
        self.assignment.add_moves(self.moves)
        self.assignment.update(exact, not exact or self.are_clusters_apart())
        n_moved = self.groups.follow(&self.assignment.labels[0], &self.assignment.pending[0],
                                     self.assignment.n_pending)
        if self.take_means() > MAX_TURNOVER * self.inertia and not self.points.is_wide:
            self.sum_groups()  # a far point has passed through, or a centre has come a long way
        return n_moved > 0

    def descend(self, Py_ssize_t max_steps, double tol):
        """Take rough steps until the centres are within `tol` of the inertia from their means.

        Returns that inertia.
        """
        cdef Py_ssize_t _step
        for _step in range(max_steps):
            if self.gain <= tol * self.inertia or not self.step(False):
                break
        return self.inertia

    cdef bint are_clusters_apart(self) noexcept:
        """Whether most centres are over twice as far from one another as from their points."""
        cdef Py_ssize_t k
        cdef double spread = 0
        for k in range(0 if self.points.is_wide else self.centres.count):
            spread += self.mass_view[k] * self.centres.norms[k]
        # The mean squared gap between two centres is twice that from their middle.
        return 2 * spread > 4 * self.inertia * self.centres.scale * self.centres.scale

    cdef int sum_groups(self) except -1:
        self.groups.clear(self.centres.exact)
        self.groups.follow(&self.assignment.labels[0], NULL, self.points.n_rows)
        self.take_means()
        return 0

    cdef double take_means(self) noexcept:
        """Returns the turnover of the sums."""
        cdef Py_ssize_t k
        cdef double turnover = 0
        for k in prange(self.centres.count, nogil=True, num_threads=team_size(self.threads),
                        schedule="static"):
            self.take_mean(k)
        self.inertia = self.gain = 0
        for k in range(self.centres.count):
            self.inertia += self.scatters[k]
            self.gain += self.gains[k]
            turnover += self.groups.totals(k).turnover
        return turnover

    cdef void take_mean(self, Py_ssize_t k) noexcept nogil:
        """An empty group leaves its centre where it is, as does a mean without a direction."""
        cdef Py_ssize_t n_columns = self.points.n_columns, n_bytes = n_columns * sizeof(double)
        cdef const double* centre = &self.centres.exact[k, 0]
        cdef double* mean = &self.mean_view[k, 0]
        cdef double* target = &self.targets[k, 0]
        cdef double mass = 0
        self.scatters[k] = 0
        if self.groups.write_mean(k, mean):
            mass, self.scatters[k] = self.groups.totals(k).mass, self.groups.scatter(k, mean)
        else:
            memcpy(mean, centre, n_bytes)
        # sum w |x - c|^2 = scatter + mass |mean - c|^2, for any c
        self.mass_view[k] = mass
        self.gains[k] = mass * kernels.squared_distance(mean, centre, n_columns)
        if self.points.normalized:
            memcpy(target, mean, n_bytes)
            if not normalize(target, n_columns):
                memcpy(target, centre, n_bytes)
            mass *= kernels.squared_distance(mean, target, n_columns)
            self.scatters[k] += mass
            self.gains[k] -= mass


def advance_all(double[:, ::1] centres, const double[:, ::1] targets, double[:, ::1] velocities,
                bint exact, bint normalized):
    """Move centres as a step does, for points that are elsewhere."""
    cdef Py_ssize_t k
    for k in range(centres.shape[0]):
        advance(&centres[k, 0], &targets[k, 0], &velocities[k, 0], centres.shape[1], exact,
                normalized)


cdef double advance(double* centre, const double* target, double* velocity, Py_ssize_t n_columns,
                    bint exact, bint normalized) noexcept nogil:
    """Move a centre onto its target, and return how far it went.

    Centres often creep one way for many steps. So a rough step goes further, by a share of the last
    move that grows as the two agree in direction.
    """
    cdef Py_ssize_t j
    cdef double push = 0, pull = kernels.squared_distance(centre, target, n_columns)
    cdef double agreement = kernels.gap_product(target, False, centre, velocity, n_columns)
    if not exact and agreement > 0 and pull > 0:
        # MOMENTUM * cos(target - centre, velocity)
        push = MOMENTUM * agreement / sqrt(pull) / max(length(velocity, n_columns), 1e-300)
    for j in range(n_columns):
        velocity[j], centre[j] = centre[j], target[j] + push * velocity[j]
    if push and normalized:
        normalize(centre, n_columns)
    if push:
        pull = kernels.squared_distance(centre, velocity, n_columns)
    for j in range(n_columns):
        velocity[j] = centre[j] - velocity[j]
    return sqrt(pull)


cdef double length(const double* vector, Py_ssize_t n_columns) noexcept nogil:
    cdef Py_ssize_t j
    cdef double squares = 0
    for j in range(n_columns):
        squares += vector[j] * vector[j]
    return sqrt(squares)


cdef bint normalize(double* vector, Py_ssize_t n_columns) noexcept nogil:
    cdef Py_ssize_t j
    cdef double size = length(vector, n_columns)
    for j in range(n_columns if size else 0):
        vector[j] /= size
    return size > 0
