"""Leaf values for losses whose curvature cannot size a step: quantiles, absolute error, Huber."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._loss.selection import group_quantiles
from pyml._source.lockstep import Pooled

WEIGHT_STEPS = 2.0**20  # whole-number weights have the same sums in any order, on any workers


class LeafRows(NamedTuple):
    """Some of a shard's training rows: the node of each one's leaf, its residual and its weight."""

    leaves: Indices
    residuals: Floats
    weights: Floats | None
    n_nodes: int
    is_shard: bool
    threads: int

    def where(self, is_kept: NDArray[np.bool_]) -> "LeafRows":
        kept = np.flatnonzero(is_kept)
        weights = None if self.weights is None else self.weights[kept]
        return self._replace(
            leaves=self.leaves[kept], residuals=self.residuals[kept], weights=weights
        )

    def sums(self, values: Floats | None = None) -> Pooled[Floats]:
        """For each node, the weighted sum of the values, or else of the weights."""
        if self.weights is not None:
            values = self.weights if values is None else self.weights * values
        own = np.bincount(self.leaves, values, self.n_nodes).astype(np.float64)
        return (yield own) if self.is_shard else own

    def quantiles(self, share: float) -> Pooled[Floats]:
        """For each node, that quantile of its residuals."""
        counts = None if self.weights is None else np.ceil(self.weights * WEIGHT_STEPS)
        arguments = self.leaves, self.n_nodes, self.residuals, counts, share
        if self.is_shard:
            return (yield from pooled_quantiles(*arguments))
        return group_quantiles(*arguments, self.threads)


def huber_steps(
    rows: LeafRows, newton_steps: Floats, sizes: Floats, width: float, reg_lambda: float
) -> Pooled[Floats]:
    """Newton's step is at most one width. A leaf whose rows mostly lie further goes to its median.

    Its step is sum(median + clip(residual - median, width)) / (size + reg_lambda) (Friedman, 2001).
    """
    outside = yield from rows.where(np.abs(rows.residuals) > width).sums()
    is_far = 2 * outside > sizes
    if not is_far.any():
        return newton_steps
    rows = rows.where(is_far[rows.leaves])
    medians = yield from rows.quantiles(0.5)
    pulls = yield from rows.sums(np.clip(rows.residuals - medians[rows.leaves], -width, width))
    return np.divide(sizes * medians + pulls, sizes + reg_lambda, out=newton_steps, where=is_far)


def pooled_quantiles(
    groups: Indices, n_groups: int, values: Floats, counts: Floats | None, share: float
) -> Pooled[Floats]:
    """`group_quantiles` over all shards, found one byte at a time from the top."""
    keys = _flip_negatives(values.view(np.int64)).view(np.uint64) ^ np.uint64(1 << 63)
    counts = np.ones(len(values)) if counts is None else counts
    totals = yield np.bincount(groups, counts, n_groups)
    wanted, found = share * totals, np.zeros(n_groups, np.uint64)
    for shift in range(56, -8, -8):
        digits = (keys >> np.uint64(shift) & np.uint64(255)).astype(np.intp)
        own = np.bincount(groups * 256 + digits, counts, n_groups * 256).astype(np.float64)
        histogram = (yield own).reshape(n_groups, 256)
        is_below = histogram.cumsum(axis=1) < wanted[:, None]
        digit = is_below.sum(axis=1)
        wanted = wanted - (histogram * is_below).sum(axis=1)
        found |= digit.astype(np.uint64) << np.uint64(shift)
        kept = digits == digit[groups]
        groups, keys, counts = groups[kept], keys[kept], counts[kept]
    quantiles = _flip_negatives((found ^ np.uint64(1 << 63)).view(np.int64)).view(np.float64)
    return np.where(totals > 0, quantiles, 0.0)


def _flip_negatives(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Makes the bits of floats sort as the floats do, and undoes that."""
    return bits ^ (bits >> 63 & 2**63 - 1)


def make_monotone(steps: Floats, records: NDArray[Any], directions: NDArray[np.int8]) -> Floats:
    """Clip the leaves' steps so that each split obeys the direction of its feature.

    The weighted mean under a constrained split becomes a ceiling on one side and a floor on the
    other.
    """
    means = steps.tolist()
    weights, children = records["weight"].tolist(), records["child"].tolist()
    splits = np.flatnonzero(children).tolist()
    for node in reversed(splits):
        left, right = children[node], children[node] + 1
        weights[node] = weights[left] + weights[right]
        means[node] = (weights[left] * means[left] + weights[right] * means[right]) / weights[node]
    floors, ceilings = [-np.inf] * len(steps), [np.inf] * len(steps)
    for node in splits:
        left, right = children[node], children[node] + 1
        floors[left] = floors[right] = floors[node]
        ceilings[left] = ceilings[right] = ceilings[node]
        if direction := directions[records["feature"][node]]:
            low, high = (left, right) if direction > 0 else (right, left)
            ceilings[low] = floors[high] = min(max(means[node], floors[node]), ceilings[node])
    return np.clip(steps, floors, ceilings)
