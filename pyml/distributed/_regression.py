"""Least squares."""

from pyml._core.arrays import Data
from pyml.distributed._dataset import Dataset
from pyml.distributed._one_pass import _sketch_all
from pyml.linear._regression import MAX_ONLINE_COLUMNS, RereLinearRegression
from pyml.linear._settings import Settings
from pyml.linear._solvers.least_squares import ALWAYS_SKETCHED_COLUMNS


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
