"""Chooses how to fit a model on blocks."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from sklearn.pipeline import Pipeline

from pyml._core.arrays import Data
from pyml._data.vectors import check_present
from pyml._supervised import Classifier, Regressor
from pyml.cluster import KMeansPlusPlus
from pyml.cluster._mixture import _MixtureModel
from pyml.decomposition._estimators import Decomposition
from pyml.distributed._apply import steps_of, transform
from pyml.distributed._boosting import fit_booster
from pyml.distributed._classifiers import fit_classifier
from pyml.distributed._clusters import fit_clusters
from pyml.distributed._dataset import Dataset
from pyml.distributed._encoder import fit_encoder
from pyml.distributed._forests import fit_forest
from pyml.distributed._maps import fit_map
from pyml.distributed._one_pass import fit_decomposition, fit_regression, fit_scaler
from pyml.distributed._runner import current_runner
from pyml.linear import RereLinearRegression
from pyml.linear._classifier import LinearClassifier
from pyml.manifold._map import NeighborMap
from pyml.preprocessing import TableEncoder
from pyml.preprocessing._scalers import _Scaler
from pyml.tree._booster import Booster
from pyml.tree._forest_base import Forest

_Model = TypeVar("_Model")

FITTERS: dict[type, Callable[..., None]] = {
    _Scaler: fit_scaler,
    RereLinearRegression: fit_regression,
    Decomposition: fit_decomposition,
    LinearClassifier: fit_classifier,
    KMeansPlusPlus: fit_clusters,
    _MixtureModel: fit_clusters,
    Booster: fit_booster,
    Forest: fit_forest,
    NeighborMap: fit_map,
    TableEncoder: fit_encoder,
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
        Matched with the rows of X by position. Weights are counts.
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
    name = type(model).__name__
    fitter = next((FITTERS[base] for base in type(model).__mro__ if base in FITTERS), None)
    if fitter is None:
        raise TypeError(f"pyml.distributed.fit cannot train {name} on blocks.")
    if unknown := [
        key for key in options if key not in list(inspect.signature(fitter).parameters)[2:]
    ]:
        raise TypeError(f"{name} does not take the options {unknown}.")
    is_supervised = isinstance(model, Classifier | Regressor)
    if is_supervised and y is None:
        check_present(y, "y")
    runner = current_runner(getattr(model, "n_jobs", None))
    fitter(model, Dataset.of(runner, X, y if is_supervised else None, sample_weight), **options)
    return model
