"""Applies a fitted model to each block, lazily."""

from functools import partial
from importlib.metadata import version
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from pyml._base import Estimator
from pyml._core.arrays import Data
from pyml._core.threads import own_threads
from pyml._data import check_choice
from pyml._source import on_one_thread
from pyml.distributed._collections import check_collection, example_row
from pyml.distributed._runner import new_name

PREDICTIONS = ("predict", "predict_proba", "decision_function", "score_samples", "is_anomaly")
# In older versions of Dask, the model has to travel with each task.
FRAMES_TAKE_DELAYED = tuple(map(int, version("dask").split(".")[:2])) >= (2025, 5)


def predict(model: Any, X: Data, method: str = "predict") -> Data:
    """What `model.predict` gives for each row of a Dask array or DataFrame, not yet computed.

    Parameters
    ----------
    model : fitted pyml estimator, or a `Pipeline` of them
    X : Dask array or DataFrame
    method : str, default "predict"
        Or "predict_proba", "decision_function", "score_samples" or "is_anomaly".

    Returns
    -------
    A Dask array for an array. For a DataFrame, a Series or DataFrame with the same index.
    """
    return _apply(model, X, check_choice("method", method, PREDICTIONS))


def transform(model: Any, X: Data) -> Data:
    """What `model.transform` gives for each row of a Dask array or DataFrame, not yet computed.

    A DataFrame gives a DataFrame with the same index, and the columns of `get_feature_names_out`.
    """
    return _apply(model, X, "transform")


def steps_of(pipeline: Pipeline) -> list[Any]:
    """The estimators of a pipeline."""
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def _apply(model: Any, X: Data, method: str) -> Data:
    X = check_collection(X)
    if isinstance(model, Pipeline):
        *transformers, model = steps_of(model)
        for step in transformers:
            X = transform(step, X)
        return _apply(model, X, method)
    if not isinstance(model, Estimator) or not hasattr(model, method):
        raise TypeError(f"{type(model).__name__} is not a pyml estimator with a {method} method.")
    serial = on_one_thread(model)
    # A trial checks the columns, and shows the output's type and width. A gap suits any column.
    trial = example_row(X, np.nan if get_tags(model).input_tags.allow_nan else 1)
    empty = _call(trial, serial, method, None)[:0]
    # One copy in the graph, however many blocks there are.
    held = delayed(serial, name=new_name(type(model).__name__), traverse=False)
    name = new_name(method)
    if isinstance(X, da.Array):
        shape = {"chunks": (X.chunks[0], empty.shape[1:])} if empty.ndim == 2 else {"drop_axis": 1}
        call = partial(_call, method=method, empty=empty)
        return X.map_blocks(call, held, name=name, meta=empty, dtype=empty.dtype, **shape)
    call = partial(_call_on_frame, method=method, empty=empty, labels=_labels(model, method, empty))
    held = held if FRAMES_TAKE_DELAYED else serial
    return X.map_partitions(call, held, meta=call(X._meta, serial), enforce_metadata=False)


def _labels(model: Any, method: str, empty: Data) -> Any:
    if empty.ndim == 1:
        return None
    if method == "transform":
        return model.get_feature_names_out()
    return getattr(model, "classes_", None)


def _call(block: Data, model: Any, method: str, empty: Data) -> Data:
    if not block.shape[0]:
        return empty
    with own_threads(1):
        output = getattr(model, method)(block)
    return output if sparse.issparse(output) else np.asarray(output)


def _call_on_frame(frame: Data, model: Any, method: str, empty: Data, labels: Any) -> Data:
    import pandas as pd

    output = _call(frame, model, method, empty)
    if output.ndim == 2:
        return pd.DataFrame(output, frame.index, labels, copy=False)
    return pd.Series(output, frame.index, object if output.dtype.kind in "OUT" else None)
