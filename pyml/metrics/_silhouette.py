"""The exact silhouette, in memory that is linear in the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Centres, Points
from pyml._distances.groups import GroupMeans, summed_distances

FLOAT64_WORK = 2**25  # up to this many multiplications, every distance is found by subtraction
MEMBER_VALUES, FEWEST_MEMBERS, MOST_MEMBERS = 2**20, 16, 2048


@dataclass(frozen=True)
class Clusters:
    """Labelled points of positive weight. `squares` are their squared distances to their means."""

    points: Points
    codes: Codes
    weights: Floats
    members: list[Indices]
    masses: Floats
    means: Floats
    squares: Floats
    threads: int

    @classmethod
    def of(cls, points: Points, codes: Codes, weights: Floats, threads: int) -> Self:
        members = np.split(
            np.argsort(codes.astype(np.int16), kind="stable"), np.cumsum(np.bincount(codes))[:-1]
        )
        groups = GroupMeans(points, weights, points.dense([rows[0] for rows in members]), threads)
        groups.assign(codes)
        means = groups.means()
        squares = Centres(means, points.is_wide).distances(points, codes, threads)
        return cls(points, codes, weights, members, groups.masses, means, squares, threads)

    def to_mean(self, points: Points, cluster: int) -> Floats:
        """Squared distances to one cluster's mean."""
        centre = Centres(self.means[cluster : cluster + 1], points.is_wide)
        return centre.distances(points, None, self.threads)[:, 0]

    def summed_distances(self, points: Points, cluster: int) -> Floats:
        """The weighted sum of each point's distances to a cluster's members."""
        rows, d = self.members[cluster], points.n_columns
        precise = self.points.n_rows**2 * d <= FLOAT64_WORK
        total, step = (
            np.zeros(points.n_rows),
            int(np.clip(MEMBER_VALUES // d, FEWEST_MEMBERS, MOST_MEMBERS)),
        )
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            centres, shares = (
                Centres(self.points.dense(part), points.is_wide),
                self.weights[part] / self.masses[cluster],
            )
            if precise:
                total += np.sqrt(centres.distances(points, None, self.threads)) @ shares
            else:
                total += summed_distances(points, centres, shares.astype(np.float32), self.threads)
        return total * float(self.masses[cluster])


def silhouettes(clusters: Clusters, rows: Indices) -> Floats:
    """(b - a) / max(a, b) for some rows, each against all rows; 0 in a cluster of one.

    The mean distance to a cluster lies between the distance to its mean and the root mean square
    distance, which rules out most clusters as the nearest other one.
    """
    points, codes = clusters.points.take(rows), clusters.codes[rows]
    variances = np.bincount(clusters.codes, clusters.weights * clusters.squares) / clusters.masses
    ceiling, closest = np.full(len(rows), np.inf), np.zeros(len(rows), np.intp)
    for cluster, variance in enumerate(variances):
        bound = np.where(codes == cluster, np.inf, clusters.to_mean(points, cluster) + variance)
        closest[bound < ceiling] = cluster
        np.minimum(ceiling, bound, out=ceiling)

    own, other = np.zeros(len(rows)), np.zeros(len(rows))
    for cluster, mass in enumerate(clusters.masses):
        if len(near := np.flatnonzero((codes == cluster) | (closest == cluster))):
            sums, is_own = (
                clusters.summed_distances(points.take(near), cluster),
                codes[near] == cluster,
            )
            own[near[is_own]] = sums[is_own] / (mass - 1) if mass > 1 else np.nan
            other[near[~is_own]] = sums[~is_own] / mass
    for cluster, mass in enumerate(clusters.masses):
        may_be_nearer = (
            (clusters.to_mean(points, cluster) < other**2)
            & (codes != cluster)
            & (closest != cluster)
        )
        if len(near := np.flatnonzero(may_be_nearer)):
            other[near] = np.minimum(
                other[near], clusters.summed_distances(points.take(near), cluster) / mass
            )
    larger = np.maximum(own, other)
    return np.divide(other - own, larger, out=np.zeros(len(rows)), where=larger > 0)
