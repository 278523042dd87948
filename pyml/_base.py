"""What every estimator shares: how a fit begins and ends, and how later input is checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from pyml._core.arrays import Data, Matrix
from pyml._core.threads import own_threads
from pyml._data import check_features, check_same_columns
from pyml._errors import naming_columns

_Class = TypeVar("_Class")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def with_parameters(cls: type[_Class]) -> type[_Class]:
    """Write the `__init__` that scikit-learn asks for, which only stores the annotated fields."""
    return dataclass(cls, repr=False, eq=False)


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose fitted state is replaced in one step, or not at all."""

    n_jobs: int | None
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = True
        self._amend_tags(tags)
        return tags

    def _amend_tags(self, tags: Tags) -> None:
        """Tell scikit-learn what else this estimator can do."""

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def _require_fitted(self) -> None:
        if "n_features_in_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    @contextmanager
    def _computing(self, names: list[str] | None) -> Iterator[int]:
        """Yield the thread count, and name the column in any error about one."""
        with naming_columns(names), own_threads(self.n_jobs) as threads:
            yield threads

    def _set_fitted(self, n_features: int, names: list[str] | None, **fitted: Any) -> None:
        """Swap in a whole new fitted state, so that no interrupt can leave half of one."""
        state = {key: value for key, value in self.__dict__.items() if not key.endswith("_")}
        state.update(fitted, n_features_in_=n_features)
        if names is not None:
            state["feature_names_in_"] = np.array(names, dtype=object)
        self.__dict__ = state

    def _fitted_names(self) -> list[str] | None:
        names = self.__dict__.get("feature_names_in_")
        return None if names is None else list(names)

    def _check_new_features(self, X: Data) -> tuple[Matrix, list[str] | None]:
        """Check X against the columns seen in `fit`."""
        self._require_fitted()
        matrix, names = check_features(X)
        self._check_columns(matrix.shape[1], names)
        return matrix, names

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
