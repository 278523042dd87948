"""The models that one pass fits: scalers, least squares, PCA and SVD."""

import functools
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone

from pyml._core.arrays import Data
from pyml._data import check_targets
from pyml._moments.sketch import Sketch
from pyml.decomposition._estimators import Decomposition
from pyml.decomposition._rounded import RoundedCovariance, suits_rounding
from pyml.decomposition._scatter import MAX_EXACT_VALUES, Scatter
from pyml.distributed._blocks import FAN_IN
from pyml.distributed._columns import Columns
from pyml.distributed._dataset import Block, Dataset
from pyml.linear._regression import MAX_ONLINE_COLUMNS, RereLinearRegression
from pyml.linear._settings import Settings
from pyml.linear._solvers.least_squares import ALWAYS_SKETCHED_COLUMNS
from pyml.preprocessing import MeanRangeScaler
from pyml.preprocessing._scalers import _Scaler

MERGED_VALUES = 2**23  # of the square matrices that one task merges


def fit_scaler(model: _Scaler, data: Dataset) -> None:
    blocks = data.numeric().blocks.map(_dense)
    with model._computing(data.names):
        columns = blocks.map(Columns.of, isinstance(model, MeanRangeScaler)).reduce(Columns.merge)
    model._set_scales(columns.mean, columns.variance, columns.extent, data.names)


def fit_regression(
    model: RereLinearRegression, data: Dataset, coef_init: Data = None, intercept_init: Data = None
) -> None:
    settings = Settings.of(model)
    if settings.loss is not None:
        raise ValueError("Linear regression on blocks needs the squared loss; leave loss at None.")
    if data.n_columns > MAX_ONLINE_COLUMNS:
        raise ValueError(
            f"Linear regression on blocks takes up to 10,000 columns, not {data.n_columns:,}."
        )
    with model._computing(data.names) as threads:
        sketch, is_one_target, _, _ = _sketch_all(data)
        shape = len(sketch.origin) - data.n_columns, data.n_columns
        start = model._check_start(coef_init, intercept_init, shape, "_init")
        solved = model._solve(sketch, settings, start, threads)
    kept = sketch if data.n_columns <= ALWAYS_SKETCHED_COLUMNS else None
    model._finish(solved, settings, kept, data.names, is_one_target)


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
    return data.numeric().blocks.map(_scatter, blank).reduce_lists(merge, 2)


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
    fan_in = min(max(MERGED_VALUES // data.n_columns**2, 2), FAN_IN)
    return data.numeric().blocks.map(_Sketched.of).reduce_lists(_Sketched.merged, fan_in)


def _dense(block: Block) -> Block:
    return block if isinstance(block.X, np.ndarray) else block._replace(X=block.X.toarray())


def _rounded(block: Block) -> RoundedCovariance | None:
    if not block.has_weight:
        return None
    return RoundedCovariance.of(_dense(block).X.astype(np.float32, copy=False), block.weights, 1)


def _scatter(block: Block, model: Decomposition) -> Scatter | None:
    return model._scatter_of(block.X, block.weights, 1) if block.has_weight else None
