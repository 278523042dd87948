"""Splits rows into folds, and fits a copy of a model on some of them."""

import warnings
from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from pyml._core.arrays import Codes, Data, Floats, Indices
from pyml._core.copying import copy_rows
from pyml._core.threads import thread_count
from pyml._data import check_integer, check_random_state, open_table
from pyml._data.features import is_float_array
from pyml._state.public import is_public

Fold = tuple[Indices, Indices]


def indexable(X: Data) -> Any:
    """X in a form that `take_rows` and any estimator accept. Records become a dict of columns."""
    table = open_table(X)
    if isinstance(table.data, list):
        return dict(zip(table.names or range(table.shape[1]), table.data, strict=True))
    return table.data


def take_rows(data: Any, rows: Indices, threads: int = 1) -> Any:
    """Some rows, by position."""
    if threads > 1 and is_float_array(data):
        return copy_rows(data, np.arange(len(data))[rows], threads)  # which trusts its positions
    if isinstance(data, dict):
        return {name: column[rows] for name, column in data.items()}
    if is_into_dataframe(data):
        return nw.from_native(data, eager_only=True)[rows].to_native()
    return data.take(rows, axis=0) if type(data) is np.ndarray else data[rows]


def make_folds(
    cv: Any, X: Any, y: Any, codes: Codes | None, weights: Floats | None, groups: Data, seed: Any
) -> list[Fold]:
    """Training and test rows from a fold count, a splitter, or pairs of row numbers."""
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv.split(X, y, groups)
    elif groups is not None:
        raise ValueError("groups needs a splitter that uses them, such as GroupKFold(5).")
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        rows = np.arange(len(y))
        return [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in cv]
    counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    return _deal(check_integer("The fold count", cv, 2), counted, codes, seed)


def fit_copy(
    model: Any, X: Any, y: Any, weights: Floats | None, rows: Indices | None, **options: Any
) -> Any:
    """A clone of the model, fitted on some rows or all. A pipeline's last step gets `options`."""
    if rows is not None:
        threads = thread_count(model.n_jobs) if is_public(type(model)) else 1
        X, y = take_rows(X, rows, threads), take_rows(y, rows)
        weights = None if weights is None else weights[rows]
    if steps := getattr(model, "steps", None):
        options = {f"{steps[-1][0]}__{name}": value for name, value in options.items()}
    if weights is not None:
        options |= dict.fromkeys(_weight_names(model), weights)
    with config_context(enable_metadata_routing=False):  # the options name their steps
        return clone(model).fit(X, y, **options)


def _deal(n_folds: int, rows: Indices, codes: Codes | None, seed: Any) -> list[Fold]:
    """Shuffle the rows, sort them by class, and deal them out like cards."""
    shuffled = check_random_state(seed).permutation(rows)
    if codes is None:
        most = len(rows) // 2  # R² needs two rows
    else:
        shuffled = shuffled[np.argsort(codes[shuffled].astype(np.int16), kind="stable")]
        most = int(np.bincount(codes[rows]).max())
    if most < 2:
        raise ValueError(f"{len(rows)} sample rows are too few to cross-validate this target.")
    if most < n_folds:
        warnings.warn(f"There are too few rows for {n_folds} folds; using {most}.", stacklevel=4)
        n_folds = most
    fold_of = np.empty(rows[-1] + 1, np.intp)
    fold_of[shuffled] = np.arange(len(rows)) % n_folds
    fold_of = fold_of[rows]
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(n_folds)]


def _weight_names(model: Any, required: bool = True) -> list[str]:
    """The arguments of `fit` that carry weights: in a Pipeline, one per step that takes them."""
    if steps := getattr(model, "steps", None):
        return [
            f"{name}__{argument}"
            for name, step in steps
            if hasattr(step, "fit")
            for argument in _weight_names(step, required and step is steps[-1][1])
        ]
    if has_fit_parameter(model, "sample_weight") or hasattr(model, "estimator"):
        return ["sample_weight"]
    if required:
        raise ValueError(f"{type(model).__name__}.fit does not take sample_weight.")
    return []
