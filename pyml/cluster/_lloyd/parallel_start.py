"""k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, 2012).

A few rounds each draw many candidates, in proportion to their squared distance from those drawn
before. k-means++ then picks the centres among the candidates, weighted by the rows nearest to them.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Matrix
from pyml._distances import Points
from pyml._source import Block
from pyml.cluster._lloyd.grouping import TopPoints
from pyml.cluster._lloyd.iterations import polish
from pyml.cluster._lloyd.seeding import seed_centres
from pyml.cluster._points import TrainingSet, WeightedPoints

N_ROUNDS, OVERSAMPLING = 3, 2  # few, since the steps on a sample make up for the rest


def parallel_start(
    training: TrainingSet, n_centres: int, sample_size: int, rng: np.random.Generator, threads: int
) -> Floats:
    """Seed, and take Lloyd's first steps on a sample that the last round draws."""
    rows, summary, normalized = training.rows, training.summary, training.normalized
    candidates, count = np.empty((0, len(summary.origin))), OVERSAMPLING * n_centres + 8
    for seed in rng.integers(2**63, size=N_ROUNDS).tolist():
        drawn, cost = rows.map(_Draw.of, normalized, candidates, count, seed).reduce(_Draw.merge)
        candidates = np.vstack([candidates, drawn.points])
    # Half the sample goes by weight, and up to half by distance.
    rates = sample_size / 2 / summary.total_weight, sample_size / 2 / cost if cost else 0.0
    sampled = rows.map(_Sample.of, normalized, candidates, rates, int(rng.integers(2**63)))
    sample = sampled.reduce_lists(_Sample.merged, candidates.size).calibrated(candidates)
    used = sample.masses > 0
    points = Points(candidates[used])
    start = points.dense(seed_centres(points, sample.masses[used], n_centres, rng, threads))
    return polish(
        WeightedPoints(Points(sample.X, None, normalized), sample.weights, threads), start
    )


class _Draw(NamedTuple):
    """New candidates, and the inertia around the old ones."""

    drawn: TopPoints
    cost: float

    @classmethod
    def of(
        cls, block: Block, normalized: bool, candidates: Floats, count: int, seed: int
    ) -> Self | None:
        """Without replacement: the largest ratios of importance to an exponential variate win."""
        if (part := WeightedPoints.of(block, normalized)) is None:
            return None
        importance = part.masses
        if len(candidates):
            importance = importance * part.squares_to(candidates, part.nearest(candidates))
        noise = np.random.default_rng([seed, block.number]).standard_exponential(len(importance))
        drawn = TopPoints.of(part.points, importance / (noise + 1e-30), count)
        return cls(drawn, float(importance.sum()))

    def merge(self, other: Self) -> Self:
        return type(self)(self.drawn.merge(other.drawn), self.cost + other.cost)


class _Sample(NamedTuple):
    """Sampled rows with their nearest candidates. `masses` weighs all rows nearest to each."""

    X: Matrix
    labels: Codes
    weights: Floats
    masses: Floats

    @classmethod
    def of(
        cls,
        block: Block,
        normalized: bool,
        candidates: Floats,
        rates: tuple[float, float],
        seed: int,
    ) -> Self | None:
        if (part := WeightedPoints.of(block, normalized)) is None:
            return None
        labels, weights = part.nearest(candidates), part.masses
        chances = np.minimum(
            weights * (rates[0] + rates[1] * part.squares_to(candidates, labels)), 1
        )
        drawn = np.random.default_rng([seed, block.number]).random(len(weights)) < chances
        rows = drawn if block.weights is None else np.flatnonzero(block.weights)[drawn]
        masses = np.bincount(labels, weights, len(candidates)).astype(np.float64)
        return cls(block.X[rows], labels[drawn], weights[drawn] / chances[drawn], masses)

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        matrices, labels, weights, masses = zip(*parts, strict=True)
        is_dense = all(isinstance(X, np.ndarray) for X in matrices)
        X = np.vstack(matrices) if is_dense else sparse.vstack([*map(sparse.csr_array, matrices)])
        return cls(X, np.concatenate(labels), np.concatenate(weights), np.sum(masses, axis=0))

    def calibrated(self, candidates: Floats) -> Self:
        """Give the rows near each candidate its true weight. Where there are none, it stands in."""
        _, labels, weights, masses = self
        sampled = np.bincount(labels, weights, len(masses))
        scaled = self._replace(weights=weights * masses[labels] / sampled[labels])
        missed = np.flatnonzero((sampled == 0) & (masses > 0)).astype(np.int32)
        if not len(missed):
            return scaled
        return self.merged(
            [scaled, type(self)(candidates[missed], missed, masses[missed], 0 * masses)]
        )
