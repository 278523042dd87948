"""All that a tree model needs in order to predict, as one object that never changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Data, Floats
from pyml._data import Columns
from pyml._linalg import RowStep, StoreScores
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.byte_plan import plan_bytes
from pyml.tree._model.predictor import Predictor
from pyml.tree._model.shap import Explainer
from pyml.tree._model.trees import Trees


class Derived(Protocol):
    """Numeric features that are computed from the encoded columns, and maybe a linear term."""

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        """The encoded columns that each feature is made from."""

    def labels(self, labels: list[str]) -> list[str]:
        """The features' names, given those of the encoded columns."""

    def extend(self, matrix: FeatureMatrix) -> FeatureMatrix:
        """The encoded columns, and then the features."""

    def offsets(self, matrix: FeatureMatrix) -> Floats | None:
        """The linear term, of shape (n_rows, n_outputs). Its mean is part of the trees' base."""

    def offset_terms(self, matrix: FeatureMatrix) -> Floats | None:
        """The same by encoded column, of shape (n_rows, n_outputs, n_encoded)."""


@dataclass(frozen=True)
class TreeEnsemble:
    """The trees split on features: the encoded columns, followed by any derived ones.

    `classes` is empty for a regressor. The methods take a matrix that `encode` has made.
    """

    columns: Columns
    trees: Trees
    classes: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    derived: Derived | None = None

    def encode(self, X: Data, owner: str) -> FeatureMatrix:
        """`owner` names the estimator in an error."""
        return FeatureMatrix(self.columns.encode(X, owner))

    def sweep(
        self,
        matrix: FeatureMatrix,
        step: RowStep,
        threads: int,
        winner_only: bool = False,
        n_trees: int | None = None,
        offsets: Floats | None = None,
    ) -> None:
        """Hand each block of scores to `step`, as `Predictor.sweep` does."""
        if self.derived is not None:
            if (linear := self.derived.offsets(matrix)) is not None:
                offsets = np.ascontiguousarray(linear if offsets is None else linear + offsets)
            matrix = self.derived.extend(matrix)
        self._predictor.sweep(matrix, step, threads, winner_only, n_trees, offsets)

    def scores(
        self,
        matrix: FeatureMatrix,
        threads: int,
        n_trees: int | None = None,
        offsets: Floats | None = None,
    ) -> Floats:
        """Raw outputs of shape (n_rows, n_outputs), from the first `n_trees`, plus any offsets."""
        scores = np.empty((matrix.n_rows, len(self.trees.base)))
        self.sweep(matrix, StoreScores(scores), threads, False, n_trees, offsets)
        return scores

    def explain(self, matrix: FeatureMatrix, threads: int) -> Floats:
        """Shape (n_rows, n_outputs, n_columns + 1), with the expected score last."""
        features = matrix if self.derived is None else self.derived.extend(matrix)
        values, n_columns = self._explainer.explain(features, threads), self.columns.n_features
        for player, sources in enumerate(self._players[n_columns:], n_columns):
            values[..., sources] += values[..., [player]] / len(sources)
        if len(self._players) > n_columns:
            values = np.delete(values, np.s_[n_columns:-1], axis=-1)
        if self.derived is not None and (terms := self.derived.offset_terms(matrix)) is not None:
            values[..., :-1] += self.columns.sum_by_source(terms)
        return values

    def sum_by_column(self, by_feature: Floats) -> Floats:
        """Give each feature's amount to the user's columns that it comes from, in equal shares."""
        sums = by_feature[: self.columns.n_features].copy()
        for feature in range(len(sums), len(by_feature)):
            sources = self.sources[feature]
            sums[list(sources)] += by_feature[feature] / len(sources)
        return sums

    @cached_property
    def sources(self) -> list[tuple[int, ...]]:
        """The user's columns that each feature comes from."""
        own = self.columns.sources.tolist()
        derived = [] if self.derived is None else self.derived.sources
        return [(j,) for j in own] + [tuple(dict.fromkeys(own[k] for k in ks)) for ks in derived]

    @cached_property
    def labels(self) -> list[str]:
        """The name of each feature."""
        labels = self.columns.encoded_labels
        return labels if self.derived is None else labels + self.derived.labels(labels)

    @cached_property
    def _players(self) -> list[tuple[int, ...]]:
        """What Shapley values are taken of: each column, then each group that a feature joins."""
        return list(dict.fromkeys(self.sources))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trees, plan_bytes(self.trees))

    @cached_property
    def _explainer(self) -> Explainer:
        number = {sources: player for player, sources in enumerate(self._players)}
        return Explainer(self.trees, np.array([number[sources] for sources in self.sources]))

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the compiled caches."""
        return type(self), tuple(getattr(self, part.name) for part in fields(self))
