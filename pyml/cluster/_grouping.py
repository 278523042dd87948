"""Points grouped by their nearest centre: the state that Lloyd's iterations move."""

from abc import ABC, abstractmethod

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Points
from pyml._distances.groups import GroupMeans
from pyml.cluster._assignment import Assignment


class Grouping(ABC):
    """What Lloyd's iterations need of the points, wherever those are."""

    centres: Floats

    @abstractmethod
    def first_inertia(self) -> float:
        """The inertia before any step."""

    @abstractmethod
    def empty(self) -> Indices:
        """The groups without a point."""

    @abstractmethod
    def step(self) -> tuple[float, bool, bool]:
        """Move the centres to their groups' means, and regroup the points.

        Returns how far the move alone lowered the inertia, whether any point changed group, and
        whether any group was empty before the move.
        """

    @abstractmethod
    def farthest(self, count: int) -> Floats:
        """Up to `count` points that are not on their centre, the farthest first."""

    @abstractmethod
    def finish(self) -> tuple[Codes, Floats, float]:
        """The labels, the weight of each group, and the inertia."""


class BoundedGrouping(Grouping):
    """Points in memory, with bounds that skip those whose label cannot change."""

    def __init__(self, points: Points, weights: Floats | None, threads: int, start: Floats) -> None:
        self.points, self.weights, self.threads = points, weights, threads
        self.assignment = Assignment(points, start, threads)
        self.centres, self.labels = self.assignment.centres.array, self.assignment.labels
        self.groups = GroupMeans(points, weights, start, threads)
        self.groups.assign(self.labels)
        self.is_fresh = True

    def first_inertia(self) -> float:
        return weighted_sum(self.assignment.distances**2, self.weights)

    def empty(self) -> Indices:
        if self.is_fresh:  # later, rounding can leave some mass in a group that all points left
            return np.flatnonzero(self.groups.masses == 0)
        return np.flatnonzero(np.bincount(self.labels, minlength=len(self.centres)) == 0)

    def step(self) -> tuple[float, bool, bool]:
        self.is_fresh = False
        gain, n_moved, n_empty = self.assignment.step(self.groups)
        return gain, n_moved > 0, n_empty > 0

    def farthest(self, count: int) -> Floats:
        return self.points.dense(farthest_rows(self._squares(), count))

    def finish(self) -> tuple[Codes, Floats, float]:
        masses = np.bincount(self.labels, self.weights, len(self.centres)).astype(np.float64)
        return self.labels, masses, weighted_sum(self._squares(), self.weights)

    def _squares(self) -> Floats:
        return self.assignment.centres.distances(self.points, self.labels, self.threads)


def farthest_rows(squares: Floats, count: int) -> Indices:
    """The positions of up to `count` positive distances, the largest first."""
    farthest = np.argsort(-squares, kind="stable")[:count]
    return farthest[squares[farthest] > 0]


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else values @ weights)
