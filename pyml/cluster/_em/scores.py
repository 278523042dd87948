"""What a fitted mixture says of its training rows."""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats
from pyml._distances import Centres, Points
from pyml._source import Block
from pyml.cluster._em.mixture import Mixture
from pyml.cluster._points import TrainingSet

KEPT_QUANTILES = 10_001  # they resolve a contamination of 1e-4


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
        quantiles = _blurred(_quantiles(np.concatenate(densities), joined))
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
    """Evenly spaced quantiles from the least value up: for few unweighted values, the values."""
    if weights is None or weights.min() == weights.max():
        size = min(len(values), KEPT_QUANTILES)
        return np.sort(values).take(np.arange(size) * len(values) // size)
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    levels = np.arange(KEPT_QUANTILES) * (running[-1] / KEPT_QUANTILES)
    return np.asarray(values[order[running.searchsorted(levels, "right")]])


def _blurred(quantiles: Floats) -> Floats:
    """Each quantile rounded down, as coarsely as leaves it above the one before.

    The exact density of a row tells its distance from a mean, which in one column is the row.
    """
    distinct, places = np.unique(quantiles, return_inverse=True)
    if len(distinct) == 1:
        return quantiles
    gaps = np.diff(distinct)
    steps = 2.0 ** np.floor(np.log2(np.append(gaps[0], gaps)))
    blurred: Floats = (np.floor(distinct / steps) * steps)[places]
    return blurred
