"""Measures of how well a model does."""

from pyml.metrics._regression import RegressionMetrics

__all__ = ["RegressionMetrics"]
