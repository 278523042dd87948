"""k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, 2012).

A few rounds each draw many candidates, in proportion to their squared distance from those drawn
before. k-means++ then picks the centres among the candidates, weighted by the rows nearest to them.
"""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points
from pyml.cluster._cloud import MatrixCloud
from pyml.cluster._grouping import farthest_rows
from pyml.cluster._lloyd import FEWEST_SAMPLED_ROWS, SAMPLED_PER_CENTRE, polish
from pyml.cluster._seeding import seed_centres
from pyml.distributed._blocks import Blocks
from pyml.distributed._columns import Columns
from pyml.distributed._dataset import Block
from pyml.linear._problem.class_rows import Rows

N_ROUNDS, OVERSAMPLING = 3, 2
SAMPLED_VALUES = 2**23


class Leaders(NamedTuple):
    """Up to `size` points with the largest positive keys, the largest first."""

    size: int
    keys: Floats
    points: Floats

    @classmethod
    def of(cls, cloud: MatrixCloud, keys: Floats, size: int) -> Self:
        contenders = np.arange(len(keys))
        if len(keys) > size:
            contenders = np.flatnonzero(keys >= np.partition(keys, -size)[-size])
        top = contenders[farthest_rows(keys[contenders], size)]
        return cls(size, keys[top], cloud.points.dense(top))

    def merge(self, other: Self) -> Self:
        keys = np.concatenate([self.keys, other.keys])
        top = farthest_rows(keys, self.size)
        return type(self)(self.size, keys[top], np.vstack([self.points, other.points])[top])


def cloud_of(block: Block, normalized: bool) -> MatrixCloud | None:
    return MatrixCloud(block.X, block.weights, normalized, 1) if block.has_weight else None


def squares_to(cloud: MatrixCloud, centres: Floats, labels: Codes) -> Floats:
    """Each point's squared distance to its own centre."""
    return Centres(centres, cloud.points.is_wide).distances(cloud.points, labels, 1)


def parallel_start(
    blocks: Blocks[Block],
    columns: Columns,
    normalized: bool,
    n_centres: int,
    rng: np.random.Generator,
    threads: int,
) -> Floats:
    """Seed, and take Lloyd's first steps on a sample that the last round draws."""
    candidates, size = np.empty((0, len(columns.origin))), OVERSAMPLING * n_centres + 8
    for seed in rng.integers(2**63, size=N_ROUNDS).tolist():
        drawn, cost = blocks.map(_draw, normalized, candidates, size, seed).reduce(_merge_draws)
        candidates = np.vstack([candidates, drawn.points])
    size = min(SAMPLED_PER_CENTRE * n_centres, columns.affordable_rows(SAMPLED_VALUES))
    size = max(size, FEWEST_SAMPLED_ROWS)
    # Half the sample goes by weight, and up to half by distance.
    rates = size / 2 / columns.total_weight, size / 2 / cost if cost else 0.0
    weighed = blocks.map(_weigh, normalized, candidates, rates, int(rng.integers(2**63)))
    masses, samples = weighed.reduce(_merge_weighed)
    points = Points(candidates[masses > 0])
    start = points.dense(seed_centres(points, masses[masses > 0], n_centres, rng, threads))
    sample = _calibrated(Rows.joined(samples), candidates, masses)
    return polish(Points(sample.X, None, normalized), sample.counts(), start, threads)


def _calibrated(sample: Rows, candidates: Floats, masses: Floats) -> Rows:
    """Give the rows near each candidate its true weight. Where there are none, it stands in."""
    sampled = np.bincount(sample.codes, sample.weights, len(masses))
    sample = sample._replace(weights=sample.counts() * masses[sample.codes] / sampled[sample.codes])
    missed = np.flatnonzero((sampled == 0) & (masses > 0)).astype(np.int32)
    if not len(missed):
        return sample
    return Rows.joined([sample, Rows(candidates[missed], missed, masses[missed])])


def _draw(
    block: Block, normalized: bool, candidates: Floats, size: int, seed: int
) -> tuple[Leaders, float] | None:
    """Draw without replacement: the largest ratios of importance to an exponential variate win."""
    if (cloud := cloud_of(block, normalized)) is None:
        return None
    importance = cloud.counts
    if len(candidates):
        importance = importance * squares_to(cloud, candidates, cloud.nearest(candidates))
    noise = np.random.default_rng([seed, block.number]).standard_exponential(cloud.n_points)
    return Leaders.of(cloud, importance / (noise + 1e-30), size), float(importance.sum())


def _merge_draws(
    first: tuple[Leaders, float], second: tuple[Leaders, float]
) -> tuple[Leaders, float]:
    return first[0].merge(second[0]), first[1] + second[1]


def _weigh(
    block: Block, normalized: bool, candidates: Floats, rates: tuple[float, float], seed: int
) -> tuple[Floats, list[Rows]] | None:
    """The weight nearest to each candidate, and this block's part of the sample."""
    if (cloud := cloud_of(block, normalized)) is None:
        return None
    labels, counts = cloud.nearest(candidates), cloud.counts
    chances = np.minimum(counts * (rates[0] + rates[1] * squares_to(cloud, candidates, labels)), 1)
    drawn = np.random.default_rng([seed, block.number]).random(len(counts)) < chances
    rows = np.flatnonzero(drawn) if block.weights is None else np.flatnonzero(block.weights)[drawn]
    sample = Rows(block.X[rows], labels[drawn], counts[drawn] / chances[drawn])
    return np.bincount(labels, counts, len(candidates)).astype(np.float64), [sample]


def _merge_weighed(
    first: tuple[Floats, list[Rows]], second: tuple[Floats, list[Rows]]
) -> tuple[Floats, list[Rows]]:
    return first[0] + second[0], first[1] + second[1]
