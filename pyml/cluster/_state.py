"""What fitted k-means and mixtures hold."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats
from pyml._data import Columns
from pyml._state import State, record, row_data
from pyml.cluster._em import Mixture
from pyml.cluster._lloyd.stream import Past


@record("cluster.partition")
class ClusterState(State):
    """How the training rows were divided."""

    _: KW_ONLY
    inertia: float
    n_iter: int
    converged: bool
    labels: Annotated[Codes, "code[*]"] | None = row_data()

    @property
    def metric(self) -> str:
        return "euclidean"

    @staticmethod
    def _shared_from_format_1(old: dict[str, Any]) -> dict[str, Any]:
        return {name: old[f"{name}_"] for name in ("inertia", "n_iter", "converged", "labels")}


@record("cluster.k_means")
class KMeansState(ClusterState):
    """`masses` has the weight that each centre stands for, on the user's scale.

    Without the `past` of a stream, `partial_fit` goes on from the centres and their masses.
    """

    cluster_centers: Annotated[Floats, "finite[k, d]"]
    masses: Annotated[Floats, "finite[k]"]
    is_cosine: bool
    past: Past | None = row_data()

    @property
    def metric(self) -> str:
        return "cosine" if self.is_cosine else "euclidean"

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        own = old["cluster_centers_"], old["_masses_"], old["_is_cosine_"]
        return cls(columns, *own, **cls._shared_from_format_1(old))

    @classmethod
    def parameters_from_format_1(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        """A given start was tried once, whatever `n_init` said."""
        return parameters if isinstance(parameters["init"], str) else parameters | {"n_init": 1}


@record("cluster.gaussian_mixture")
class MixtureState(ClusterState):
    """`thresholds` are quantiles of the training rows' log densities.

    They are taken at the `shares`. Format 1 had none, and spaced them evenly.
    """

    mixture: Mixture
    collapsed: Annotated[NDArray[np.bool_], "bool[k]"]
    thresholds: Annotated[Floats, "float[q]"]
    shares: Annotated[Floats, "finite[q]"] | None

    def threshold(self, share: float) -> float:
        """The log density that this share of the training rows lay under."""
        if self.shares is not None:
            return float(np.interp(share, self.shares, self.thresholds))
        return float(self.thresholds.take(int(share * len(self.thresholds)), mode="clip"))

    @property
    def weights(self) -> Floats:
        return self.mixture.weights

    @property
    def means(self) -> Floats:
        return self.mixture.means

    cluster_centers = means

    @property
    def covariances(self) -> Floats:
        """Without the repeats that the mixture holds for its kernel."""
        stored = self.mixture.covariances
        forms: dict[str, Floats] = {"tied": stored[0], "spherical": stored[:, 0]}
        return forms.get(self.mixture.kind, stored)

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        parts = (old["_mixture_"][name] for name in ("kind", "weights", "means", "covariances"))
        own = Mixture(*parts), old["collapsed_"], old["_density_quantiles_"], None
        return cls(columns, *own, **cls._shared_from_format_1(old))

    @classmethod
    def parameters_from_format_1(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        """A given start was tried once, whatever `n_init` said."""
        return parameters if parameters["means_init"] is None else parameters | {"n_init": 1}
