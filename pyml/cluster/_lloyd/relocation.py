"""Moves that Lloyd's steps cannot make: splitting one cluster, and merging two to pay for it."""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml.cluster._lloyd.gaps import CentreGaps
from pyml.cluster._lloyd.grouping import MemoryGrouping, on_sphere
from pyml.cluster._lloyd.iterations import sampling_noise
from pyml.cluster._lloyd.splitting import Splitter
from pyml.cluster._lloyd.swaps import Swaps

MAX_STEPS = 20  # by then it is clear whether a swap has paid
STEPS_BEFORE_GROWING = 3  # so that the first borders do not cut through dense parts
GUESSED_SHARE = 1 / 8  # of the centres, in the first round; each failure halves it
WORTHWHILE_GAIN = 2e-3  # a round costs several steps, and smaller gains go with the next guess
LUCKY_GAIN = 0.05  # such a guess changes enough to be worth another look, and is not counted
LEAST_GAIN = 1e-6  # under this, a round has only found the same clusters again


def grow(grouping: MemoryGrouping, n_centres: int, rng: np.random.Generator) -> MemoryGrouping:
    """Split the clusters that gain most, until there are `n_centres`."""
    grouping.steps.descend(STEPS_BEFORE_GROWING, 0)
    splitter = _splitter(grouping, n_centres, rng)
    fill(splitter, len(grouping.centres))
    return MemoryGrouping(grouping.whole, _as_centres(splitter.means, grouping), splitter.labels)


def fill(splitter: Splitter, count: int) -> None:
    """Split the first `count` clusters, and then their parts, until all its room is used."""
    n_centres = len(splitter.masses)
    while count < n_centres and (top := splitter.gains.max()) > 0:
        # Only the clear cases at once, since the halves of one may gain more than the rest.
        parents = np.argsort(-splitter.gains, kind="stable")[: (n_centres - count + 1) // 2]
        parents = parents[splitter.gains[parents] >= top / 4]
        splitter.split(parents, count)
        children, count = np.arange(count, count + len(parents)), count + len(parents)
        if count < n_centres:
            splitter.propose(np.concatenate([parents, children]))
    splitter.means[count:] = splitter.means[0]  # there are no more distinct points


def relocate(grouping: MemoryGrouping, n_guesses: int, rng: np.random.Generator) -> MemoryGrouping:
    """Improve the centres by swaps. The labels that come back are rough.

    Swaps that are sure to gain come first, and `n_guesses` rounds of doubtful ones end the search.
    A round is kept only if the inertia is lower after a descent.
    """
    whole, n_centres = grouping.whole, len(grouping.centres)
    tol = sampling_noise(whole.points.n_rows, n_centres) / 4**2  # a quarter of a standard error
    size = math.ceil(GUESSED_SHARE * n_centres)
    inertia, swaps = grouping.steps.descend(MAX_STEPS, tol), None
    while n_guesses and n_centres > 1 and inertia > 0:
        swaps = swaps or _possible_swaps(grouping, rng)
        is_sure = swaps.choose(max(tol, WORTHWHILE_GAIN) * inertia, size)
        if not swaps.count:
            break
        means, hints = swaps.outcome()
        trial = MemoryGrouping(whole, _as_centres(means, grouping), hints)
        reached = trial.steps.descend(MAX_STEPS, tol)
        gain = 1 - reached / inertia
        if gain > LEAST_GAIN:
            grouping, inertia, swaps = trial, reached, None
        else:
            swaps.discourage()
            size = math.ceil(size / 2)
        if not gain > (LEAST_GAIN if is_sure else LUCKY_GAIN):
            n_guesses -= 1
    return grouping


def _possible_swaps(grouping: MemoryGrouping, rng: np.random.Generator) -> Swaps:
    steps = grouping.steps
    gaps = CentreGaps(steps.centres, grouping.whole.threads)
    heirs, costs = gaps.cheapest_merges(steps.means, steps.masses)
    return Swaps(_splitter(grouping, len(steps.masses), rng), heirs, costs)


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
