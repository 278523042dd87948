"""What boosting and forests share as estimators: raw tables in, scores and explanations out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats
from pyml._core.threads import thread_count
from pyml._data import check_same_columns
from pyml._data.tables import Categories, RawTable, read_table
from pyml._linalg import RowStep, StoreScores
from pyml._linalg.classes import BestClass
from pyml._supervised import Classifier
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.byte_plan import plan_bytes
from pyml.tree._model.predictor import Predictor
from pyml.tree._model.shap import Explainer
from pyml.tree._model.trees import MAX_COLUMNS, Trees
from pyml.tree._rows import RowSubset


@dataclass(frozen=True)
class Compiled:
    """Holds what is built from the trees on first use. None of that is pickled."""

    trees: Trees
    n_levels: dict[int, int]

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trees, plan_bytes(self.trees))

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.trees, np.arange(self.trees.n_columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.trees, self.n_levels)


@dataclass(frozen=True)
class TrainingTable:
    """X or a sample of it, encoded with the categories learned from X."""

    table: FeatureMatrix
    names: list[str] | None
    categories: Categories

    @property
    def n_levels(self) -> dict[int, int]:
        return {column: len(levels) for column, levels in self.categories.items()}


Part = RowSubset


class TreeModel(Estimator, ABC):
    """An estimator made of decision trees."""

    categorical_features: Any
    categories_: Categories
    feature_importances_: Floats
    _compiled_: Compiled

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.allow_nan = True

    def explain(self, X: Data) -> Floats:
        """Exact TreeSHAP values: how far each column moves each row from the expected output.

        The shape is (n_rows, n_features + 1), or (n_rows, n_outputs, n_features + 1) for a model
        with several outputs. The last entry is the expected output, so each row sums to its raw
        prediction. The cost per row is the number of nodes times the depth.
        """
        table = self._new_table(X)
        values = self._compiled_.explainer.explain(table, thread_count(self.n_jobs))
        return values[:, 0] if values.shape[1] == 1 else values

    @abstractmethod
    def _read_targets(
        self, y: Data, n_rows: int, sample_weight: Data
    ) -> tuple[Floats, Floats | None, dict[str, Any]]:
        """Targets or class codes, the weights of the rows, and any fitted attributes they give."""

    def _training_table(self, raw: RawTable, weights: Floats | None) -> TrainingTable:
        if raw.shape[1] >= MAX_COLUMNS:
            raise ValueError(f"Tree models take fewer than 2**29 columns, not {raw.shape[1]}.")
        categories = raw.learn_categories(self.categorical_features, weights)
        return TrainingTable(FeatureMatrix(raw.encode(categories)), raw.names, categories)

    def _set_trees(
        self, data: TrainingTable, trees: Trees, importances: Floats, **fitted: Any
    ) -> None:
        self._set_fitted(
            data.table.n_columns,
            data.names,
            categories_=data.categories,
            feature_importances_=importances / (importances.sum() or 1),
            _compiled_=Compiled(trees, data.n_levels),
            **fitted,
        )

    def _new_table(self, X: Data) -> FeatureMatrix:
        self._require_fitted()
        raw = read_table(X)
        self._check_columns(raw.shape[1], raw.names)
        return FeatureMatrix(raw.encode(self.categories_))

    def _like_training(self, X: Data, data: TrainingTable) -> FeatureMatrix:
        raw = read_table(X)
        check_same_columns(
            type(self).__name__, raw.shape[1], raw.names, data.table.n_columns, data.names
        )
        return FeatureMatrix(raw.encode(data.categories))

    def _sweep(
        self,
        table: FeatureMatrix,
        step: RowStep,
        winner_only: bool = False,
        n_trees: int | None = None,
        offsets: Floats | None = None,
    ) -> None:
        threads = thread_count(self.n_jobs)
        self._compiled_.predictor.sweep(table, step, threads, winner_only, n_trees, offsets)

    def _scores(self, X: Data, n_trees: int | None = None, offsets: Floats | None = None) -> Floats:
        """Raw outputs of shape (n_rows, n_outputs), from the first `n_trees`, plus any offsets."""
        table = self._new_table(X)
        scores = np.empty((table.n_rows, len(self._compiled_.trees.base)))
        self._sweep(table, StoreScores(scores), False, n_trees, offsets)
        return scores


class TreeClassifier(Classifier, TreeModel):
    """A tree model with an output for each class, or one for the second of two."""

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest label."""
        table = self._new_table(X)
        best = np.empty(table.n_rows, np.intp)
        self._sweep(table, BestClass(best), winner_only=True)
        return self.classes_.take(best)
