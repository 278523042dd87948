"""The best constant scores, and the size of the loss's derivatives there, which scales `tol`."""

from typing import Any, NamedTuple, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._loss import Loss
from pyml._source import Block, Blocks, ColumnSummary, add


class NullModel(NamedTuple):
    """Per output, `unit` is a row's typical gradient over the root of its typical `curvature`.

    So unit^2 is about what fitting can gain. No scores give a mean loss under `floor`.
    """

    scores: Floats
    unit: Floats
    curvature: float
    floor: float

    @classmethod
    def of_classes(cls, blocks: Blocks[Block], loss: Loss, totals: Floats) -> Self:
        scores = loss.start(np.arange(len(totals)), totals)
        if not loss.has_trusted_curvature:
            return cls._measured(blocks, loss, [scores], float(totals.sum()))
        # A rare class has small gradients, and deserves as many digits as a common one.
        shares = totals[-loss.n_outputs :] / totals.sum()
        return cls(scores, 2 * np.sqrt(shares * np.abs(1 - shares)), loss.max_curvature, 0.0)

    @classmethod
    def of_numbers(
        cls, blocks: Blocks[Block], loss: Loss, targets: ColumnSummary, fit_intercept: bool
    ) -> Self:
        mean = targets.mean
        if loss.is_quadratic:
            spread = targets.variance if fit_intercept else targets.variance + mean**2
            return cls(mean, np.sqrt(spread), 1.0, 0.0)
        scores = loss.start(mean[None])
        if not loss.has_trusted_curvature:  # its link is unknown, and it may be robust to a wild y
            candidates = [scores, targets.origin, 0 * mean, np.log(np.where(mean > 0, mean, 1))]
        else:
            # Take off what the offsets add to the mean prediction, which is exact for a log link.
            predicted = blocks.map(_sum_predictions, loss, scores).reduce(add)
            with np.errstate(all="ignore"):
                shift = loss.link.forward(predicted[None] / targets.total_weight)[0] - scores
            candidates = [scores - np.where(np.isfinite(shift), shift, 0)]
        return cls._measured(blocks, loss, candidates, targets.total_weight)

    @classmethod
    def _measured(
        cls, blocks: Blocks[Block], loss: Loss, candidates: list[Floats], total_weight: float
    ) -> Self:
        sums = blocks.map(_sums_at, loss, candidates).reduce(add)
        best = int(np.argmin([value if np.isfinite(value) else np.inf for value, *_ in sums]))
        _, floor, squares, curvatures = (part / total_weight for part in sums[best])
        curvature = float(np.mean(curvatures))
        if not 0 < curvature < np.inf:
            curvature = 1.0
        floor = float(floor) if loss.has_trusted_curvature else -np.inf
        return cls(candidates[best], np.sqrt(squares / curvature), curvature, floor)


def _sum_predictions(block: Block, loss: Loss, scores: Floats) -> Any:
    with np.errstate(all="ignore"):
        return _weighted_sum(block, loss.link.inverse(_beside_offsets(block, scores)))


def _sums_at(block: Block, loss: Loss, candidates: list[Floats]) -> list[tuple[Any, ...]]:
    """For each: weighted sums of the loss, its floor, its squared gradient and its curvature."""
    sums: list[tuple[Any, ...]] = []
    with np.errstate(all="ignore"):
        # Only a compiled loss leaves its least value in.
        floor = _weighted_sum(block, loss.least_value(block.y) if loss.is_compiled else 0.0)
        for candidate in candidates:
            scores = np.broadcast_to(
                _beside_offsets(block, candidate), (len(block.y), len(candidate))
            )
            value = loss.value(block.y, scores.copy()) if len(candidates) > 1 else 0.0
            gradient, curvature = loss.derivatives(block.y, scores.copy())
            totals = (_weighted_sum(block, terms) for terms in (gradient**2, curvature))
            sums.append((_weighted_sum(block, value), floor, *totals))
    return sums


def _beside_offsets(block: Block, scores: Floats) -> Floats:
    return scores[None] if block.offsets is None else scores + block.offsets


def _weighted_sum(block: Block, terms: Any) -> Any:
    """Over the rows that count. A single term stands for each row's."""
    terms = np.broadcast_to(terms, (len(block.y), *np.shape(terms)[1:]))
    if block.weights is None:
        return terms.sum(axis=0)
    counted = block.weights > 0
    return block.weights[counted] @ terms[counted]
