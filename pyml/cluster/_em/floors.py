"""What is added to each component's variances, to keep them positive in any units."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._moments import is_rounding
from pyml.cluster._em.moments import Moments

# A variance this many times smaller than the pooled one is the base of its own floor, which so
# never exceeds this times `reg_covar` of it.
NARROW = 100
VANISHED = 1e-30  # of the pooled variance: what rounding leaves of a constant near zero
CANCELLED = 1e-12  # of the square that a variance is the remainder of


class Floors(NamedTuple):
    """`share` times the `references`, which have a row for each component.

    A reference is the column's `pooled` variance, or less where the component is narrow. One that
    has once been constant in a column has shown no scale of its own, and keeps the pooled one.
    """

    share: float
    pooled: Floats
    references: Floats
    was_constant: NDArray[np.bool_]

    @classmethod
    def start(cls, share: float, kind: str, clusters: Moments) -> Self:
        shape, pooled = clusters.means.shape, _pooled_variance(clusters)
        pooled = np.full(len(pooled), pooled.mean()) if kind == "spherical" else pooled
        return cls(share, pooled, np.broadcast_to(pooled, shape), np.zeros(shape, bool))

    @property
    def values(self) -> Floats:
        return self.share * self.references

    def following(self, kind: str, moments: Moments) -> Self:
        """For components with these moments. Those that share a variance share its floor."""
        variances, sizes = moments.variances, np.abs(moments.means)
        if kind in ("tied", "spherical"):
            sizes = sizes.max(axis=int(kind == "spherical"), keepdims=True)
        is_constant = is_rounding(variances, sizes) | (variances < VANISHED * self.pooled)
        is_constant |= self.was_constant
        is_unknown = is_constant | (variances < CANCELLED * moments.steps**2)
        references = np.where(is_unknown, self.pooled, np.minimum(self.pooled, NARROW * variances))
        return type(self)(self.share, self.pooled, references, is_constant)

    def is_near(self, other: Self) -> bool:
        """If not, a component is still on its way down, however little of the weight it has."""
        return bool((np.abs(np.log(self.references / other.references)) < np.log(2)).all())


def _pooled_variance(clusters: Moments) -> Floats:
    """Each column's variance within the clusters; failing that, between them; failing that, any."""
    shares, means = clusters.shares, clusters.means
    variance = shares @ clusters.variances
    gaps = means - means[shares.argmax()]
    between = shares @ (gaps - shares @ gaps) ** 2
    variance = np.where(variance > 1e-24 * between, variance, between)
    variance[is_rounding(variance, shares @ means)] = 0
    return np.where(variance > 0, variance, variance.mean() or 1.0)
