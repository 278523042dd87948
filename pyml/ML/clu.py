"""Factories for clustering."""

from typing import Any

from pyml.cluster import GMMClustering, KMeansPlusPlus


def k_means(k: int, **parameters: Any) -> KMeansPlusPlus:
    """k-means with k clusters."""
    return KMeansPlusPlus(k, **parameters)


def gaussian_mixture(k: int, **parameters: Any) -> GMMClustering:
    """A Gaussian mixture with k clusters."""
    return GMMClustering(k, **parameters)
