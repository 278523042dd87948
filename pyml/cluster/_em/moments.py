"""The weight, mean and spread of each component, from one pass over the rows."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np

from pyml._core.arrays import Floats
from pyml._source import add
from pyml.cluster._em.expectation import Components
from pyml.cluster._em.mixture import Mixture
from pyml.cluster._points import TrainingSet, WeightedPoints

# The summed log density, and each component's weight, sum and sum of products around its mean.
Sums: TypeAlias = tuple[float, Floats, Floats, Floats]


class Moments(NamedTuple):
    """`scatter` has a covariance matrix for each component, or its diagonal.

    The `steps` are how far the means lie from the points that the sums were taken around.
    """

    shares: Floats
    means: Floats
    scatter: Floats
    steps: Floats

    @classmethod
    def nearest(cls, training: TrainingSet, centres: Floats, is_diagonal: bool) -> Self:
        """With each point given wholly to its nearest centre."""
        _, *sums = training.points.map(_hard_sums, centres, is_diagonal).reduce(add)
        return cls._around(centres, *sums)

    @classmethod
    def expected(cls, training: TrainingSet, mixture: Mixture) -> tuple[Self, float]:
        """With each point shared out by its posteriors; and the mixture's mean log density."""
        total, *sums = training.points.map(_soft_sums, mixture).reduce(add)
        return cls._around(mixture.means, *sums), total / training.summary.total_weight

    @classmethod
    def _around(cls, anchors: Floats, masses: Floats, sums: Floats, products: Floats) -> Self:
        """A component with no rows stays where it is."""
        masses = np.maximum(masses, 1e-100 * masses.sum())
        # Means by weight times posterior: m = a + s, s = E[x - a], C = E[(x - a)(x - a)'] - s s'
        steps = sums / masses[:, None]
        if products.ndim == 2:
            scatter = np.maximum(products / masses[:, None] - steps**2, 0)
        else:
            scatter = products / masses[:, None, None] - steps[:, :, None] * steps[:, None, :]
        return cls(masses / masses.sum(), anchors + steps, scatter, steps)

    @property
    def variances(self) -> Floats:
        return self.scatter if self.scatter.ndim == 2 else self.scatter.diagonal(axis1=1, axis2=2)

    def constrained(self, kind: str) -> Self:
        """With the likeliest covariances of that kind."""
        scatter, steps = self.scatter, self.steps
        if kind == "tied":
            scatter = np.broadcast_to(np.tensordot(self.shares, scatter, 1), scatter.shape)
            steps = np.sqrt(self.shares @ steps**2)
        elif kind == "spherical":
            scatter = np.broadcast_to(scatter.mean(axis=1, keepdims=True), scatter.shape)
            steps = np.abs(steps).max(axis=1, keepdims=True)
        return self._replace(scatter=scatter, steps=steps)


def _hard_sums(part: WeightedPoints, centres: Floats, is_diagonal: bool) -> Sums:
    k, d = centres.shape
    unused = np.ones((k, d)) if is_diagonal else np.zeros((k, d, d))
    components = Components(centres, unused, np.zeros(k))
    return components.moments(part.points, part.masses, part.nearest(centres), part.threads)


def _soft_sums(part: WeightedPoints, mixture: Mixture) -> Sums:
    return mixture.components.moments(part.points, part.masses, None, part.threads)
