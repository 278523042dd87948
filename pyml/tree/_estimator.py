"""What boosting and forests share as estimators: raw tables in, scores and explanations out."""

from abc import ABC
from dataclasses import dataclass, replace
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
from pyml._state import Fitted, Snapshot
from pyml._supervised import Classifier
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.derived import importances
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

    _state = Snapshot(TreeEnsemble)
    categories_ = Fitted[Categories]()
    feature_importances_ = Fitted[Floats]()

    def _amend_tags(self, tags: Tags) -> None:
        tags.input_tags.allow_nan = True

    def explain(self, X: Data) -> Floats:
        """Exact TreeSHAP values: how far each column moves each row from the expected output.

        The shape is (n_rows, n_features + 1), or (n_rows, n_outputs, n_features + 1) for a model
        with several outputs. The last entry is the expected output, so each row sums to its raw
        prediction. The cost per row is the number of nodes times the depth.
        """
        state = self._state
        values = state.explain(self._matrix(X, state), thread_count(self.n_jobs))
        return values[:, 0] if values.shape[1] == 1 else values

    def _matrix(self, X: Data, state: TreeEnsemble) -> FeatureMatrix:
        return FeatureMatrix(state.columns.encode(X, type(self).__name__))

    def _scores(self, X: Data, n_trees: int | None = None, offsets: Floats | None = None) -> Floats:
        """Raw outputs of shape (n_rows, n_outputs), from the first `n_trees`, plus any offsets."""
        state = self._state
        return state.scores(self._matrix(X, state), thread_count(self.n_jobs), n_trees, offsets)

    # OLD BEGIN
    def _set_ensemble(self, ensemble: TreeEnsemble, gains: Floats, **fitted: Any) -> None:
        shares = importances(gains, ensemble.columns, ensemble.derived)
        self.__dict__ = (
            self.__dict__ | fitted | {"_state": replace(ensemble, feature_importances=shares)}
        )

    def _encode(self, X: Data) -> tuple[TreeEnsemble, FeatureMatrix]:
        return self._state, self._matrix(X, self._state)

    @property
    def _ensemble_(self) -> TreeEnsemble:
        return self._state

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

    classes_ = Fitted[NDArray[Any]]()

    def predict(self, X: Data) -> NDArray[Any]:
        """The likeliest label."""
        state = self._state
        matrix = self._matrix(X, state)
        best = np.empty(matrix.n_rows, np.intp)
        state.sweep(matrix, BestClass(best), thread_count(self.n_jobs), True)
        return state.classes.take(best)
