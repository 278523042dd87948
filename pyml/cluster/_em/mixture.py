"""The parameters of a Gaussian mixture, and their form for the kernel."""

from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from pyml._core.arrays import Floats
from pyml._state import Record, Sizes, record
from pyml.cluster._em.expectation import Components

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")


@record("cluster.mixture")
class Mixture(Record):
    """`covariances` has a matrix for each component, or for "diag" and "spherical" a diagonal."""

    kind: str
    weights: Annotated[Floats, "positive[k]"]
    means: Annotated[Floats, "finite[k, d]"]
    covariances: Annotated[Floats, "finite[k, d, d]", "positive[k, d]"]

    @cached_property
    def roots(self) -> Floats:
        """Cholesky factors, or standard deviations."""
        if self.covariances.ndim == 2:
            return np.sqrt(self.covariances)
        return np.asarray(np.linalg.cholesky(self.covariances), np.float64)

    @cached_property
    def factors(self) -> Floats:
        """The inverses of the roots."""
        if self.roots.ndim == 2:
            return 1 / self.roots
        return np.array([lapack.dtrtri(root, lower=1)[0] for root in self.roots])

    @cached_property
    def offsets(self) -> Floats:
        """log w_k - log det(sqrt(2 pi) L_k), where L_k is the root."""
        diagonals = self.roots if self.roots.ndim == 2 else self.roots.diagonal(axis1=1, axis2=2)
        return np.asarray(np.log(self.weights) - np.log(diagonals * np.sqrt(2 * np.pi)).sum(axis=1))

    @cached_property
    def components(self) -> Components:
        # log p_k(x) = offset_k - |factor_k (x - mean_k)|^2 / 2
        return Components(self.means, self.factors, self.offsets)

    @property
    def n_parameters(self) -> int:
        k, d = self.means.shape
        spread = {
            "full": k * d * (d + 1) // 2,
            "tied": d * (d + 1) // 2,
            "diag": k * d,
            "spherical": k,
        }
        return int(k - 1 + k * d + spread[self.kind])

    def is_sound(self, sizes: Sizes) -> bool:
        """Taking the roots raises unless the covariances are positive definite."""
        n_axes = 3 if self.kind in ("full", "tied") else 2
        return self.kind in COVARIANCE_TYPES and self.roots.ndim == n_axes

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Floats, NDArray[np.int64]]:
        """Rows, and the component of each: x = m_k + L_k z for a standard normal z."""
        labels = rng.choice(len(self.weights), count, p=self.weights)
        rows = rng.standard_normal((count, self.means.shape[1]))
        for k, root in enumerate(self.roots):
            own = labels == k
            rows[own] = self.means[k] + (rows[own] * root if root.ndim == 1 else rows[own] @ root.T)
        return rows, labels
