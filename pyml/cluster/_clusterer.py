"""What the clustering estimators share."""

from abc import ABC, abstractmethod

import numpy as np
from sklearn.base import ClusterMixin

from pyml._base import Estimator
from pyml._core.arrays import Codes, Data, Floats
from pyml.metrics import ClusteringMetrics


def check_centres(name: str, centres: Data, shape: tuple[int, int]) -> Floats:
    """Starting centres given by the user."""
    array = np.array(centres, np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers in shape {shape}, not {array.shape}.")
    return array


def require_one_start(name: str, n_init: int) -> None:
    """Refuse to repeat a start that the user has given."""
    if n_init > 1:
        raise ValueError(f"{name} is the only start, so n_init must be 1, not {n_init}.")


class Clusterer(ClusterMixin, Estimator, ABC):
    """An estimator that puts each row in one of `n_clusters` clusters."""

    cluster_centers_: Floats
    labels_: Codes
    inertia_: float
    n_iter_: int
    converged_: bool

    @abstractmethod
    def predict(self, X: Data) -> Codes:
        """The cluster of each row."""

    def evaluate_quality(
        self, X: Data, *, sample_weight: Data = None, sample_size: int | None = None
    ) -> ClusteringMetrics:
        """The metrics of the clusters that the model gives these rows."""
        options = {
            "sample_weight": sample_weight,
            "sample_size": sample_size,
            "n_jobs": self.n_jobs,
        }
        return ClusteringMetrics.compute(
            X, self.predict(X), metric=getattr(self, "metric", "euclidean"), **options
        )
