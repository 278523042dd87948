"""Models that are built from other models."""

from pyml.ensemble._classifier import EnsembleClassifier, EnsembleResult
from pyml.ensemble._regressor import EnsembleRegressionResult, EnsembleRegressor
from pyml.ensemble._state import EnsembleStrategy

__all__ = [
    "EnsembleClassifier",
    "EnsembleRegressionResult",
    "EnsembleRegressor",
    "EnsembleResult",
    "EnsembleStrategy",
]
