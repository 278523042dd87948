"""Classifiers made of other classifiers."""

from pyml.ensemble._classifier import EnsembleClassifier, EnsembleResult, EnsembleStrategy

__all__ = ["EnsembleClassifier", "EnsembleResult", "EnsembleStrategy"]
