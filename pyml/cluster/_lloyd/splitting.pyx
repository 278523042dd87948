"""Finds a good way to cut each cluster in two, and how much inertia that would save.

The cut is across a direction, at the best threshold. The first direction points at a row drawn by
its squared distance, which finds small far groups. Each later one joins the means of the last two
sides, which turns it towards the widest spread.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt, allocate
from pyml._core.random cimport random_bits
from pyml._core.teams cimport team_size
from pyml._distances.centres cimport threads_for
from pyml.cluster._lloyd.sorting cimport sort_by_label

import numpy as np

cdef enum:
    N_BINS = 32  # the thresholds that are tried
    N_DIRECTIONS = 2  # a third one costs a tenth of a fit, and lowers no inertia


@cython.final
cdef class Splitter:
    """Holds up to `capacity` clusters. `gains` are zero for those that cannot be cut.

    `costs` has each point's weighted squared distance from its mean.
    """

    def __init__(self, Points points, weights, labels, means, masses, Py_ssize_t capacity,
                 uint64_t seed, int threads):
        cdef Py_ssize_t k, count = len(masses)
        cdef Py_ssize_t[::1] starts = np.empty(count + 1, np.intp)
        self.points, self.weights, self.seed = points, weights, seed
        self.threads = threads_for(points, 32, threads)
        self.label_view = self.labels = labels.copy()
        self.mean_view = self.means = np.empty((capacity, points.n_columns))
        self.mass_view = self.masses = np.zeros(capacity)
        self.gain_view = self.gains = np.zeros(capacity)
        self.cost_view = self.costs = np.zeros(points.n_rows)
        self.means[:count], self.masses[:count] = means, masses
        self.side_sums = np.empty((capacity, points.n_columns))
        self.scratch = np.zeros((self.threads + 1, points.n_columns + 16))
        self.scores, self.order = np.empty(points.n_rows), np.empty(points.n_rows, np.intp)
        self.memory = []
        self.cuts = <Cut*>allocate(self.memory, capacity * sizeof(Cut))
        sort_by_label(&self.label_view[0], NULL, points.n_rows, starts, &self.order[0], threads)
        for k in range(count):
            self.cuts[k].start, self.cuts[k].stop = starts[k], starts[k + 1]
        self.propose(np.arange(count, dtype=np.intp))

    def propose(self, const Py_ssize_t[::1] clusters):
        """Find a cut for each of these."""
        cdef Py_ssize_t i
        cdef Interrupt interrupt = Interrupt()
        self.seed = random_bits(self.seed, 0)
        for i in prange(clusters.shape[0], nogil=True, num_threads=team_size(self.threads),
                        schedule="dynamic"):
            if not interrupt.requested():
                self.find_cut(clusters[i], &self.scratch[threadid(), 0])
        interrupt.reraise()

    def split(self, const Py_ssize_t[::1] parents, Py_ssize_t first_free):
        """Carry out these cuts. The lighter sides become the clusters from `first_free` on."""
        cdef Py_ssize_t i, parent, child
        cdef Cut* cut
        for i in range(parents.shape[0]):
            parent, child, cut = parents[i], first_free + i, self.cuts + parents[i]
            self.write_halves(parent, child, self.mean_view, self.label_view)
            self.mass_view[parent], self.mass_view[child] = cut.rest_mass, cut.side_mass
            self.cuts[child].start, self.cuts[child].stop = cut.start, cut.middle
            cut.start = cut.middle

    cdef void write_halves(self, Py_ssize_t parent, Py_ssize_t child, double[:, ::1] means,
                           int32_t[::1] labels) noexcept:
        cdef Cut* cut = self.cuts + parent
        cdef Py_ssize_t j
        for j in range(means.shape[1]):
            means[child, j] = self.mean_view[parent, j] + self.side_sums[parent, j] / cut.side_mass
            means[parent, j] = self.mean_view[parent, j] - self.side_sums[parent, j] / cut.rest_mass
        for j in range(cut.start, cut.middle):
            labels[self.order[j]] = child

    cdef void find_cut(self, Py_ssize_t cluster, double* scratch) noexcept nogil:
        cdef Cut* cut = self.cuts + cluster
        cdef const double* mean = &self.mean_view[cluster, 0]
        cdef double* direction = &self.side_sums[cluster, 0]
        cdef Py_ssize_t j, place, drawn, loner, _round
        cdef double gain = 0, lone_gain
        self.gain_view[cluster] = 0
        if cut.stop - cut.start < 2:
            return
        lone_gain = self.draw(cluster, scratch, &drawn, &loner)
        if not lone_gain > 0:
            return
        self.points.load(drawn, direction)
        for j in range(self.points.n_columns):
            direction[j] -= mean[j]
        for _round in range(N_DIRECTIONS):
            self.project(cluster, scratch)
            # In many dimensions, the drawn row would stand alone along its own direction.
            if not self.divide(cut, -1 if _round else drawn):
                gain = 0
                break
            gain = self.sum_side(cluster, scratch)
        if gain < lone_gain:
            for place in range(cut.start, cut.stop):
                self.scores[place] = self.order[place] == loner
            gain = self.sum_side(cluster, scratch) if self.divide(cut, -1) else 0
        self.gain_view[cluster] = gain

    cdef double draw(self, Py_ssize_t cluster, double* scratch, Py_ssize_t* drawn,
                     Py_ssize_t* loner) noexcept nogil:
        """Draw a row by its cost. Also find the costliest, and return that cost."""
        cdef Cut* cut = self.cuts + cluster
        cdef const double* mean = &self.mean_view[cluster, 0]
        cdef Py_ssize_t j, place, row
        cdef double cost, total = 0, largest = 0, norm = 0
        for j in range(self.points.n_columns if self.points.is_wide else 0):
            norm += mean[j] * mean[j]
        for place in range(cut.start, cut.stop):
            row = self.order[place]
            cost = self.weights[row] * self.points.squared_distance(row, mean, norm, scratch)
            total += cost
            self.cost_view[row] = cost
            self.scores[place] = total
            if cost > largest * (1 + 1e-9):  # the first of equals, whatever the rounding
                largest, loner[0] = cost, row
        total *= (random_bits(self.seed, cluster) >> 11) * 2.0 ** -53
        place = cut.start
        while place < cut.stop - 1 and self.scores[place] <= total:
            place += 1
        drawn[0] = self.order[place]
        return largest

    cdef const double* origin(self, Py_ssize_t cluster) noexcept nogil:
        """The mean, or for wide points the row of zeros that ends `scratch`."""
        if self.points.is_wide:
            return &self.scratch[self.threads, 0]
        return &self.mean_view[cluster, 0]

    cdef void project(self, Py_ssize_t cluster, double* scratch) noexcept nogil:
        """Score each row along the direction in `side_sums`, which is scaled not to overflow."""
        cdef const double* origin = self.origin(cluster)
        cdef double* direction = &self.side_sums[cluster, 0]
        cdef Py_ssize_t j, place
        cdef double size = 1e-300
        for j in range(self.points.n_columns):
            size += fabs(direction[j])
        for j in range(self.points.n_columns):
            direction[j] /= size
        for place in range(self.cuts[cluster].start, self.cuts[cluster].stop):
            self.scores[place] = self.points.product(self.order[place], origin, direction, scratch)

    cdef bint divide(self, Cut* cut, Py_ssize_t ignored) noexcept nogil:
        """Cut where the scores are best told apart, if they differ. One row may have no say."""
        cdef double[N_BINS] masses, sums
        cdef Py_ssize_t place, row, number
        cdef double low = INFINITY, high = -INFINITY, position
        cdef double* scores = &self.scores[0]
        cdef Py_ssize_t* order = &self.order[0]
        for place in range(cut.start, cut.stop):
            if order[place] != ignored:
                low, high = min(low, scores[place]), max(high, scores[place])
        cdef double density = (N_BINS - 0.5) / (high - low)
        if not 0 < density < INFINITY:
            return False
        memset(masses, 0, sizeof(masses))
        memset(sums, 0, sizeof(sums))
        for place in range(cut.start, cut.stop):
            scores[place] = position = (scores[place] - low) * density
            if order[place] != ignored:
                masses[<int>position] += self.weights[order[place]]
                sums[<int>position] += self.weights[order[place]] * position
        cdef bint is_side_high
        cdef double threshold = best_threshold(masses, sums, &is_side_high)
        number = cut.start
        for place in range(cut.start, cut.stop):  # a partition without branches
            row = order[place]
            order[place], order[number] = order[number], row
            number += (scores[place] >= threshold) == is_side_high
        cut.middle = number
        return True

    cdef double sum_side(self, Py_ssize_t cluster, double* scratch) noexcept nogil:
        """Set `side_sums` to s = sum w (x - mean) over the lighter side, and return the gain."""
        cdef Cut* cut = self.cuts + cluster
        cdef const double* origin = self.origin(cluster)
        cdef double* sums = &self.side_sums[cluster, 0]
        cdef Py_ssize_t j, place, row
        cdef double side_mass = 0, squares = 0
        memset(sums, 0, self.points.n_columns * sizeof(double))
        for place in range(cut.start, cut.middle):
            row = self.order[place]
            self.points.add_to(row, self.weights[row], origin, sums, scratch)
            side_mass += self.weights[row]
        cut.side_mass = side_mass
        cut.rest_mass = max(self.mass_view[cluster] - side_mass, 1e-15 * side_mass)
        for j in range(self.points.n_columns):
            sums[j] -= side_mass * (self.mean_view[cluster, j] - origin[j])
            squares += (sums[j] / side_mass) * (sums[j] / side_mass)
        # gain = |s|^2 (1 / side mass + 1 / rest mass)
        return squares * side_mass * (1 + side_mass / cut.rest_mass)


cdef int best_threshold(const double* masses, const double* sums,
                        bint* is_lighter_high) noexcept nogil:
    """The first bin of the high side. The first and the last bin must have mass."""
    cdef double[N_BINS + 1] high_masses, high_sums
    cdef double gap, gain, best_gain = -1, low_mass = 0, low_sum = 0
    cdef int number, best = 1
    high_masses[<int>N_BINS] = high_sums[<int>N_BINS] = 0
    for number in range(N_BINS - 1, 0, -1):
        high_masses[number] = high_masses[number + 1] + masses[number]
        high_sums[number] = high_sums[number + 1] + sums[number]
    is_lighter_high[0] = True
    for number in range(1, N_BINS):
        if not masses[number - 1]:
            continue
        low_mass += masses[number - 1]
        low_sum += sums[number - 1]
        # gain = m1 m2 / (m1 + m2) * (mean 1 - mean 2)^2
        gap = low_sum / low_mass - high_sums[number] / high_masses[number]
        gain = low_mass * (high_masses[number] / (low_mass + high_masses[number])) * gap * gap
        if gain > best_gain:
            best, best_gain, is_lighter_high[0] = number, gain, high_masses[number] < low_mass
    return best
