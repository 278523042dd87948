"""What a tree model asks of features that are computed from its columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._state import Record
from pyml.tree._binning.feature_matrix import FeatureMatrix


class Derived(Record, ABC):
    """Numeric features that follow the encoded columns, and maybe a linear term."""

    @property
    @abstractmethod
    def sources(self) -> Sequence[tuple[int, ...]]:
        """The encoded columns that each feature is made from."""

    @abstractmethod
    def labels(self, labels: list[str]) -> list[str]:
        """The features' names, given those of the encoded columns."""

    @abstractmethod
    def extend(self, matrix: FeatureMatrix) -> FeatureMatrix:
        """The encoded columns, and then the features."""

    @abstractmethod
    def offsets(self, matrix: FeatureMatrix) -> Floats | None:
        """The linear term, of shape (n_rows, n_outputs). Its mean is part of the trees' base."""

    @abstractmethod
    def offset_terms(self, matrix: FeatureMatrix) -> Floats | None:
        """The same by encoded column, of shape (n_rows, n_outputs, n_encoded)."""

    @abstractmethod
    def agrees_with(self, columns: Columns, n_outputs: int) -> bool:
        """Whether its tables have the sizes that these columns and outputs need."""

    @abstractmethod
    def keep_used(self, is_used: NDArray[np.bool_]) -> tuple[Self, dict[int, NDArray[np.bool_]]]:
        """Forget what only the unused features need, and mark the levels that are still needed."""


def feature_sources(columns: Columns, derived: Derived | None) -> list[tuple[int, ...]]:
    """The user's columns that each feature comes from."""
    own = columns.sources.tolist()
    others = [] if derived is None else derived.sources
    return [(j,) for j in own] + [tuple(dict.fromkeys(own[k] for k in ks)) for ks in others]


def sum_by_column(by_feature: Floats, columns: Columns, derived: Derived | None = None) -> Floats:
    """Give each feature's amount to the user's columns that it comes from, in equal shares."""
    sums = columns.sum_by_source(by_feature[: columns.n_encoded]).copy()
    if derived is not None:
        others = feature_sources(columns, derived)[columns.n_encoded :]
        for amount, sources in zip(by_feature[columns.n_encoded :], others, strict=True):
            sums[list(sources)] += amount / len(sources)
    return sums


def importances(gains: Floats, columns: Columns, derived: Derived | None = None) -> Floats:
    """Each column's share of the features' gains."""
    sums = sum_by_column(gains, columns, derived)
    return sums / (sums.sum() or 1)
