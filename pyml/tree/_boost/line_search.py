"""Leaf values for losses whose curvature cannot size a step: quantiles, absolute error, Huber."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._loss.selection import group_quantiles
from pyml._source.lockstep import Pooled

WEIGHT_STEPS = 2.0**20  # whole-number weights have the same sums in any order, on any workers


def best_steps(
    leaves: Indices,
    n_nodes: int,
    residuals: Floats,
    weights: Floats | None,
    quantile: float,
    width: float,
    reg_lambda: float,
    is_shard: bool,
) -> Pooled[Floats]:
    """For each leaf, the step that fits its rows' residuals. `width` is Huber's, or 0."""
    counts = None if weights is None else np.ceil(weights * WEIGHT_STEPS)
    if is_shard:
        steps = yield from pooled_quantiles(leaves, n_nodes, residuals, counts, quantile)
    else:
        steps = group_quantiles(leaves, n_nodes, residuals, counts, quantile)
    if not width:
        return steps
    # step = sum(median + clip(residual - median, width)) / (n + reg_lambda), after Friedman (2001).
    # Where no residual is clipped, that is Newton's step.
    clipped = np.clip(residuals - steps[leaves], -width, width)
    pulls = np.bincount(leaves, clipped if weights is None else clipped * weights, n_nodes)
    sums = np.array([pulls, np.bincount(leaves, weights, n_nodes)])
    pulls, sizes = (yield sums.ravel()).reshape(2, -1) if is_shard else sums
    return np.divide(sizes * steps + pulls, sizes + reg_lambda, out=steps, where=sizes > 0)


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


def make_monotone(
    steps: Floats, nodes: Sequence[dict[str, Any]], directions: NDArray[np.int8]
) -> Floats:
    """Clip the leaves' steps so that each split obeys the direction of its feature.

    The weighted mean under a constrained split becomes a ceiling on one side and a floor on the
    other.
    """
    means = steps.tolist()
    weights, children = ([node[key] for node in nodes] for key in ("weight", "child"))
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
        if direction := directions[nodes[node]["feature"]]:
            low, high = (left, right) if direction > 0 else (right, left)
            ceilings[low] = floors[high] = min(max(means[node], floors[node]), ceilings[node])
    return np.clip(steps, floors, ceilings)
