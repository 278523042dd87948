"""What boosting and forests share as estimators: raw tables in, scores and explanations out."""

from abc import ABC
from typing import Any

from numpy.typing import NDArray
from sklearn.utils import Tags

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats
from pyml._core.threads import thread_count
from pyml._data import Categories
from pyml._state import Fitted, Snapshot
from pyml._supervised import Classifier
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.ensemble import TreeEnsemble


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


class TreeClassifier(Classifier, TreeModel):
    """A tree model with an output for each class, or one for the second of two."""

    classes_ = Fitted[NDArray[Any]]()
