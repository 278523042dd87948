"""Lloyd's iterations for k-means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pyml._core.arrays import Codes, Floats
from pyml.cluster._lloyd.grouping import BoundedGrouping, Grouping, GroupSums
from pyml.cluster._points import WeightedPoints

SMALL_ROWS = 10_000  # up to here, running until no label changes is cheap, and is the default
LARGE_TOL = 1e-4  # smaller gains are far under the difference between two starts
POLISHING_STEPS = 50  # later steps would fit the noise of the sample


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


def polish(sample: WeightedPoints, start: Floats) -> Floats:
    """Take Lloyd's first steps on a sample."""
    return lloyd(partial(BoundedGrouping, sample), start, POLISHING_STEPS, LARGE_TOL).centres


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


def online_step(batch: WeightedPoints, old: Floats, masses: Floats) -> Partition:
    """Add a batch to centres that already stand for `masses`."""
    groups = GroupSums.of(batch, old)
    masses = masses + groups.masses
    centres = groups.means(old, masses, batch.points.normalized)
    labels = batch.nearest(centres)
    return Partition(
        centres, labels, masses, batch.total(batch.squares_to(centres, labels)), 1, True
    )


def _restart(grouping: Grouping) -> Floats | None:
    """The centres with the empty ones moved onto the farthest points; None if none can move."""
    empty = grouping.empty()
    if not len(empty):
        return None
    targets, centres = grouping.farthest(len(empty)), grouping.centres.copy()
    centres[empty[: len(targets)]] = targets
    return centres if len(targets) else None
