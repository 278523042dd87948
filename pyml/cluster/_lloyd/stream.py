"""k-means on a stream of batches, of whose past only the centres and their masses are kept."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._distances import Points
from pyml.cluster._lloyd.grouping import MemoryGrouping
from pyml.cluster._lloyd.iterations import Partition
from pyml.cluster._lloyd.relocation import relocate
from pyml.cluster._lloyd.sampling import rows_of, stack
from pyml.cluster._points import WeightedPoints


def add_batch(
    batch: WeightedPoints, old: Floats, masses: Floats, rng: np.random.Generator
) -> Partition:
    """Cluster the batch together with the old centres, each as one point of its whole mass.

    When a batch brings a new group, two old centres merge to free one for it.
    """
    points, used = batch.points, masses > 0
    both = Points(stack([old[used], rows_of(points, slice(None))]), None, points.normalized)
    weights = np.concatenate([masses[used], batch.masses])
    grouping = MemoryGrouping(WeightedPoints(both, weights, batch.threads), old)
    relocate(grouping, 0, rng)
    masses = grouping.masses.copy()
    grouping.step(exact=True)
    centres = grouping.centres
    labels, squares = batch.nearest_with_squares(centres)
    return Partition(centres, masses, labels, batch.total(squares), 1, True)
