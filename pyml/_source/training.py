"""How code outside an estimator's package trains it on a source, and lends it to a task."""

import copy
import inspect
from dataclasses import fields, replace
from typing import Any, Protocol, runtime_checkable

from sklearn.base import BaseEstimator

from pyml._source.source import Source
from pyml._state import Record


@runtime_checkable
class Trainable(Protocol):
    """A model with one fit for every source. Its options are keywords after the source."""

    def _fit(self, source: Source) -> object: ...


def fit_source(model: object, source: Source, **options: Any) -> None:
    """Fit a model, and refuse any option that it does not take."""
    name = type(model).__name__
    taken = list(inspect.signature(model._fit).parameters) if isinstance(model, Trainable) else []
    if not isinstance(model, Trainable) or taken[:1] != ["source"]:  # other libraries have a _fit
        raise TypeError(f"pyml cannot train {name} on blocks.")
    if unknown := [option for option in options if option not in taken[1:]]:
        raise TypeError(f"{name} does not take the options {unknown}.")
    model._fit(source, **options)


def on_one_thread(value: Any) -> Any:
    """A shallow copy of a model with `n_jobs=1` throughout, for a task that has one thread."""
    if isinstance(value, BaseEstimator):
        value = copy.copy(value)
        state = {name: on_one_thread(item) for name, item in vars(value).items()}
        vars(value).update(state, **({"n_jobs": 1} if "n_jobs" in state else {}))
    elif isinstance(value, Record):  # it may hold other models
        return replace(
            value, **{f.name: on_one_thread(getattr(value, f.name)) for f in fields(value)}
        )
    elif type(value) is dict:
        return {key: on_one_thread(item) for key, item in value.items()}
    elif type(value) in (list, tuple):
        return type(value)(map(on_one_thread, value))
    return value
