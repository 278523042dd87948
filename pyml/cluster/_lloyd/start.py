"""Where Lloyd's iterations start."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._sampling import sample_rows
from pyml.cluster._lloyd.assignment import Assignment
from pyml.cluster._lloyd.iterations import SMALL_ROWS, polish
from pyml.cluster._lloyd.parallel_start import parallel_start
from pyml.cluster._lloyd.seeding import seed_centres
from pyml.cluster._points import TrainingSet, WeightedPoints

# Seeding needs only a few rows of each cluster; the first steps need enough to place its mean.
FEWEST_SAMPLED_ROWS, SEEDING_PER_CENTRE, POLISHING_PER_CENTRE = 4000, 40, 400
ROUGH_CENTRES = 12  # enough to tell outlying rows from the bulk
SAMPLED_VALUES = 2**23  # the most that blocks send to this process: 64 MiB


def find_start(
    training: TrainingSet, n_centres: int, rng: np.random.Generator, threads: int
) -> Floats:
    """Greedy k-means++ for rows in this process, and k-means|| for others."""
    if training.whole is not None:
        return _greedy_start(training.whole, n_centres, rng)
    size = min(POLISHING_PER_CENTRE * n_centres, training.summary.affordable_rows(SAMPLED_VALUES))
    return parallel_start(training, n_centres, max(size, FEWEST_SAMPLED_ROWS), rng, threads)


def _greedy_start(whole: WeightedPoints, n_centres: int, rng: np.random.Generator) -> Floats:
    """On many rows the seeding runs on a sample, as do Lloyd's first steps."""
    points, masses, threads = whole.points, whole.masses, whole.threads
    size = max(FEWEST_SAMPLED_ROWS, SEEDING_PER_CENTRE * n_centres)
    if points.n_rows <= max(2 * size, SMALL_ROWS):
        return points.dense(seed_centres(points, masses, n_centres, rng, threads))

    def seeded(importance: Floats, count: int) -> Floats:
        drawn, boost = sample_rows(importance * rng.uniform(0.5, 1.5, len(masses)), size)
        sample = points.take(drawn)
        return sample.dense(seed_centres(sample, masses[drawn] * boost, count, rng, threads))

    # Rows far from a rough solution are favoured, so that the samples keep small, distant clusters.
    rough = seeded(masses, min(n_centres, ROUGH_CENTRES))
    costs = masses * Assignment(points, rough, threads).distances ** 2
    importance = masses / masses.sum() + costs / (costs.sum() or 1)
    start = seeded(importance, n_centres)
    size = max(size, min(POLISHING_PER_CENTRE * n_centres, points.n_rows // 6))
    drawn, boost = sample_rows(importance, size)
    return polish(WeightedPoints(points.take(drawn), masses[drawn] * boost, threads), start)
