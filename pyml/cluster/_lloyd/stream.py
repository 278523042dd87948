"""k-means on a stream of batches, in any order, from a summary of those that have passed.

The centres alone would be too coarse a summary: the first rows of a new cluster are too few to earn
a centre, and once averaged into another they could never be told apart again. So the past is kept
as small groups, in tiers. Each tier has about as many groups, and stands for several times as many
batches as the next (merge and reduce: Har-Peled and Mazumdar, 2004).
"""

from typing import Annotated, Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._distances import Points
from pyml._distances.groups import GroupMeans
from pyml._state import Record, record
from pyml.cluster._lloyd.grouping import MemoryGrouping
from pyml.cluster._lloyd.iterations import Partition
from pyml.cluster._lloyd.relocation import fill, relocate
from pyml.cluster._lloyd.sampling import rows_of, stack
from pyml.cluster._lloyd.splitting import Splitter
from pyml.cluster._points import WeightedPoints

GROUPS_PER_CENTRE = 2  # in a tier: one for each centre, and as many for what they fit worst
TIER_RATIO = 3  # so that a thousand batches take about five tiers


@record("cluster.stream")
class Past(Record):
    """Groups of earlier rows, the oldest first. `tiers` has the batches in each one's tier."""

    means: Annotated[Floats, "finite[g, d]"]
    masses: Annotated[Floats, "positive[g]"]
    tiers: Annotated[Indices, "index[g]"]

    @classmethod
    def of(cls, means: Floats, masses: Floats, n_batches: int = 1) -> Self:
        """One tier, without the groups that are empty."""
        used = masses > 0
        return cls(means[used], masses[used], np.full(np.count_nonzero(used), n_batches, np.intp))

    def tiers_to_merge(self) -> tuple[int, int]:
        """The first group that merges with a new batch, and the batches in the tier they form."""
        n_batches = 1
        for tier in np.unique(self.tiers).tolist():
            if tier <= TIER_RATIO * n_batches:
                n_batches += tier
            else:
                return int(np.count_nonzero(self.tiers >= tier)), n_batches
        return 0, n_batches

    def replaced(self, first: int, tier: Self) -> Self:
        """With a new tier in place of the groups from `first` on."""
        return type(self)(
            np.vstack([self.means[:first], tier.means]),
            np.append(self.masses[:first], tier.masses),
            np.append(self.tiers[:first], tier.tiers),
        )


def add_batch(
    batch: WeightedPoints, centres: Floats, past: Past, rng: np.random.Generator
) -> tuple[Partition, Past]:
    """Cluster the batch with the groups of the past, each as one point, from the old centres."""
    matrix = stack([past.means, rows_of(batch)])
    points = Points(matrix, None, batch.points.normalized)
    both = WeightedPoints(points, np.append(past.masses, batch.masses), batch.threads)
    grouping = relocate(MemoryGrouping(both, centres), 1, rng)
    masses = grouping.masses.copy()
    grouping.step(exact=True)
    first, n_batches = past.tiers_to_merge()
    recent = np.arange(first, points.n_rows)
    merged = WeightedPoints(points.take(recent), both.masses[first:], batch.threads)
    tier = Past.of(
        *_reduce(merged, grouping.steps.labels[first:], grouping.centres, rng), n_batches
    )
    labels, squares = batch.nearest_with_squares(grouping.centres)
    result = Partition(grouping.centres, masses, labels, batch.total(squares), 1, True)
    return result, past.replaced(first, tier)


def _reduce(
    part: WeightedPoints, labels: Codes, centres: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The means and masses of groups that lie within the clusters, so that those lose nothing."""
    groups = GroupMeans(part.points, part.weights, centres, part.threads)
    groups.assign(labels)
    capacity, seed = GROUPS_PER_CENTRE * len(centres), int(rng.integers(2**63))
    splitter = Splitter(
        part.points,
        part.masses,
        labels,
        groups.means(),
        groups.masses,
        capacity,
        seed,
        part.threads,
    )
    fill(splitter, len(centres))
    return splitter.means, splitter.masses
