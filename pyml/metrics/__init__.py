"""Measures of how well a model does."""

from pyml.metrics._classification import ClassificationMetrics
from pyml.metrics._clustering import ClusteringMetrics, silhouette_samples, silhouette_score
from pyml.metrics._regression import RegressionMetrics

__all__ = [
    "ClassificationMetrics",
    "ClusteringMetrics",
    "RegressionMetrics",
    "silhouette_samples",
    "silhouette_score",
]
