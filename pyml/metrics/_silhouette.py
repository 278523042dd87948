"""The exact silhouette, in memory that is linear in the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Centres, Points
from pyml._distances.groups import GroupMeans, summed_distances
from pyml.metrics._pair_distances import dense_distance_sums, sparse_distance_sums

FLOAT64_WORK = 2**25  # up to this many multiplications, every distance is found by subtraction
MEMBER_VALUES, FEWEST_MEMBERS, MOST_MEMBERS = 2**20, 16, 2048
SUM_VALUES = 2**22  # of the table of sparse rows by clusters that is held at once
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Clusters:
    """Labelled points of positive weight."""

    points: Points
    codes: Codes
    weights: Floats
    members: list[Indices]
    masses: Floats
    means: Floats
    is_cosine: bool
    threads: int

    @classmethod
    def of(
        cls, points: Points, codes: Codes, weights: Floats, is_cosine: bool, threads: int
    ) -> Self:
        members = np.split(
            np.argsort(codes.astype(np.int16), kind="stable"), np.cumsum(np.bincount(codes))[:-1]
        )
        groups = GroupMeans(points, weights, points.dense([rows[0] for rows in members]), threads)
        groups.assign(codes)
        return cls(
            points, codes, weights, members, groups.masses, groups.means(), is_cosine, threads
        )

    @cached_property
    def squares(self) -> Floats:
        """Each point's squared distance to its own mean."""
        means = Centres(self.means, self.points.is_wide)
        return means.distances(self.points, self.codes, self.threads)

    @cached_property
    def variances(self) -> Floats:
        """Each cluster's mean squared distance to its mean."""
        return np.bincount(self.codes, self.weights * self.squares) / self.masses

    @cached_property
    def between_means(self) -> Floats:
        """Their squared distances."""
        return Centres(self.means, False).distances(Points(self.means), None, self.threads)

    @cached_property
    def to_means(self) -> Floats:
        """Every point's squared distance to every mean."""
        return Centres(self.means, False).distances(self.points, None, self.threads)

    def split(self, sums: Floats, rows: Indices) -> tuple[Floats, Floats]:
        """From some rows' summed distances to each cluster: the own mean, and the least other."""
        means, own = sums / self.masses, (np.arange(len(rows)), self.codes[rows])
        own_means, means[own] = means[own], np.inf
        return own_means, means.min(axis=1)

    def to_mean(self, points: Points, cluster: int) -> Floats:
        """Squared distances to one cluster's mean."""
        centre = Centres(self.means[cluster : cluster + 1], points.is_wide)
        return centre.distances(points, None, self.threads)[:, 0]

    def mean_distances(self, points: Points, cluster: int) -> Floats:
        """Each point's mean distance to a cluster's members."""
        rows, d = self.members[cluster], points.n_columns
        precise = self.points.n_rows**2 * d <= FLOAT64_WORK
        total, step = (
            np.zeros(points.n_rows),
            int(np.clip(MEMBER_VALUES // d, FEWEST_MEMBERS, MOST_MEMBERS)),
        )
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            centres, shares = (
                Centres(self.points.dense(part), False),
                self.weights[part] / self.masses[cluster],
            )
            if precise:
                total += np.sqrt(centres.distances(points, None, self.threads)) @ shares
            else:
                total += summed_distances(points, centres, shares.astype(np.float32), self.threads)
        return total


def silhouettes(clusters: Clusters, rows: Indices) -> Floats:
    """(b - a) / max(a, b) for some rows, each against all rows; 0 in a cluster of one.

    a is the mean distance to the other rows of the own cluster, and b that to the nearest other.
    """
    if clusters.is_cosine:
        own, other = _cosine_means(clusters, rows)
    elif clusters.points.is_wide:
        own, other = _sparse_means(clusters, rows)
    elif len(rows) == len(clusters.codes) and _takes_all_pairs(clusters):
        own, other = _all_pair_means(clusters, rows)
    else:
        own, other = _pruned_means(clusters, rows)
    masses = clusters.masses[clusters.codes[rows]]
    has_company = np.bincount(clusters.codes)[clusters.codes[rows]] > 1
    # The row itself added nothing but its weight to the mean over its cluster.
    own *= masses / np.maximum(masses - clusters.weights[rows], EPSILON * masses)
    larger = np.maximum(own, other)
    return np.divide(other - own, larger, out=np.zeros(len(rows)), where=has_company & (larger > 0))


def _takes_all_pairs(clusters: Clusters) -> bool:
    """Whether one product for each pair costs less than two for each pair that pruning leaves.

    The costs are measured nanoseconds for each row.
    """
    n, d, k = len(clusters.codes), clusters.points.n_columns, len(clusters.masses)
    by_pairs, packing, unpruned = n * (d / 500 + 2), 15 * d, n * d / 200
    if n * n * d <= FLOAT64_WORK or k > d or by_pairs > packing + unpruned:
        return False
    if by_pairs < packing:
        return True
    bounds = clusters.to_means + clusters.variances
    bounds[np.arange(n), clusters.codes] = np.inf
    is_visited = clusters.to_means <= bounds.min(axis=1, keepdims=True)
    share = is_visited.mean(axis=0) @ np.bincount(clusters.codes) / n
    return bool(by_pairs < packing + share * unpruned)


def _all_pair_means(clusters: Clusters, rows: Indices) -> tuple[Floats, Floats]:
    labelled = clusters.points, clusters.codes, clusters.weights
    means = clusters.means, clusters.to_means, clusters.between_means
    return clusters.split(dense_distance_sums(*labelled, *means, clusters.threads), rows)


def _sparse_means(clusters: Clusters, rows: Indices) -> tuple[Floats, Floats]:
    points, k = clusters.points, len(clusters.masses)
    matrix = points.matrix if points.rows is None else points.matrix[points.rows]
    by_column, labelled = matrix.tocsc(), (clusters.codes, clusters.weights, k, clusters.threads)
    found = [
        clusters.split(sparse_distance_sums(matrix, by_column, part, *labelled), part)
        for part in np.array_split(rows, len(rows) * k // SUM_VALUES + 1)
    ]
    own, other = np.hstack(found)
    return own, other


def _pruned_means(clusters: Clusters, rows: Indices) -> tuple[Floats, Floats]:
    """The mean distance to a cluster lies between the distance to its mean and the root mean square
    distance, which rules out most clusters as the nearest other one.
    """
    points, codes = clusters.points.take(rows), clusters.codes[rows]
    ceiling, closest = np.full(len(rows), np.inf), np.zeros(len(rows), np.intp)
    for cluster, variance in enumerate(clusters.variances):
        bound = np.where(codes == cluster, np.inf, clusters.to_mean(points, cluster) + variance)
        closest[bound < ceiling] = cluster
        np.minimum(ceiling, bound, out=ceiling)

    own, other = np.zeros(len(rows)), np.zeros(len(rows))
    for cluster in range(len(clusters.masses)):
        if len(near := np.flatnonzero((codes == cluster) | (closest == cluster))):
            means = clusters.mean_distances(points.take(near), cluster)
            is_own = codes[near] == cluster
            own[near[is_own]], other[near[~is_own]] = means[is_own], means[~is_own]
    for cluster in range(len(clusters.masses)):
        is_left = (codes != cluster) & (closest != cluster)
        if len(near := np.flatnonzero(is_left & (clusters.to_mean(points, cluster) < other**2))):
            means = clusters.mean_distances(points.take(near), cluster)
            other[near] = np.minimum(other[near], means)
    return own, other


def _cosine_means(clusters: Clusters, rows: Indices) -> tuple[Floats, Floats]:
    """At unit length 1 - cos = |u - v|^2 / 2, whose mean over v is (|u - mean|^2 + variance) / 2.

    As in `neighbor_graph`, rows of zeros lie along an axis of their own, at 1 from all others.
    """
    origin = Centres(np.zeros((1, clusters.points.n_columns)), False)
    is_zero = origin.distances(clusters.points, None, clusters.threads)[:, 0] < 0.5
    zero_shares = np.bincount(clusters.codes, clusters.weights * is_zero) / clusters.masses
    points, codes = clusters.points.take(rows), clusters.codes[rows]
    own, other = np.zeros(len(rows)), np.full(len(rows), np.inf)
    for cluster, variance in enumerate(clusters.variances):
        along_own_axis = np.abs(is_zero[rows] - zero_shares[cluster])
        means = (clusters.to_mean(points, cluster) + variance + along_own_axis) / 2
        own = np.where(codes == cluster, means, own)
        other = np.where(codes == cluster, other, np.minimum(other, means))
    return own, other
