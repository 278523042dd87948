"""Base classes that score with pyml's own metrics."""

from abc import ABC, abstractmethod

from sklearn.base import RegressorMixin

from pyml._base import Estimator
from pyml._core.arrays import Data, Floats
from pyml.metrics import RegressionMetrics


class Regressor(RegressorMixin, Estimator, ABC):
    """An estimator that predicts numbers."""

    @abstractmethod
    def predict(self, X: Data) -> Floats:
        """The predicted target of each row."""

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R² of the predictions for X, averaged over the targets."""
        return RegressionMetrics.compute(y, self.predict(X), sample_weight=sample_weight).r2
