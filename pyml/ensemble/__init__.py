"""Classifiers made of other classifiers."""

from pyml.ensemble._classifier import EnsembleClassifier, EnsembleResult
from pyml.ensemble._state import EnsembleStrategy

__all__ = ["EnsembleClassifier", "EnsembleResult", "EnsembleStrategy"]
