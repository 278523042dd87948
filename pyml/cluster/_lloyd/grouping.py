"""Points grouped by their nearest centre: the state that Lloyd's iterations move."""

import hashlib
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Points
from pyml._distances.groups import GroupMeans
from pyml._source import Block, add
from pyml.cluster._lloyd.steps import Steps, advance_all
from pyml.cluster._points import TrainingSet, WeightedPoints, label_points

MEAN_ROUNDING = 1e-13  # of its length: how far the mean of many equal points may lie from them


def group(training: TrainingSet, centres: Floats) -> "Grouping":
    """Give each point to its nearest centre."""
    if training.whole is None:
        return BlockGrouping(training, centres)
    return MemoryGrouping(training.whole, centres)


class Grouping(ABC):
    """What Lloyd's iterations need of the points, wherever those are."""

    centres: Floats
    masses: Floats

    @abstractmethod
    def is_settled(self, tol: float) -> bool:
        """Whether moving the centres to their means would gain at most `tol` of the inertia."""

    @abstractmethod
    def step(self, exact: bool) -> bool:
        """Move the centres and regroup the points. Returns whether any changed group.

        An exact step is Lloyd's. A rough one is quicker or longer, and may miss some changes.
        """

    @abstractmethod
    def restart(self, centres: Floats) -> None:
        """Give each point to the nearest of these centres."""

    @abstractmethod
    def farthest(self, count: int) -> Floats:
        """Up to `count` points that are not on their centre, the farthest first."""

    @abstractmethod
    def finish(self) -> tuple[Codes, float]:
        """The labels and the inertia, which are exact unless the last step was rough."""


class MemoryGrouping(Grouping):
    """Points in this process. With `hints`, which name a centre near each, it starts rough."""

    def __init__(self, whole: WeightedPoints, start: Floats, hints: Codes | None = None) -> None:
        self.whole = whole
        self.restart(start, hints)

    def is_settled(self, tol: float) -> bool:
        return self.steps.gain <= tol * self.steps.inertia

    def step(self, exact: bool) -> bool:
        return self.steps.step(exact)

    def restart(self, centres: Floats, hints: Codes | None = None) -> None:
        self.steps = Steps(
            self.whole.points, self.whole.weights, centres, hints, self.whole.threads
        )
        self.centres, self.masses = self.steps.centres.array, self.steps.masses

    def farthest(self, count: int) -> Floats:
        return _off_centre(
            self.whole, self.centres, self.steps.labels, self._squares(), count
        ).points

    def finish(self) -> tuple[Codes, float]:
        return self.steps.labels, self.whole.total(self._squares())

    def _squares(self) -> Floats:
        return self.steps.centres.distances(
            self.whole.points, self.steps.labels, self.whole.threads
        )


class BlockGrouping(Grouping):
    """Points in blocks, which keep nothing between rounds. Its labels cover all rows."""

    def __init__(self, training: TrainingSet, centres: Floats) -> None:
        self.training = training
        self.restart(centres)

    def is_settled(self, tol: float) -> bool:
        gain = self.groups.inertia - self._inertia_around(self.targets)
        return gain <= tol * (self.groups.inertia - gain)

    def step(self, exact: bool) -> bool:
        centres, before = self.centres.copy(), self.groups.fingerprint
        advance_all(centres, self.targets, self.velocities, exact, self.training.normalized)
        self._regroup(centres)
        return self.groups.fingerprint != before

    def restart(self, centres: Floats) -> None:
        self.velocities = np.zeros(centres.shape)
        self._regroup(centres)

    def farthest(self, count: int) -> Floats:
        return (
            self.training.points.map(_farthest, self.centres, count).reduce(TopPoints.merge).points
        )

    def finish(self) -> tuple[Codes, float]:
        parts = self.training.rows.map(_finish, self.centres, self.training.normalized).collect()
        labels, inertias = zip(*filter(None, parts), strict=True)
        return np.concatenate(labels), sum(inertias)

    def _regroup(self, centres: Floats) -> None:
        self.groups = self.training.points.map(GroupSums.of, centres).reduce(add)
        self.centres, self.masses = centres, self.groups.masses
        means = centres + self.groups.sums / np.where(self.masses > 0, self.masses, 1)[:, None]
        self.targets = on_sphere(means, centres) if self.training.normalized else means

    def _inertia_around(self, centres: Floats) -> float:
        # sum w |x - c - move|^2 = sum w |x - c|^2 + move . (mass * move - 2 sum w (x - c))
        moves = centres - self.centres
        change = np.vdot(moves, self.masses[:, None] * moves - 2 * self.groups.sums)
        return self.groups.inertia + float(change)


class GroupSums(NamedTuple):
    """Each group's weight and weighted sum around its centre, the inertia, and the labels' hash."""

    masses: Floats
    sums: Floats
    inertia: float
    fingerprint: bytes

    @classmethod
    def of(cls, part: WeightedPoints, centres: Floats) -> Self:
        labels = part.nearest(centres)
        groups = GroupMeans(part.points, part.weights, centres, part.threads)
        groups.assign(labels)
        masses, moves = groups.masses, groups.means() - centres
        sums = moves * masses[:, None]
        inertia = groups.inertia() + float(np.vdot(sums, moves))
        return cls(masses, sums, inertia, hashlib.sha256(labels.data).digest())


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
    return _off_centre(part, centres, *part.nearest_with_squares(centres), count)


def _off_centre(
    part: WeightedPoints, centres: Floats, labels: Codes, squares: Floats, count: int
) -> TopPoints:
    # Other means are summed around their centres, and so come to lie exactly on equal points.
    if part.points.normalized or part.points.is_wide:
        noise = np.square(MEAN_ROUNDING * centres).sum(axis=1)
        squares = np.where(squares > noise[labels], squares, 0)
    return TopPoints.of(part.points, squares, count)


def _finish(block: Block, centres: Floats, normalized: bool) -> tuple[Codes, float]:
    squares = np.empty(block.X.shape[0])
    points = Points(block.X, None, normalized)
    labels = label_points(points, None, centres, block.threads, squares)
    if block.weights is None:
        return labels, float(squares.sum())
    counted = block.weights > 0
    return labels, float(squares[counted] @ block.weights[counted])
