"""What a fitted mixture says of its training rows."""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points
from pyml._source import Block
from pyml.cluster._em.mixture import Mixture
from pyml.cluster._points import TrainingSet

# The contaminations that have thresholds of their own: two significant digits, down to 0.0001.
SHARES = np.r_[0:100, 100:1000:10, 1000:10_001:100] / 10_000
LOWEST_STEP = 1 / 16  # of the log density, where no row lies lower


class TrainingScores(NamedTuple):
    """Each row's label, the inertia around the means, and quantiles of the log density."""

    labels: Codes
    inertia: float
    quantiles: Floats

    @classmethod
    def of(cls, training: TrainingSet, mixture: Mixture) -> Self:
        parts = filter(None, training.rows.map(_score, mixture).collect())
        labels, densities, weights, inertias = zip(*parts, strict=True)
        joined = None if weights[0] is None else np.concatenate(weights)
        quantiles = _quantiles(np.concatenate(densities), joined)
        return cls(np.concatenate(labels), sum(inertias) / training.summary.mean_weight, quantiles)


def _score(block: Block, mixture: Mixture) -> tuple[Codes, Floats, Floats | None, float]:
    """The labels of all rows; the log densities, weights and inertia of those that count."""
    points, weights = Points(block.X), block.weights
    densities, labels, _ = mixture.components.score(points, False, block.threads)
    squares = Centres(mixture.means, False).distances(points, labels, block.threads)
    if weights is None:
        return labels, densities, None, float(squares.sum())
    counted = weights > 0
    return (
        labels,
        densities[counted],
        weights[counted],
        float(np.sum(squares[counted] * weights[counted])),
    )


def _quantiles(values: Floats, weights: Floats | None) -> Floats:
    """For each of `SHARES`, a threshold with at most that share of the weight under it."""
    if weights is None:
        ordered, running = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(values)
        ordered, running = values[order], np.cumsum(weights[order])
    ranks = running.searchsorted(SHARES * running[-1] * (1 + 1e-12), "right")
    exact = ordered.take(ranks, mode="clip")
    # A row's density tells its distance from a mean, so each threshold is rounded down as coarsely
    # as leaves it above the next lower density.
    lower = ordered.searchsorted(exact) - 1
    gaps = np.where(lower < 0, LOWEST_STEP, exact - ordered[lower])
    steps = 2.0 ** np.floor(np.log2(gaps))
    return np.asarray(np.floor(exact / steps) * steps)
