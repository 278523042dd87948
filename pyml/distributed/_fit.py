"""Chooses how to fit a model on blocks."""

from importlib import import_module
from typing import Any, TypeVar

from sklearn.pipeline import Pipeline

from pyml._core.arrays import Data
from pyml._data.vectors import check_present
from pyml._source import fit_source
from pyml._supervised import Classifier, Regressor
from pyml.distributed._alignment import UnpairedError
from pyml.distributed._apply import steps_of, transform
from pyml.distributed._dataset import Dataset
from pyml.distributed._runner import current_runner
from pyml.distributed._source import DaskSource

_Model = TypeVar("_Model")

# Families that have no `_fit(source)` yet, by the name of a base class.
FITTERS = {
    "_Scaler": ("_scalers", "fit_scaler"),
    "RereLinearRegression": ("_regression", "fit_regression"),
    "LinearClassifier": ("_classifiers", "fit_classifier"),
    "Forest": ("_forests", "fit_forest"),
    "NeighborMap": ("_maps", "fit_map"),
    "TableEncoder": ("_encoder", "fit_encoder"),
}


def fit(
    model: _Model, X: Data, y: Data = None, sample_weight: Data = None, **options: Any
) -> _Model:
    """Fit a model to a Dask array or DataFrame, and return it as an ordinary fitted model.

    The work runs on the current `dask.distributed` client, or else on Dask's local scheduler,
    which holds only a few blocks at a time.

    Parameters
    ----------
    model : pyml estimator, or a `Pipeline` of them
    X : Dask array or DataFrame
    y, sample_weight : Dask array, Dask Series or array in memory, optional
        A Series is matched with a DataFrame's rows by their index, and all else by position.
        Only the ratios of the weights matter.
    **options
        For a pipeline, these go to its last step.

        - `coef_init`, `intercept_init`: as in a linear model's `fit`.
        - `eval_set`: as in a booster's `fit`; it may be in memory or on Dask.
        - `sample_size`: the rows that give a tree model its bins, or that a map is fitted to.
        - `n_shards`: the most workers that a booster is spread over.

    Examples
    --------
    >>> import dask.array as da
    >>> from pyml import RereLinearRegression
    >>> X = da.arange(10.0, chunks=4)[:, None]
    >>> fit(RereLinearRegression(), X, 3 * X[:, 0] + 5).coef_.round(9)
    array([3.])
    """
    if isinstance(model, Pipeline):
        *transformers, last = steps_of(model)
        for step in transformers:
            X = transform(fit(step, X, y, sample_weight), X)
        fit(last, X, y, sample_weight, **options)
        return model
    is_supervised = isinstance(model, Classifier | Regressor)
    if is_supervised and y is None:
        check_present(y, "y")
    n_jobs = getattr(model, "n_jobs", None)
    runner, y = current_runner(n_jobs), y if is_supervised else None
    try:
        _fit(model, Dataset.of(runner, X, y, sample_weight), n_jobs, options)
    except UnpairedError:  # only now is it worth a pass to measure the blocks
        _fit(model, Dataset.of(runner, X, y, sample_weight, measure=True), n_jobs, options)
    return model


def _fit(model: Any, data: Dataset, n_jobs: int | None, options: dict[str, Any]) -> None:
    copies = [FITTERS[base.__name__] for base in type(model).__mro__ if base.__name__ in FITTERS]
    if copies and not hasattr(model, "_fit"):
        module, function = copies[0]
        getattr(import_module(f"pyml.distributed.{module}"), function)(model, data, **options)
    else:
        fit_source(model, DaskSource(data, n_jobs), **options)
