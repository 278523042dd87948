"""Lloyd's iterations for k-means, and when they stop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml.cluster._lloyd.grouping import Grouping

SMALL_ROWS = 10_000  # up to here, running until no label changes is cheap, and is the default
SETTLED_SHARE = 1 / 16  # of the squared standard error
CHECK_LEEWAY = 4  # an exact step always finds a little that the rough ones missed


@dataclass(frozen=True)
class Partition:
    """`labels` are the nearest `centres`, and `inertia` the weighted sum of squared distances."""

    centres: Floats
    masses: Floats
    labels: Codes
    inertia: float
    n_iter: int
    converged: bool


def noise_tol(n_rows: int, n_centres: int) -> float:
    """The gain at which centres are a quarter of their standard error from their means.

    A mean of m rows has a squared error of 1 / m of their variance, so the errors of all the means
    are worth k / n of the inertia.
    """
    return SETTLED_SHARE * n_centres / n_rows


def default_tol(n_rows: int, n_centres: int) -> float:
    return 0.0 if n_rows <= SMALL_ROWS else noise_tol(n_rows, n_centres)


def lloyd(
    grouping: Grouping,
    max_iter: int,
    tol: float,
    may_be_rough: bool,
    report: Callable[[int], None] | None = None,
) -> Partition:
    """Stop when no label changes, or the next move would lower the inertia by under `tol` of it.

    Rough steps go on until they seem to have settled. An exact step then checks that.
    """
    settled, converged = may_be_rough and grouping.is_settled(tol), False
    for n_iter in range(1, max_iter + 1):
        exact = settled or not may_be_rough or n_iter == max_iter
        had_empty = not grouping.masses.all()
        least_gain = CHECK_LEEWAY * tol if settled else tol
        settled = not grouping.step(exact) or grouping.is_settled(least_gain)
        if report is not None:
            report(n_iter)
        if (had_empty or settled) and not grouping.masses.all():
            # If no empty cluster can move, every point is on its centre already.
            settled = not _refill(grouping) or (
                settled and bool(grouping.masses.all()) and grouping.is_settled(least_gain)
            )
        if converged := settled and exact:
            break
    return Partition(grouping.centres, grouping.masses, *grouping.finish(), n_iter, converged)


def _refill(grouping: Grouping) -> bool:
    """Move the empty centres onto the farthest points, and return whether any could move."""
    empty = np.flatnonzero(grouping.masses == 0)
    targets, centres = grouping.farthest(len(empty)), grouping.centres.copy()
    if len(targets):
        centres[empty[: len(targets)]] = targets
        grouping.restart(centres)
    return len(targets) > 0
