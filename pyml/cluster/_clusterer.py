"""What the clustering estimators share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from pyml._base import Estimator
from pyml._core.arrays import Codes, Data, Floats
from pyml._data import check_choice, check_integer
from pyml._source import computed
from pyml._state import Fitted, Snapshot
from pyml.cluster._state import ClusterState
from pyml.metrics import ClusteringMetrics

RANDOM_STARTS = 10  # what scikit-learn's users expect of n_init="auto"


def check_centres(name: str, centres: Data, shape: tuple[int, int]) -> Floats:
    """Starting centres given by the user."""
    array = np.array(centres, np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers in shape {shape}, not {array.shape}.")
    return array


def count_starts(n_init: Any, method: str | None, given_name: str) -> int:
    """How often to start by a method. Without one, the parameter `given_name` is the only start."""
    if isinstance(n_init, str):
        check_choice("n_init (unless a number)", n_init, ("auto",))
        return RANDOM_STARTS if method == "random" else 1
    count = check_integer("n_init", n_init)
    if method is None and count > 1:
        raise ValueError(f"{given_name} is the only start, so n_init must be 1, not {count}.")
    return count


class Partitioner(Estimator, ABC):
    """An estimator whose fit divides the training rows among some centres."""

    _state = Snapshot(ClusterState)

    cluster_centers_ = Fitted[Floats]()
    labels_ = Fitted[Codes](absent="it was saved without include_data=True; predict gives labels")
    inertia_ = Fitted[float]()
    n_iter_ = Fitted[int]()
    converged_ = Fitted[bool]()

    @abstractmethod
    def _labels(self, X: Data, state: Any) -> Codes:
        """The cluster of each row, under this state."""


class Clusterer(ClusterMixin, Partitioner):
    """An estimator that puts each row in one of `n_clusters` clusters."""

    def evaluate_quality(
        self, X: Data, *, sample_weight: Data = None, sample_size: int | None = None
    ) -> ClusteringMetrics:
        """The metrics of the clusters that the model gives these rows."""
        X, sample_weight = computed(X, sample_weight=sample_weight)
        state = self._state
        matrix = self._encode(X, state)
        return ClusteringMetrics.compute(
            matrix,
            self._labels(matrix, state),
            metric=state.metric,
            sample_weight=sample_weight,
            sample_size=sample_size,
            n_jobs=self.n_jobs,
        )
