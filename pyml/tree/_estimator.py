"""What boosting and forests share as estimators: raw tables in, scores and explanations out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats
from pyml._core.threads import thread_count
from pyml._data import Categories, Columns
from pyml._linalg import RowStep
from pyml._linalg.classes import BestClass
from pyml._supervised import Classifier
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.ensemble import TreeEnsemble
from pyml.tree._model.trees import Trees
from pyml.tree._rows import RowSubset

# OLD BEGIN
Part = RowSubset
Compiled = TreeEnsemble


@dataclass(frozen=True)
class TrainingTable:
    table: FeatureMatrix
    names: list[str] | None
    categories: Categories

    @property
    def n_levels(self) -> dict[int, int]:
        return {column: len(levels) for column, levels in self.categories.items()}

    @property
    def columns(self) -> Columns:
        return Columns.from_format_1(self.table.n_columns, self.names, self.categories)


# OLD END
class TreeModel(Estimator, ABC):
    """An estimator made of decision trees."""

    categorical_features: Any
    categories_: Categories
    feature_importances_: Floats
    _ensemble_: TreeEnsemble

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.allow_nan = True

    def explain(self, X: Data) -> Floats:
        """Exact TreeSHAP values: how far each column moves each row from the expected output.

        The shape is (n_rows, n_features + 1), or (n_rows, n_outputs, n_features + 1) for a model
        with several outputs. The last entry is the expected output, so each row sums to its raw
        prediction. The cost per row is the number of nodes times the depth.
        """
        ensemble, matrix = self._encode(X)
        values = ensemble.explain(matrix, thread_count(self.n_jobs))
        return values[:, 0] if values.shape[1] == 1 else values

    @abstractmethod
    def _read_targets(
        self, y: Data, n_rows: int, sample_weight: Data
    ) -> tuple[Floats, Floats | None, dict[str, Any]]:
        """Targets or class codes, the weights of the rows, and any fitted attributes they give."""

    def _set_ensemble(self, ensemble: TreeEnsemble, gains: Floats, **fitted: Any) -> None:
        """End a fit. `gains` has an entry for each feature."""
        columns, importances = ensemble.columns, ensemble.sum_by_column(gains)
        self._set_fitted(
            columns.n_features,
            columns.names,
            categories_=columns.categories,
            feature_importances_=importances / (importances.sum() or 1),
            _ensemble_=ensemble,
            **fitted,
        )

    def _encode(self, X: Data) -> tuple[TreeEnsemble, FeatureMatrix]:
        """The fitted model and X for it. Read nothing else from `self`: a refit may replace it."""
        self._require_fitted()
        ensemble = self._ensemble_
        return ensemble, ensemble.encode(X, type(self).__name__)

    def _scores(self, X: Data, n_trees: int | None = None, offsets: Floats | None = None) -> Floats:
        """Raw outputs of shape (n_rows, n_outputs), from the first `n_trees`, plus any offsets."""
        ensemble, matrix = self._encode(X)
        return ensemble.scores(matrix, thread_count(self.n_jobs), n_trees, offsets)

    # OLD BEGIN
    def _training_table(self, raw: Any, weights: Floats | None) -> TrainingTable:
        categories = raw.learn_categories(self.categorical_features, weights)
        return TrainingTable(FeatureMatrix(raw.encode(categories)), raw.names, categories)

    def _set_trees(self, data: TrainingTable, trees: Trees, gains: Floats, **fitted: Any) -> None:
        ensemble = TreeEnsemble(data.columns, trees, fitted.get("classes_", np.empty(0)))
        self._set_ensemble(ensemble, gains, **fitted)

    def _new_table(self, X: Data) -> FeatureMatrix:
        return self._encode(X)[1]

    def _like_training(self, X: Data, data: TrainingTable) -> FeatureMatrix:
        return FeatureMatrix(data.columns.encode(X, type(self).__name__))

    def _sweep(self, table: FeatureMatrix, step: RowStep, *args: Any, **options: Any) -> None:
        self._ensemble_.sweep(table, step, thread_count(self.n_jobs), *args, **options)

    @property
    def _compiled_(self) -> TreeEnsemble:
        return self._ensemble_

    # OLD END


class TreeClassifier(Classifier, TreeModel):
    """A tree model with an output for each class, or one for the second of two."""

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest label."""
        ensemble, matrix = self._encode(X)
        best = np.empty(matrix.n_rows, np.intp)
        ensemble.sweep(matrix, BestClass(best), thread_count(self.n_jobs), True)
        return ensemble.classes.take(best)
