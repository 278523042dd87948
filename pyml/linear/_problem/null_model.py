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
        if not loss.is_compiled:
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
        candidates = [loss.start(mean[None])]
        if not loss.is_compiled:  # its link is unknown, and it may be robust to a wild y
            candidates += [targets.origin, 0 * mean, np.log(np.where(mean > 0, mean, 1))]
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
        floor = float(floor) if loss.is_compiled else -np.inf
        return cls(candidates[best], np.sqrt(squares / curvature), curvature, floor)


def _sums_at(block: Block, loss: Loss, candidates: list[Floats]) -> list[tuple[Any, ...]]:
    """For each: weighted sums of the loss, its floor, its squared gradient and its curvature."""
    weights = np.ones(len(block.y)) if block.weights is None else block.weights
    counted = weights > 0
    sums: list[tuple[Any, ...]] = []
    for candidate in candidates:
        scores = np.tile(candidate, (len(weights), 1))
        with np.errstate(all="ignore"):
            gradient, curvature = loss.derivatives(block.y, scores)
            floor = np.broadcast_to(loss.least_value(block.y), len(weights))
            value, least, squares, curvatures = (
                weights[counted] @ values[counted]
                for values in (loss.value(block.y, scores), floor, gradient**2, curvature)
            )
        sums.append((value, least, squares, curvatures))
    return sums
