"""Clustering: k-means and Gaussian mixtures."""

from pyml.cluster._choose_k import BicResult, ElbowResult, bic_search, elbow_method
from pyml.cluster._kmeans import KMeansPlusPlus
from pyml.cluster._mixture import GaussianMixtureModel, GMMClustering

__all__ = [
    "BicResult",
    "ElbowResult",
    "GMMClustering",
    "GaussianMixtureModel",
    "KMeansPlusPlus",
    "bic_search",
    "elbow_method",
]
