"""Lets workers run one computation in lockstep, with no word on how they communicate.

Each worker runs the same generator. It yields sums over its own rows, and is sent back their total
over all workers. Whatever it derives from those totals is therefore the same in every worker.
"""

from collections.abc import Generator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

_Result = TypeVar("_Result")

Pooled: TypeAlias = Generator[NDArray[Any], NDArray[Any], _Result]


def alone(steps: Pooled[_Result]) -> _Result:
    """Run the only worker, whose sums are the totals."""
    try:
        sums = next(steps)
        while True:
            sums = steps.send(sums)
    except StopIteration as end:
        result: _Result = end.value
        return result


def side_by_side(computations: Sequence[Pooled[_Result]]) -> Pooled[list[_Result]]:
    """Run several computations that pool vectors of one type, with one exchange for all."""
    results: dict[int, _Result] = {}
    totals: dict[int, Any] = dict.fromkeys(range(len(computations)))
    while True:
        sums = {}
        for index, total in totals.items():
            try:
                sums[index] = computations[index].send(total)
            except StopIteration as end:
                results[index] = end.value
        if not sums:
            return [results[index] for index in range(len(computations))]
        pooled = yield np.concatenate(list(sums.values()))
        ends = np.cumsum([len(vector) for vector in sums.values()])
        totals = dict(zip(sums, np.split(pooled, ends[:-1]), strict=True))
