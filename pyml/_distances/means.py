"""The means of groups of points, kept up to date as points change group."""

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._distances.groups import move_points
from pyml._distances.points import Points


class GroupMeans:
    """Each group is summed around an origin near it, so that far groups keep their digits."""

    def __init__(
        self, points: Points, weights: Floats | None, origins: Floats, threads: int
    ) -> None:
        self.points, self.weights, self.threads = points, weights, threads
        self.origins = np.zeros(origins.shape) if points.is_wide else origins.copy()
        self.sums, self.masses = np.zeros(origins.shape), np.zeros(len(origins))
        self.counts = np.zeros(len(origins), np.intp)
        self.labels = np.full(points.n_rows, -1, np.int32)

    def assign(self, labels: Codes) -> int:
        """Take on new labels, and return how many changed."""
        state = self.origins, self.sums, self.masses, self.counts
        n_moved = move_points(self.points, self.weights, self.labels, labels, *state, self.threads)
        self.labels[:] = labels
        return n_moved

    def means(self) -> Floats:
        """An empty group's mean is its origin."""
        masses = np.where((self.counts > 0) & (self.masses > 0), self.masses, np.inf)
        return self.origins + self.sums / masses[:, None]
