"""Lloyd's iterations for k-means, and the start that they run from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points
from pyml._distances.groups import GroupMeans
from pyml._sampling import sample_rows
from pyml.cluster._assignment import Assignment
from pyml.cluster._grouping import BoundedGrouping, Grouping, weighted_sum
from pyml.cluster._seeding import seed_centres

SMALL_ROWS = 10_000  # up to here, the default is to run until no label changes
LARGE_TOL = 1e-4
FEWEST_SAMPLED_ROWS, SAMPLED_PER_CENTRE, SEEDING_PER_CENTRE = 4000, 400, 40


@dataclass(frozen=True)
class Partition:
    """`labels` are the nearest `centres`, and `inertia` the weighted sum of squared distances."""

    centres: Floats
    labels: Codes
    masses: Floats
    inertia: float
    n_iter: int
    converged: bool


def default_tol(n_rows: int) -> float:
    return 0.0 if n_rows <= SMALL_ROWS else LARGE_TOL


def find_start(
    points: Points, weights: Floats | None, n_centres: int, rng: np.random.Generator, threads: int
) -> Floats:
    """Greedy k-means++. On many rows it runs on a sample, as do Lloyd's first steps."""
    counts = np.ones(points.n_rows) if weights is None else weights
    size = max(FEWEST_SAMPLED_ROWS, SEEDING_PER_CENTRE * n_centres)
    if points.n_rows <= max(2 * size, SMALL_ROWS):
        return points.dense(seed_centres(points, counts, n_centres, rng, threads))

    def seeded(importance: Floats, count: int) -> Floats:
        drawn, boost = sample_rows(importance * rng.uniform(0.5, 1.5, len(counts)), size)
        sample = points.take(drawn)
        return sample.dense(seed_centres(sample, counts[drawn] * boost, count, rng, threads))

    # Rows far from a rough solution are favoured, so that the samples keep small, distant clusters.
    costs = counts * Assignment(points, seeded(counts, min(n_centres, 12)), threads).distances ** 2
    importance = counts / counts.sum() + costs / (costs.sum() or 1)
    start = seeded(importance, n_centres)
    size = max(size, min(SAMPLED_PER_CENTRE * n_centres, points.n_rows // 6))
    drawn, boost = sample_rows(importance, size)
    return polish(points.take(drawn), counts[drawn] * boost, start, threads)


def polish(sample: Points, weights: Floats, start: Floats, threads: int) -> Floats:
    """Take Lloyd's first steps on a sample."""
    return lloyd(partial(BoundedGrouping, sample, weights, threads), start, 50, LARGE_TOL).centres


def lloyd(
    group: Callable[[Floats], Grouping],
    start: Floats,
    max_iter: int,
    tol: float,
    report: Callable[[int], None] | None = None,
) -> Partition:
    """Stop when no label changes, or moving the centres lowers the inertia by under `tol` of it."""
    grouping = group(start)
    inertia, converged = grouping.first_inertia() if tol else 0.0, False
    for n_iter in range(1, max_iter + 1):
        # With an empty cluster and every point on its centre, a step could only add rounding.
        if n_iter == 1 and len(grouping.empty()) and _restart(grouping) is None:
            converged = True
            break
        gain, has_moved, had_empty = grouping.step()
        inertia -= gain
        if report is not None:
            report(n_iter)
        converged = not has_moved or gain < tol * inertia
        if (had_empty or converged) and (centres := _restart(grouping)) is not None:
            grouping, converged = group(centres), False
        if converged:
            break
    return Partition(grouping.centres, *grouping.finish(), n_iter, converged)


def online_step(
    points: Points, weights: Floats | None, old: Floats, masses: Floats, threads: int
) -> Partition:
    """Add a batch to centres that already stand for `masses`."""
    groups = GroupMeans(points, weights, old, threads)
    groups.assign(Centres(old, points.is_wide).nearest(points, threads))
    masses = masses + groups.masses
    means = (
        old + (groups.means() - old) * (groups.masses / np.where(masses > 0, masses, 1))[:, None]
    )
    centres = Centres(on_sphere(means, old) if points.normalized else means, points.is_wide)
    labels = centres.nearest(points, threads)
    inertia = weighted_sum(centres.distances(points, labels, threads), weights)
    return Partition(centres.array, labels, masses, inertia, 1, True)


def _restart(grouping: Grouping) -> Floats | None:
    """The centres with the empty ones moved onto the farthest points; None if none can move."""
    empty = grouping.empty()
    if not len(empty):
        return None
    targets, centres = grouping.farthest(len(empty)), grouping.centres.copy()
    centres[empty[: len(targets)]] = targets
    return centres if len(targets) else None


def on_sphere(means: Floats, old: Floats) -> Floats:
    """The means at unit length. One with no direction keeps its `old` place."""
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    return np.where(lengths > 0, means / np.where(lengths > 0, lengths, 1), old)
