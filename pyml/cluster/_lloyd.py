"""Lloyd's iterations for k-means, and the start that they run from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points
from pyml._distances.means import GroupMeans
from pyml._sampling import sample_rows
from pyml.cluster._bounds import Bounds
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
        return points.take(drawn).dense(
            seed_centres(points.take(drawn), counts[drawn] * boost, count, rng, threads)
        )

    # Rows far from a rough solution are favoured, so that the samples keep small, distant clusters.
    rough = Centres(seeded(counts, min(n_centres, 12)), points.is_wide)
    bounds = Bounds(points, rough, threads)
    bounds.update(rough, np.zeros(rough.count))
    costs = counts * bounds.distances**2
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
    centres = Centres(start, points.is_wide)
    bounds, groups = Bounds(points, centres, threads), GroupMeans(points, weights, start, threads)
    bounds.update(centres, np.zeros(len(start)))
    inertia, converged = _total(bounds.distances**2, weights) if tol else 0.0, False
    groups.assign(bounds.labels)
    for n_iter in range(1, max_iter + 1):
        means = on_sphere(groups.means(), centres.array) if points.normalized else groups.means()
        if groups.counts.all():
            restarted = False
        elif restarted := _restart_empty(means, groups, centres, threads):
            groups = GroupMeans(points, weights, means, threads)
        elif n_iter == 1:  # every point lies on its centre
            converged = True
            break
        squares = np.square(means - centres.array).sum(axis=1)
        gain = float(groups.masses @ squares)
        centres = Centres(means, points.is_wide, centres)
        bounds.update(centres, np.sqrt(squares))
        n_moved, inertia = groups.assign(bounds.labels), inertia - gain
        if report is not None:
            report(n_iter)
        if converged := not n_moved or (
            not restarted and gain < tol * inertia and bool(groups.counts.all())
        ):
            break
    distances = centres.distances(points, bounds.labels, threads)
    return Partition(centres.array, bounds.labels, _total(distances, weights), n_iter, converged)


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


def _restart_empty(means: Floats, groups: GroupMeans, old: Centres, threads: int) -> bool:
    """Move empty clusters onto the points farthest from their centres; return whether any moved."""
    empty = np.flatnonzero(groups.counts == 0)
    means[empty] = old.array[empty]
    distances = old.distances(groups.points, groups.labels, threads)
    farthest = np.argsort(-distances, kind="stable")[: len(empty)]
    targets = groups.points.dense(farthest[distances[farthest] > 0])
    means[empty[: len(targets)]] = targets
    return len(targets) > 0


def on_sphere(means: Floats, old: Floats) -> Floats:
    """The means at unit length. One with no direction keeps its `old` place."""
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    return np.where(lengths > 0, means / np.where(lengths > 0, lengths, 1), old)


def _total(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else values @ weights)
