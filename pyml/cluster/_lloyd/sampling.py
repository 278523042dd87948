"""Rows drawn from all blocks: weighted samples that stand in for them, and random centres."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._core.copying import copy_rows
from pyml._distances import Points
from pyml._sampling import sample_rows
from pyml.cluster._lloyd.drawing import draw_rows
from pyml.cluster._lloyd.grouping import TopPoints
from pyml.cluster._points import TrainingSet, WeightedPoints

LONG_ROW = 64  # columns that fill several cache lines
TINY = 1e-300  # in place of no inertia, which makes every point off its centre certain
MOST_OVERDRAWN = 4  # times the wanted size, from one block, where the inertia was underrated


def draw_sample(
    training: TrainingSet,
    size: int,
    rng: np.random.Generator,
    centres: Floats | None = None,
    inertia: float = 0.0,
) -> WeightedPoints:
    """About `size` points, weighted so that any centres have about their inertia on all points.

    Half are drawn by weight. The other half are drawn evenly, or by their share of the `inertia`
    expected around some `centres`. A wild row then takes one place, and no other row's chance.
    """
    summary = training.summary
    if size >= summary.n_counted:
        if training.whole is not None:
            return _in_row_major(training.whole)
        rates = _Rates(1.0, 0.0, 0.0)
    elif centres is None:
        rates = _Rates(size / 2 / summary.n_counted, size / 2 / summary.total_weight, 0.0)
    else:
        rates = _Rates(0.0, size / 2 / summary.total_weight, size / 2 / max(inertia, TINY))
    plan = _Plan(rates, centres, MOST_OVERDRAWN * size, int(rng.integers(2**63)))
    if training.whole is not None and _has_long_rows(training.whole.points):
        drawn, weights = plan.draw(training.whole)
        return WeightedPoints(training.whole.points.take(drawn), weights, training.threads)
    X, weights = training.points.map(_copy_sample, plan).reduce_lists(_join_samples, 1)
    return WeightedPoints(Points(X, None, training.normalized), weights, training.threads)


def random_rows(training: TrainingSet, count: int, rng: np.random.Generator) -> Floats:
    """Points drawn by weight, without replacement for as long as they last."""
    drawn = training.points.map(_race, count, int(rng.integers(2**63)))
    points = drawn.reduce(TopPoints.merge).points
    return points[np.arange(count) % len(points)]


def rows_of(part: WeightedPoints, chosen: Indices | None = None) -> Matrix:
    """The matrix's rows for some or all of the points, in C order if it is dense."""
    X, rows = part.points.matrix, part.points.rows
    if chosen is not None:
        rows = chosen if rows is None else rows[chosen]
    if isinstance(X, np.ndarray):
        return copy_rows(X, rows, part.threads)
    return X if rows is None else X[rows]


def stack(matrices: Sequence[Matrix]) -> Matrix:
    """Sparse if any part is."""
    if all(isinstance(X, np.ndarray) for X in matrices):
        return np.vstack(matrices)
    return sparse.vstack([*map(sparse.csr_array, matrices)])


class _Rates(NamedTuple):
    """A point's chance is per_row + weight * (per_weight + per_cost * distance^2), up to 1."""

    per_row: float
    per_weight: float
    per_cost: float


class _Plan(NamedTuple):
    rates: _Rates
    centres: Floats | None
    most: int
    seed: int

    def draw(self, part: WeightedPoints) -> tuple[Indices, Floats]:
        """Some of a block's points, with weights that add up to those of each centre's points."""
        labels, squares, n_groups = np.zeros(part.points.n_rows, np.int32), None, 1
        if self.centres is not None and self.rates.per_cost:
            (labels, squares), n_groups = part.nearest_with_squares(self.centres), len(self.centres)
        seed = self.seed + part.number
        drawn, importance, masses, last_rows = draw_rows(
            labels, n_groups, part.weights, squares, *self.rates, seed, part.threads
        )
        weights = (1 if part.weights is None else part.weights[drawn]) / np.minimum(importance, 1)
        # Points that were certain to be drawn stand only for themselves.
        by_chance = np.flatnonzero(importance < 1)
        groups = labels[drawn[by_chance]]
        sampled = np.bincount(groups, weights[by_chance], n_groups)
        weights[by_chance] *= masses[groups] / sampled[groups]
        if len(drawn) > self.most:
            kept, boosts = sample_rows(np.clip(importance, 1, 1e100), self.most)
            drawn, weights = drawn[kept], weights[kept] * boosts
        # A small group that has its own centre has little cost, and so may have been passed over.
        missed = (sampled == 0) & (last_rows >= 0)
        return np.append(drawn, last_rows[missed]), np.append(weights, masses[missed])


def _copy_sample(part: WeightedPoints, plan: _Plan) -> tuple[Matrix, Floats]:
    drawn, weights = plan.draw(part)
    return rows_of(part, drawn), weights


def _join_samples(parts: list[tuple[Matrix, Floats]]) -> tuple[Matrix, Floats]:
    matrices, weights = zip(*parts, strict=True)
    return stack(matrices), np.concatenate(weights)


def _in_row_major(whole: WeightedPoints) -> WeightedPoints:
    """The search reads rows in any order and many times, so it takes a copy of other layouts."""
    if _is_row_major(whole.points.matrix):
        return whole
    points = Points(rows_of(whole), None, whole.points.normalized)
    return WeightedPoints(points, whole.weights, whole.threads)


def _is_row_major(X: Matrix) -> bool:
    return not isinstance(X, np.ndarray) or X.strides[1] == X.itemsize or X.shape[1] == 1


def _has_long_rows(points: Points) -> bool:
    """Those are read as fast where they lie as in a copy."""
    return points.n_columns >= LONG_ROW and _is_row_major(points.matrix)


def _race(part: WeightedPoints, count: int, seed: int) -> TopPoints:
    """The largest ratios of weight to an exponential variate win."""
    noise = np.random.default_rng([seed, part.number]).standard_exponential(part.points.n_rows)
    return TopPoints.of(part.points, part.masses / (noise + 1e-30), count)
