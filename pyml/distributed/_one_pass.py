"""The models that one pass fits: scalers, least squares, PCA and SVD."""

from typing import NamedTuple, Self

import numpy as np

from pyml._data import check_targets
from pyml._moments.sketch import Sketch
from pyml.distributed._dataset import Block, Dataset


class _Sketched(NamedTuple):
    """Without a y, the sketch's target is zero. `precision` is the relative rounding of X."""

    sketch: Sketch
    is_one_target: bool
    n_counted: int
    precision: float

    @classmethod
    def of(cls, block: Block) -> Self | None:
        X, weights, n_rows = block.X, block.weights, block.X.shape[0]
        targets = np.zeros(n_rows) if block.y is None else check_targets(block.y, n_rows)
        if not block.has_weight:
            return None
        sketch = Sketch.of(X, targets.reshape(n_rows, -1), weights, 1)
        return cls(sketch, targets.ndim == 1, block.n_counted, float(np.finfo(X.dtype).eps))

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        sketches, are_one_target, counts, precisions = zip(*parts, strict=True)
        return cls(Sketch.merged(sketches, 1), all(are_one_target), sum(counts), max(precisions))


def _sketch_all(data: Dataset) -> _Sketched:
    return data.numeric().blocks.map(_Sketched.of).reduce_lists(_Sketched.merged, data.n_columns**2)


def _dense(block: Block) -> Block:
    return block if isinstance(block.X, np.ndarray) else block._replace(X=block.X.toarray())
