"""Base classes that score with pyml's own metrics."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats
from pyml._source import computed
from pyml.metrics import ClassificationMetrics, r2_score


class Regressor(RegressorMixin, Estimator, ABC):
    """An estimator that predicts numbers."""

    @abstractmethod
    def predict(self, X: Data) -> Floats:
        """The predicted target of each row."""

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R² of the predictions for X, averaged over the targets."""
        X, y, sample_weight = computed(X, y=y, sample_weight=sample_weight)
        return r2_score(y, self.predict(X), sample_weight=sample_weight)


class Classifier(ClassifierMixin, Estimator, ABC):
    """An estimator that predicts labels."""

    classes_: NDArray[Any]

    @abstractmethod
    def predict(self, X: Data) -> NDArray[Any]:
        """The predicted label of each row."""

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The accuracy of the predictions for X."""
        X, y, sample_weight = computed(X, y=y, sample_weight=sample_weight)
        metrics = ClassificationMetrics.compute(y, self.predict(X), sample_weight=sample_weight)
        return metrics.accuracy


@dataclass(frozen=True)
class ClassificationResult:
    """What the `result_` of every classifier has: the sorted labels, and the training loss."""

    classes: NDArray[Any]
    loss: float
