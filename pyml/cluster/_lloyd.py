"""Lloyd's iterations for k-means, and the start that they run from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points
from pyml._distances.groups import GroupMeans
from pyml._sampling import sample_rows
from pyml.cluster._assignment import Assignment
from pyml.cluster._seeding import seed_centres

SMALL_ROWS = 10_000  # up to here, the default is to run until no label changes
LARGE_TOL = 1e-4
FEWEST_SAMPLED_ROWS, SAMPLED_PER_CENTRE, SEEDING_PER_CENTRE = 4000, 400, 40


@dataclass(frozen=True)
class Partition:
    """`labels` are the nearest `centres`, and `inertia` the weighted sum of squared distances."""

    centres: Floats
    labels: Codes
    inertia: float
    n_iter: int
    converged: bool


def default_tol(points: Points) -> float:
    return 0.0 if points.n_rows <= SMALL_ROWS else LARGE_TOL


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
    return lloyd(points.take(drawn), counts[drawn] * boost, start, 50, LARGE_TOL, threads).centres


def lloyd(
    points: Points,
    weights: Floats | None,
    start: Floats,
    max_iter: int,
    tol: float,
    threads: int,
    report: Callable[[int], None] | None = None,
) -> Partition:
    """Stop when no label changes, or moving the centres lowers the inertia by under `tol` of it."""
    assignment, groups = _begin(points, weights, start, threads)
    inertia, converged = _total(assignment.distances**2, weights) if tol else 0.0, False
    for n_iter in range(1, max_iter + 1):
        # With an empty cluster and every point on its centre, a step could only add rounding.
        if (
            n_iter == 1
            and not groups.masses.all()
            and _restart(assignment, points, threads) is None
        ):
            converged = True
            break
        gain, n_moved, n_empty = assignment.step(groups)
        inertia -= gain
        if report is not None:
            report(n_iter)
        converged = not n_moved or gain < tol * inertia
        if (n_empty or converged) and (
            centres := _restart(assignment, points, threads)
        ) is not None:
            (assignment, groups), converged = _begin(points, weights, centres, threads), False
        if converged:
            break
    distances = assignment.centres.distances(points, assignment.labels, threads)
    return Partition(
        assignment.centres.array, assignment.labels, _total(distances, weights), n_iter, converged
    )


def online_step(
    points: Points, weights: Floats | None, old: Floats, masses: Floats, threads: int
) -> tuple[Partition, Floats]:
    """Add a batch to centres that already stand for `masses`; return the new masses too."""
    groups = GroupMeans(points, weights, old, threads)
    groups.assign(Centres(old, points.is_wide).nearest(points, threads))
    masses = masses + groups.masses
    means = (
        old + (groups.means() - old) * (groups.masses / np.where(masses > 0, masses, 1))[:, None]
    )
    centres = Centres(on_sphere(means, old) if points.normalized else means, points.is_wide)
    labels = centres.nearest(points, threads)
    inertia = _total(centres.distances(points, labels, threads), weights)
    return Partition(centres.array, labels, inertia, 1, True), masses


def _begin(
    points: Points, weights: Floats | None, start: Floats, threads: int
) -> tuple[Assignment, GroupMeans]:
    assignment, groups = (
        Assignment(points, start, threads),
        GroupMeans(points, weights, start, threads),
    )
    groups.assign(assignment.labels)
    return assignment, groups


def _restart(assignment: Assignment, points: Points, threads: int) -> Floats | None:
    """The centres with the empty ones moved onto the farthest points; None if none can move."""
    old = assignment.centres
    sizes = np.bincount(assignment.labels, minlength=old.count)
    if sizes.all():
        return None
    empty, distances = np.flatnonzero(sizes == 0), old.distances(points, assignment.labels, threads)
    farthest = np.argsort(-distances, kind="stable")[: len(empty)]
    targets, centres = points.dense(farthest[distances[farthest] > 0]), old.array.copy()
    centres[empty[: len(targets)]] = targets
    return centres if len(targets) else None


def on_sphere(means: Floats, old: Floats) -> Floats:
    """The means at unit length. One with no direction keeps its `old` place."""
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    return np.where(lengths > 0, means / np.where(lengths > 0, lengths, 1), old)


def _total(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else values @ weights)
