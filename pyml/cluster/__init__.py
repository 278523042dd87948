"""Clustering: k-means, Gaussian mixtures and HDBSCAN."""

from pyml.cluster._choose_k import (
    BicResult,
    ElbowResult,
    SilhouetteResult,
    bic_search,
    elbow_method,
    silhouette_search,
)
from pyml.cluster._density.hierarchy import ClusterHierarchy, HDBSCANResult
from pyml.cluster._hdbscan import HDBSCANClustering
from pyml.cluster._kmeans import KMeansPlusPlus
from pyml.cluster._mixture import GaussianMixtureModel, GMMClustering

__all__ = [
    "BicResult",
    "ClusterHierarchy",
    "ElbowResult",
    "GMMClustering",
    "GaussianMixtureModel",
    "HDBSCANClustering",
    "HDBSCANResult",
    "KMeansPlusPlus",
    "SilhouetteResult",
    "bic_search",
    "elbow_method",
    "silhouette_search",
]
