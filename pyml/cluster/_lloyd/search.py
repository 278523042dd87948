"""The search for good centres, which Lloyd's iterations on all rows then only have to settle.

Where rows are many, it runs on two samples. A small one gives first centres. A larger one favours
the rows that those centres serve badly, so that it holds every small, far group.
"""

import math

import numpy as np

from pyml._core.arrays import Floats
from pyml.cluster._lloyd.grouping import Grouping, MemoryGrouping, group
from pyml.cluster._lloyd.iterations import default_tolerance, lloyd
from pyml.cluster._lloyd.relocation import grow, relocate
from pyml.cluster._lloyd.sampling import draw_sample
from pyml.cluster._lloyd.seeding import seed_centres
from pyml.cluster._points import TrainingSet, WeightedPoints

# The rows of a sample: at least the first number, and the second for each centre. The first sample
# needs a few rows of each large cluster, and the second enough to tell close solutions apart.
FIRST_SAMPLE, SECOND_SAMPLE = (1000, 50), (4000, 400)
SEEDING_SAMPLE = (250, 30)
WORTHWHILE_SHARE = 0.4  # a larger sample saves less than the passes that it takes to draw
SAMPLED_VALUES = 2**24  # the most that blocks send to this process: 128 MiB
MOST_SEEDS = 64  # each costs a pass, whereas one round of splitting can double the centres
MOST_GROWTH = 32  # without steps in between, splits would shatter groups that early borders cut
SAMPLED_GUESSES = 3  # more of them on a sample, where they cost little beside a pass over all rows
OVERRATED = 4  # a sample drawn for this many times the inertia may lack groups that now matter
MAX_LLOYD_STEPS = 100  # for a start of something else


def k_means_centres(training: TrainingSet, n_centres: int, rng: np.random.Generator) -> Floats:
    """The centres of a default fit."""
    tol = default_tolerance(training.summary.n_counted, n_centres)
    return lloyd(search(training, n_centres, rng), MAX_LLOYD_STEPS, tol, True).centres


def search(training: TrainingSet, n_centres: int, rng: np.random.Generator) -> Grouping:
    """All points, roughly grouped around good centres."""
    # The more centres, the more their good and bad luck evens out, and the less a guess can gain.
    n_guesses = min(max(round(9 / n_centres**0.5), 1), 3)
    sample = draw_sample(training, _sample_size(training, FIRST_SAMPLE, n_centres), rng)
    grouping = relocate(_seed(sample, n_centres, rng), n_guesses, rng)
    while not training.is_all(sample):
        size, expected = _sample_size(training, SECOND_SAMPLE, n_centres), grouping.steps.inertia
        sample = draw_sample(training, size, rng, grouping.centres, expected)
        is_sampled = not training.is_all(sample)
        grouping = MemoryGrouping(sample, grouping.centres)
        grouping = relocate(grouping, n_guesses + SAMPLED_GUESSES * is_sampled, rng)
        if is_sampled and OVERRATED * grouping.steps.inertia >= expected:
            return group(training, grouping.centres)
    return grouping


def _sample_size(training: TrainingSet, rule: tuple[int, int], n_centres: int) -> int:
    summary, wanted = training.summary, max(rule[0], rule[1] * n_centres)
    if training.whole is None:
        return min(wanted, max(summary.affordable_rows(SAMPLED_VALUES), 4 * n_centres))
    return wanted if wanted < WORTHWHILE_SHARE * summary.n_counted else summary.n_counted


def _seed(sample: WeightedPoints, n_centres: int, rng: np.random.Generator) -> MemoryGrouping:
    """Greedy k-means++ for the first centres, and splitting for the rest."""
    n_seeds, points, masses = min(n_centres, MOST_SEEDS), sample.points, sample.masses
    size = max(SEEDING_SAMPLE[0], SEEDING_SAMPLE[1] * n_seeds)
    if size < WORTHWHILE_SHARE * points.n_rows:
        rows = np.sort(rng.choice(points.n_rows, size, replace=False))
        points, masses = points.take(rows), masses[rows]
    seeds = points.dense(seed_centres(points, masses, n_seeds, rng, sample.threads))
    grouping = MemoryGrouping(sample, seeds)
    if n_seeds == n_centres:
        return grouping
    for size in _stages(n_centres):
        grouping = relocate(grow(grouping, size, rng), 1, rng)
    return grow(grouping, n_centres, rng)


def _stages(n_centres: int) -> list[int]:
    """The numbers of centres on the way from the seeds to all, which grow by a constant factor."""
    n_stages = math.ceil(math.log(n_centres / MOST_SEEDS, MOST_GROWTH))
    return [round(size) for size in np.geomspace(MOST_SEEDS, n_centres, n_stages + 1)[1:-1]]
