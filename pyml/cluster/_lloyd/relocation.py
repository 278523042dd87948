"""Moves that Lloyd's steps cannot make: splitting one cluster, and merging two to pay for it."""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml.cluster._lloyd.gaps import CentreGaps
from pyml.cluster._lloyd.grouping import MemoryGrouping, on_sphere
from pyml.cluster._lloyd.iterations import noise_tol
from pyml.cluster._lloyd.splitting import Splitter
from pyml.cluster._lloyd.swaps import choose_swaps

MAX_STEPS = 20  # by then it is clear whether a swap has paid
STEPS_BEFORE_GROWING = 3  # so that the first borders do not cut through dense parts
GUESSED_SHARE = 1 / 8  # of the centres, in the first round; each failure halves it
LEAST_GAIN = 1e-6  # under this, a round has only found the same clusters again


def grow(grouping: MemoryGrouping, n_centres: int, rng: np.random.Generator) -> MemoryGrouping:
    """Split the clusters that gain most, until there are `n_centres`."""
    grouping.steps.descend(STEPS_BEFORE_GROWING, 0)
    splitter, count = _splitter(grouping, n_centres, rng), len(grouping.centres)
    while count < n_centres and (top := splitter.gains.max()) > 0:
        # Only the clear cases at once, since the halves of one may gain more than the rest.
        parents = np.argsort(-splitter.gains, kind="stable")[: (n_centres - count + 1) // 2]
        parents = parents[splitter.gains[parents] >= top / 4]
        splitter.split(parents, count)
        children, count = np.arange(count, count + len(parents)), count + len(parents)
        if count < n_centres:
            splitter.propose(np.concatenate([parents, children]))
    splitter.means[count:] = splitter.means[0]  # there are no more distinct points
    return MemoryGrouping(grouping.whole, _as_centres(splitter.means, grouping), splitter.labels)


def relocate(grouping: MemoryGrouping, n_guesses: int, rng: np.random.Generator) -> float:
    """Improve the centres by swaps, and return about the inertia that they reach.

    Swaps go on while some are sure to gain. Up to `n_guesses` rounds try doubtful ones, which are
    undone unless they gain after a descent.
    """
    steps, n_centres = grouping.steps, len(grouping.centres)
    tol = noise_tol(grouping.whole.points.n_rows, n_centres)
    inertia, size = steps.descend(MAX_STEPS, tol), math.ceil(GUESSED_SHARE * n_centres)
    if n_centres == 1 or not inertia:
        return inertia
    gaps, has_gained, may_gain = CentreGaps(steps.centres, grouping.whole.threads), True, True
    while may_gain:
        if has_gained:
            splitter = _splitter(grouping, n_centres, rng)
            heirs, costs = gaps.cheapest_merges(steps.means, steps.masses)
        swaps, is_sure = choose_swaps(splitter.gains, costs, heirs, tol * inertia, size)
        if not len(swaps) or not (is_sure or n_guesses):
            break
        n_guesses -= not is_sure
        means, hints = splitter.swapped(swaps)
        steps.restart(_as_centres(means, grouping), hints)
        reached = steps.descend(MAX_STEPS, tol)
        if has_gained := reached < inertia * (1 - LEAST_GAIN):
            inertia = reached
        else:  # make others look better
            splitter.gains[swaps[:, 0]] /= 2
            costs[swaps[:, 1]] *= 2
            size = math.ceil(size / 2)
        may_gain = is_sure or n_guesses > 0
    if not has_gained:
        steps.restart(_as_centres(splitter.means, grouping), splitter.labels)
    return inertia


def _splitter(grouping: MemoryGrouping, capacity: int, rng: np.random.Generator) -> Splitter:
    steps, whole, seed = grouping.steps, grouping.whole, int(rng.integers(2**63))
    return Splitter(
        whole.points,
        whole.masses,
        steps.labels,
        steps.means,
        steps.masses,
        capacity,
        seed,
        whole.threads,
    )


def _as_centres(means: Floats, grouping: MemoryGrouping) -> Floats:
    return on_sphere(means, means) if grouping.whole.points.normalized else means
