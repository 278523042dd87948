"""Factories for clustering."""

from typing import Any

from pyml.cluster import GMMClustering, HDBSCANClustering, KMeansPlusPlus


def k_means(k: int, **parameters: Any) -> KMeansPlusPlus:
    """k-means with k clusters."""
    return KMeansPlusPlus(k, **parameters)


def gaussian_mixture(k: int, **parameters: Any) -> GMMClustering:
    """A Gaussian mixture with k clusters."""
    return GMMClustering(k, **parameters)


def hdbscan(min_cluster_size: int = 5, **parameters: Any) -> HDBSCANClustering:
    """Density clusters of at least this many rows, with noise between them."""
    return HDBSCANClustering(min_cluster_size, **parameters)
