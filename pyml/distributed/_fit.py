"""Fits a model, or each step of a pipeline, to Dask collections."""

from functools import partial
from typing import Any, TypeVar

from sklearn.pipeline import Pipeline

from pyml._core.arrays import Data
from pyml._data.vectors import check_present
from pyml._source import fit_source
from pyml._supervised import Classifier, Regressor
from pyml.distributed._alignment import UnpairedError
from pyml.distributed._apply import steps_of, transform
from pyml.distributed._runner import current_runner
from pyml.distributed._source import DaskSource
from pyml.manifold import RereUMAP

_Model = TypeVar("_Model")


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
        - `eval_set`, `offset`, `exposure`, `groups` and the rest of a booster's `fit`; each may be
          in memory or on Dask.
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
    runner, y = current_runner(n_jobs), y if is_supervised or isinstance(model, RereUMAP) else None
    source = partial(DaskSource.of, runner, X, y, sample_weight, n_jobs)
    try:
        fit_source(model, source(measure=False), **options)
    except UnpairedError:  # only now is it worth a pass to measure the blocks
        fit_source(model, source(measure=True), **options)
    return model
