"""The models that one pass fits: scalers, least squares, PCA and SVD."""

import functools
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone

from pyml._data import check_targets
from pyml._moments.sketch import Sketch
from pyml.decomposition._estimators import Decomposition
from pyml.decomposition._rounded import RoundedCovariance, suits_rounding
from pyml.decomposition._scatter import MAX_EXACT_VALUES, Scatter
from pyml.distributed._dataset import Block, Dataset


def fit_decomposition(model: Decomposition, data: Dataset) -> None:
    with model._computing(data.names) as threads:
        scatter = _rounded_scatter(model, data, threads) or _exact_scatter(model, data)
        model._fit_scatter(scatter, data.names, threads)


def _rounded_scatter(model: Decomposition, data: Dataset, threads: int) -> Scatter | None:
    n_axes, share = model._wanted(data.n_columns, data.n_columns)
    if share or not (data.is_dense_float32 and suits_rounding(data.n_rows, data.n_columns, n_axes)):
        return None
    rounded = data.numeric().blocks.map(_rounded).reduce(RoundedCovariance.merge)
    return rounded.scatter(n_axes, model._is_centred, threads)


def _exact_scatter(model: Decomposition, data: Dataset) -> Scatter:
    if data.n_columns**2 <= MAX_EXACT_VALUES:  # many sketches merge faster than as many scatters
        sketch, _, n_rows, precision = _sketch_all(data)
        return Scatter.of_sketch(sketch, n_rows, precision)
    blank = clone(model)
    merge = partial(functools.reduce, partial(blank._merge, threads=1))
    return data.numeric().blocks.map(_scatter, blank).reduce_lists(merge, data.n_columns**2)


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


def _rounded(block: Block) -> RoundedCovariance | None:
    if not block.has_weight:
        return None
    return RoundedCovariance.of(_dense(block).X.astype(np.float32, copy=False), block.weights, 1)


def _scatter(block: Block, model: Decomposition) -> Scatter | None:
    return model._scatter_of(block.X, block.weights, 1) if block.has_weight else None
