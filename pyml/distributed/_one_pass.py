"""The models that one pass fits: scalers, least squares, PCA and SVD."""

from functools import partial

import numpy as np
from sklearn.base import clone

from pyml._core.arrays import Data
from pyml._validation import check_targets
from pyml.decomposition._estimators import Decomposition
from pyml.decomposition._scatter import Scatter
from pyml.distributed._columns import Columns
from pyml.distributed._dataset import Block, Dataset
from pyml.linear._least_squares import ALWAYS_SKETCHED_COLUMNS
from pyml.linear._regression import MAX_ONLINE_COLUMNS, RereLinearRegression
from pyml.linear._settings import Settings
from pyml.linear._sketch import Sketch
from pyml.preprocessing import MeanRangeScaler
from pyml.preprocessing._scalers import _Scaler

FACTOR_FAN_IN = 4  # merging factors is real work, and they can be large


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
        sketches = data.numeric().blocks.map(_sketch)
        sketch, is_one_target = sketches.reduce(_merge_sketches, FACTOR_FAN_IN)
        shape = len(sketch.origin) - data.n_columns, data.n_columns
        start = model._check_start(coef_init, intercept_init, shape, "_init")
        solved = model._solve(sketch, settings, start, threads)
    kept = sketch if data.n_columns <= ALWAYS_SKETCHED_COLUMNS else None
    model._finish(solved, settings, kept, data.names, is_one_target)


def fit_decomposition(model: Decomposition, data: Dataset) -> None:
    blank = clone(model)
    with model._computing(data.names) as threads:
        scatters = data.numeric().blocks.map(_scatter, blank)
        scatter = scatters.reduce(partial(blank._merge, threads=1), FACTOR_FAN_IN)
        model._fit_scatter(scatter, data.names, threads)


def _dense(block: Block) -> Block:
    return block if isinstance(block.X, np.ndarray) else block._replace(X=block.X.toarray())


def _sketch(block: Block) -> tuple[Sketch, bool] | None:
    targets = check_targets(block.y, block.X.shape[0])
    if not block.has_weight:
        return None
    sketch = Sketch.of(block.X, targets.reshape(len(targets), -1), block.weights, 1)
    return sketch, targets.ndim == 1


def _merge_sketches(first: tuple[Sketch, bool], second: tuple[Sketch, bool]) -> tuple[Sketch, bool]:
    return first[0].merge(second[0], 1), first[1]


def _scatter(block: Block, model: Decomposition) -> Scatter | None:
    return model._scatter_of(block.X, block.weights, 1) if block.has_weight else None
