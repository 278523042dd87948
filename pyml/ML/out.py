"""Factories for outlier detection."""

from typing import Any

from pyml.outliers import LocalOutlierFactor


def local_outlier_factor(n_neighbors: int = 20, **parameters: Any) -> LocalOutlierFactor:
    """Compares each row's density with that of its neighbours."""
    return LocalOutlierFactor(n_neighbors, **parameters)
