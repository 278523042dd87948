"""Measures of how well a model does."""

from pyml.metrics._agreement import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    mutual_info_score,
    normalized_mutual_info_score,
)
from pyml.metrics._classification import ClassificationMetrics
from pyml.metrics._clustering import ClusteringMetrics, silhouette_samples, silhouette_score
from pyml.metrics._regression import RegressionMetrics, r2_score

__all__ = [
    "ClassificationMetrics",
    "ClusteringMetrics",
    "RegressionMetrics",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "r2_score",
    "silhouette_samples",
    "silhouette_score",
]
