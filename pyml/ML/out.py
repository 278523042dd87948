"""Factories for outlier detection."""

from typing import Any

from pyml.outliers import LocalOutlierFactor, MixtureOutlierDetector


def local_outlier_factor(n_neighbors: int = 20, **parameters: Any) -> LocalOutlierFactor:
    """Compares each row's density with that of its neighbours."""
    return LocalOutlierFactor(n_neighbors, **parameters)


def gaussian_mixture(k: int = 1, **parameters: Any) -> MixtureOutlierDetector:
    """Finds the rows that a mixture of k Gaussians makes least likely."""
    return MixtureOutlierDetector(k, **parameters)
