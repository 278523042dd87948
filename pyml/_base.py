"""What every estimator shares: how a fit begins and ends, and how later input is checked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from inspect import signature
from typing import Any, Self, SupportsIndex, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from pyml._core.arrays import Data, Matrix
from pyml._core.threads import own_threads, thread_count
from pyml._errors import naming_columns
from pyml._foreign_names import unknown_parameter
from pyml._state import Snapshot, State, restore_public
from pyml._state.format_1 import migrate
from pyml._state.public import is_public

_Class = TypeVar("_Class")

PICKLE_FORMAT = "_pyml_format"  # pickles of release 0.1 lack this key


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def with_parameters(cls: type[_Class]) -> type[_Class]:
    """Write the `__init__` that scikit-learn asks for, which only stores the annotated fields."""
    store = dataclass(cls, repr=False, eq=False).__init__

    @wraps(store)
    def __init__(self: Any, *values: Any, **named: Any) -> None:
        try:
            store(self, *values, **named)
        except TypeError:
            _refuse_unknown(cls, named, TypeError)
            raise

    cls.__init__ = __init__  # type: ignore[method-assign]
    return cls


def _refuse_unknown(cls: type, names: Iterable[str], error: type[Exception]) -> None:
    parameters = signature(cls).parameters
    if unknown := [name for name in names if name.partition("__")[0] not in parameters]:
        raise error(unknown_parameter(cls.__name__, unknown[0], parameters)) from None


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose fitted state is replaced in one step, or not at all."""

    n_jobs: int | None

    _state = Snapshot(State)

    def __init_subclass__(cls, **options: Any) -> None:
        """Under scikit-learn's metadata routing, each method that takes weights asks for them."""
        for method in ("fit", "partial_fit", "score"):
            if (
                method in vars(cls)
                and "sample_weight" in signature(getattr(cls, method)).parameters
            ):
                setattr(
                    cls, f"_{cls.__name__}__metadata_request__{method}", {"sample_weight": True}
                )
        super().__init_subclass__(**options)  # type: ignore[no-untyped-call]

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters, by their names in the constructor."""
        _refuse_unknown(type(self), parameters, ValueError)
        return super().set_params(**parameters)  # type: ignore[no-untyped-call, no-any-return]

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self._state.columns.n_features

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns seen in `fit`, if they had any."""
        if (names := self._state.columns.names) is None:
            raise AttributeError("The columns seen in fit had no names.")
        return np.array(names, object)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = True
        self._amend_tags(tags)
        return tags

    def _amend_tags(self, tags: Tags) -> None:
        """Tell scikit-learn what else this estimator can do."""

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if is_public(type(self)):
            return restore_public, (type(self).__name__,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {PICKLE_FORMAT: 2}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self.__dict__.update(stored if PICKLE_FORMAT in stored else migrate(type(self), stored))
        self.__dict__.pop(PICKLE_FORMAT, None)

    def _encode(self, X: Data, state: State) -> Matrix:
        """X as the columns that this state was fitted to."""
        return state.columns.encode(X, type(self).__name__)

    @contextmanager
    def _computing(self, names: list[str] | None) -> Iterator[int]:
        """Yield the thread count, and name the column in any error about one."""
        with naming_columns(names), own_threads(self.n_jobs) as threads:
            yield threads


def state_of(model: Estimator) -> State | None:
    """The fitted state, if there is one."""
    return model.__dict__.get("_state")


def check_state(model: Estimator) -> None:
    """Raise `ValueError` unless the model is unfitted, or has a sound state of its own family."""
    thread_count(model.n_jobs)
    if model.__sklearn_is_fitted__():
        if type(model._state) is not type(model)._state.state_type:
            raise ValueError(f"{type(model).__name__} has the state of another estimator")
        model._state.check()
