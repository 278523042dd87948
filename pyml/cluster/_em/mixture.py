"""The parameters of a Gaussian mixture, and their form for the kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from pyml._core.arrays import Floats
from pyml.cluster._em.expectation import Components

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")


@dataclass(frozen=True)
class Mixture:
    """`covariances` has a matrix for each component, or for "diag" and "spherical" a diagonal."""

    kind: str
    weights: Floats
    means: Floats
    covariances: Floats

    @cached_property
    def roots(self) -> Floats:
        """Cholesky factors, or standard deviations."""
        if self.covariances.ndim == 2:
            return np.sqrt(self.covariances)
        return np.asarray(np.linalg.cholesky(self.covariances), np.float64)

    @cached_property
    def components(self) -> Components:
        # log p_k(x) = log w_k - log det(sqrt(2 pi) L_k) - |L_k^-1 (x - m_k)|^2 / 2
        roots = self.roots
        if roots.ndim == 2:
            factors, diagonals = 1 / roots, roots
        else:
            factors = np.array([lapack.dtrtri(root, lower=1)[0] for root in roots])
            diagonals = roots.diagonal(axis1=1, axis2=2)
        offsets = np.log(self.weights) - np.log(diagonals * np.sqrt(2 * np.pi)).sum(axis=1)
        return Components(self.means, factors, offsets)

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

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture, (self.kind, self.weights, self.means, self.covariances)
