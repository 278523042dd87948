"""What every estimator shares: how a fit begins and ends, and how later input is checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, SupportsIndex, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from pyml._core.arrays import Data, Matrix
from pyml._core.threads import own_threads, thread_count
from pyml._data import Columns, check_features, check_same_columns
from pyml._errors import naming_columns
from pyml._state import Snapshot, State, record, restore_public
from pyml._state.format_1 import migrate
from pyml._state.public import is_public

_Class = TypeVar("_Class")

PICKLE_FORMAT = "_pyml_format"  # pickles of release 0.1 lack this key


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def with_parameters(cls: type[_Class]) -> type[_Class]:
    """Write the `__init__` that scikit-learn asks for, which only stores the annotated fields."""
    return dataclass(cls, repr=False, eq=False)


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose fitted state is replaced in one step, or not at all."""

    n_jobs: int | None

    _state = Snapshot(State)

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

    def _require_fitted(self) -> None:
        self._state  # noqa: B018

    def _set_fitted(self, n_features: int, names: list[str] | None, **fitted: Any) -> None:
        state = {key: value for key, value in self.__dict__.items() if not key.endswith("_")}
        self.__dict__ = state | fitted | {"_state": Unconverted(Columns(n_features, names))}

    def _fitted_names(self) -> list[str] | None:
        return self._state.columns.names if self.__sklearn_is_fitted__() else None

    def _check_new_features(self, X: Data) -> tuple[Matrix, list[str] | None]:
        return self._encode(X, self._state), self._state.columns.names

    def _check_columns(self, n_columns: int, names: list[str] | None) -> None:
        if names is not None or n_columns != self.n_features_in_:
            owner = type(self).__name__
            check_same_columns(owner, n_columns, names, self.n_features_in_, self._fitted_names())

    def _column_labels(self) -> list[str]:
        return self._fitted_names() or [f"x{i}" for i in range(self.n_features_in_)]

    def _check_batch(self, X: Data) -> tuple[Matrix, list[str] | None]:
        """Check the X of `partial_fit`, which fixes the columns if it is the first."""
        if not self.__sklearn_is_fitted__():
            return check_features(X)
        return self._check_new_features(X)[0], self._fitted_names()


@record("unconverted")
class Unconverted(State):
    """The columns of a family that has no state of its own yet."""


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
