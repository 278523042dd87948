"""Lloyd's iterations for k-means, and when they stop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml.cluster._lloyd.grouping import Grouping

SMALL_ROWS = 10_000  # up to here, running until no label changes is cheap, and is the default


class Tolerance(NamedTuple):
    """The shares of the inertia left to gain at which steps stop, and at which a check passes."""

    steps: float
    check: float


@dataclass(frozen=True)
class Partition:
    """`labels` are the nearest `centres`, and `inertia` the weighted sum of squared distances."""

    centres: Floats
    masses: Floats
    labels: Codes
    inertia: float
    n_iter: int
    converged: bool


def sampling_noise(n_rows: int, n_centres: int) -> float:
    """The share of the inertia that is left to gain when each centre is one standard error off.

    A mean of m rows has a squared error of 1 / m of their variance.
    """
    return n_centres / n_rows


def default_tolerance(n_rows: int, n_centres: int) -> Tolerance:
    """Steps stop at an eighth of a standard error.

    A check always finds a little more. It allows a quarter, and up to a half where so many centres
    make another check far dearer than a rough step.
    """
    steps = 0.0 if n_rows <= SMALL_ROWS else sampling_noise(n_rows, n_centres) / 8**2
    return Tolerance(steps, steps * min(max(n_centres / 64, 2**2), 4**2))


def lloyd(
    grouping: Grouping,
    max_iter: int,
    tol: Tolerance,
    may_be_rough: bool,
    report: Callable[[int], None] | None = None,
) -> Partition:
    """Stop when no label changes, or the next move would gain no more than the tolerance.

    Rough steps go on until they seem to have settled. An exact step then checks that.
    """
    settled, converged = may_be_rough and grouping.is_settled(tol.check), False
    for n_iter in range(1, max_iter + 1):
        exact = settled or not may_be_rough or n_iter == max_iter
        had_empty = not grouping.masses.all()
        least_gain = tol.check if settled else tol.steps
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
