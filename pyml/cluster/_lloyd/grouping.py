"""Points grouped by their nearest centre: the state that Lloyd's iterations move."""

import hashlib
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Points
from pyml._distances.groups import GroupMeans
from pyml._source import Block, add
from pyml.cluster._lloyd.assignment import Assignment
from pyml.cluster._points import TrainingSet, WeightedPoints, label_block


def group(training: TrainingSet, centres: Floats) -> "Grouping":
    """Give each point to its nearest centre."""
    if training.whole is None:
        return BlockGrouping(training, centres)
    return BoundedGrouping(training.whole, centres)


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

    def __init__(self, whole: WeightedPoints, start: Floats) -> None:
        self.whole, self.assignment = whole, Assignment(whole.points, start, whole.threads)
        self.centres, self.labels = self.assignment.centres.array, self.assignment.labels
        self.groups = GroupMeans(whole.points, whole.weights, start, whole.threads)
        self.groups.assign(self.labels)

    def first_inertia(self) -> float:
        return self.whole.total(self.assignment.distances**2)

    def empty(self) -> Indices:
        empty: Indices = (self.groups.sizes == 0).nonzero()[0]
        return empty

    def step(self) -> tuple[float, bool, bool]:
        gain, n_moved, n_empty = self.assignment.step(self.groups)
        return gain, n_moved > 0, n_empty > 0

    def farthest(self, count: int) -> Floats:
        return TopPoints.of(self.whole.points, self._squares(), count).points

    def finish(self) -> tuple[Codes, Floats, float]:
        masses = np.bincount(self.labels, self.whole.weights, len(self.centres)).astype(np.float64)
        return self.labels, masses, self.whole.total(self._squares())

    def _squares(self) -> Floats:
        return self.assignment.centres.distances(self.whole.points, self.labels, self.whole.threads)


class BlockGrouping(Grouping):
    """Points in blocks, which keep nothing between rounds. Its labels cover all rows."""

    def __init__(self, training: TrainingSet, centres: Floats) -> None:
        self.training, self.centres = training, centres
        self.groups = training.points.map(GroupSums.of, centres, True).reduce(add)

    def first_inertia(self) -> float:
        return self.groups.inertia

    def empty(self) -> Indices:
        return np.flatnonzero(self.groups.masses == 0)

    def step(self) -> tuple[float, bool, bool]:
        old, before = self.centres, self.groups
        self.centres = before.means(old, before.masses, self.training.normalized)
        self.groups = self.training.points.map(GroupSums.of, self.centres).reduce(add)
        gain = float(before.masses @ np.square(self.centres - old).sum(axis=1))
        return gain, self.groups.fingerprint != before.fingerprint, not before.masses.all()

    def farthest(self, count: int) -> Floats:
        return (
            self.training.points.map(_farthest, self.centres, count).reduce(TopPoints.merge).points
        )

    def finish(self) -> tuple[Codes, Floats, float]:
        parts = self.training.rows.map(_finish, self.centres, self.training.normalized).collect()
        labels, inertias = zip(*filter(None, parts), strict=True)
        return np.concatenate(labels), self.groups.masses, sum(inertias)


class GroupSums(NamedTuple):
    """Each group's weight and its weighted sum around its centre, and a hash of the labels."""

    masses: Floats
    sums: Floats
    inertia: float
    fingerprint: bytes

    @classmethod
    def of(cls, part: WeightedPoints, centres: Floats, with_inertia: bool = False) -> Self:
        labels = part.nearest(centres)
        groups = GroupMeans(part.points, part.weights, centres, part.threads)
        groups.assign(labels)
        sums = (groups.means() - centres) * groups.masses[:, None]
        inertia = part.total(part.squares_to(centres, labels)) if with_inertia else 0
        return cls(groups.masses, sums, inertia, hashlib.sha256(labels.data).digest())

    def means(self, centres: Floats, masses: Floats, normalized: bool) -> Floats:
        """c + sum w (x - c) / mass. Any mass beyond the group's own lies at its centre."""
        means = centres + self.sums / np.where(masses > 0, masses, 1)[:, None]
        return on_sphere(means, centres) if normalized else means


class TopPoints(NamedTuple):
    """Up to `size` points with the largest positive keys, the largest first."""

    size: int
    keys: Floats
    points: Floats

    @classmethod
    def of(cls, points: Points, keys: Floats, size: int) -> Self:
        top = _largest(keys, size)
        return cls(size, keys[top], points.dense(top))

    def merge(self, other: Self) -> Self:
        keys = np.concatenate([self.keys, other.keys])
        top = _largest(keys, self.size)
        return type(self)(self.size, keys[top], np.vstack([self.points, other.points])[top])


def on_sphere(means: Floats, old: Floats) -> Floats:
    """The means at unit length. One with no direction keeps its `old` place."""
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    return np.where(lengths > 0, means / np.where(lengths > 0, lengths, 1), old)


def _largest(keys: Floats, count: int) -> Indices:
    least = np.partition(keys, -count)[-count] if len(keys) > count else 0
    contenders = np.flatnonzero((keys >= least) & (keys > 0))
    return contenders[np.argsort(-keys[contenders], kind="stable")[:count]]


def _farthest(part: WeightedPoints, centres: Floats, count: int) -> TopPoints:
    return TopPoints.of(part.points, part.squares_to(centres, part.nearest(centres)), count)


def _finish(block: Block, centres: Floats, normalized: bool) -> tuple[Codes, float]:
    labels, part = label_block(block, centres, normalized), WeightedPoints.of(block, normalized)
    counted = labels if block.weights is None else labels[block.weights > 0]
    return labels, 0.0 if part is None else part.total(part.squares_to(centres, counted))
