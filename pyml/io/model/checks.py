"""Holds a model to its layout, so that no kernel meets a shape or an index that it cannot trust."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from pyml._data.features import FLOAT_TYPES
from pyml.io.model.layouts import ABSENT, ESTIMATORS, FITTED, RECORDS, Layout, is_model
from pyml.io.model.rules import RULES, Sizes
from pyml.tree._model.trees import NODE

OUTPUT_CONFIG = "_sklearn_output_config"  # what `set_output` stores
SCALARS: dict[type, Any] = {int: Integral, float: float | Integral, bool: bool | np.bool_}


def _is_finite(values: Any) -> bool:
    return bool(np.isfinite(values).all())


def _is_text(array: Any) -> bool:
    return all(isinstance(item, str) for item in array.tolist())


ELEMENTS: dict[str, Callable[[Any], Any]] = {
    "float": lambda array: array.dtype == np.float64,
    "finite": lambda array: array.dtype == np.float64 and _is_finite(array),
    "positive": lambda array: ELEMENTS["finite"](array) and (array > 0).all(),
    "matrix": lambda X: X.dtype in FLOAT_TYPES and _is_finite(X.data if sparse.issparse(X) else X),
    "index": lambda array: array.dtype == np.intp,
    "code": lambda array: array.dtype == np.int32,
    "byte": lambda array: array.dtype == np.uint8,
    "bool": lambda array: array.dtype == np.bool_,
    "node": lambda array: array.dtype == NODE,
    "names": _is_text,
    "labels": lambda array: (
        (array.dtype.kind in "biufS" or _is_text(array)) and (array[:-1] < array[1:]).all()
    ),
}


def check_model(model: Any) -> None:
    """Raise `ValueError` unless an estimator has sound state, or a pipeline has estimators.

    Each estimator within needs a call of its own. Parameters are checked where they are used.
    """
    owner = type(model).__name__
    if type(model) is Pipeline:
        steps = [step for name, step in model.steps if isinstance(name, str)]
        if not 0 < len(steps) == len(model.steps) or not all(map(_is_step, steps)):
            raise ValueError("a step of the Pipeline is not a named pyml estimator")
        return
    layout = FITTED | ESTIMATORS[type(model)] if model.__sklearn_is_fitted__() else {}
    layout[OUTPUT_CONFIG] = ({str: str}, ABSENT)
    if unknown := vars(model).keys() - layout.keys() - vars(type(model)()).keys():
        raise ValueError(f"{owner} has attributes that are not pyml's: {sorted(unknown)}")
    if model.__sklearn_is_fitted__():
        _check_record(model, layout, {"d": model.n_features_in_})


def _is_step(step: Any) -> bool:
    return is_model(step) or step is None or (isinstance(step, str) and step == "passthrough")


def _check_record(record: Any, layout: Layout, sizes: Sizes) -> None:
    owner = type(record).__name__
    for name, form in layout.items():
        if not _fits(getattr(record, name, ABSENT), form, sizes):
            raise ValueError(f"{owner}.{name} is missing, or has the wrong type, shape or values")
    for cls, rule in RULES.items():
        if isinstance(record, cls) and not rule(record, sizes):
            raise ValueError(f"the parts of {owner} do not agree")


def _fits(value: Any, form: Any, sizes: Sizes) -> bool:
    if form is None or form is ABSENT:
        return value is form
    if isinstance(form, tuple):
        return any(_fits(value, option, sizes) for option in form)
    if isinstance(form, str):
        return _fits_array(value, form, sizes)
    if isinstance(form, list):
        return isinstance(value, list) and all(_fits(item, form[0], sizes) for item in value)
    if isinstance(form, dict):
        ((keys, items),) = form.items()
        return isinstance(value, dict) and all(
            _fits(key, keys, sizes) and _fits(item, items, sizes) for key, item in value.items()
        )
    if form in RECORDS and type(value) is form:
        _check_record(value, RECORDS[form], sizes)
    if form is int and isinstance(value, bool):
        return False
    return isinstance(value, SCALARS.get(form, form))


def _fits_array(value: Any, form: str, sizes: Sizes) -> bool:
    """A size that is new takes its value from this array."""
    element, _, listed = form.removesuffix("]").partition("[")
    axes = listed.split(", ")
    is_array = isinstance(value, np.ndarray) or (element == "matrix" and sparse.issparse(value))
    if not is_array or value.ndim != len(axes):
        return False
    for axis, length in zip(axes, value.shape, strict=True):
        if axis.isalpha():
            sizes.setdefault(axis, length)
        terms = (int(term) if term.isdigit() else sizes.get(term, 1) for term in axis.split("+"))
        if axis != "*" and not 0 < length == sum(terms):
            return False
    return bool(ELEMENTS[element](value))
