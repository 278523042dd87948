"""Pools the means and variances of several sets of rows (Chan, Golub and LeVeque, 1979).

With share s_i of the weight, mean m_i and covariance C_i in set i:

    m = sum s_i m_i,    C = sum s_i C_i + sum s_i (m_i - m)(m_i - m)'
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from pyml._core.arrays import Floats


class Located(Protocol):
    """A set whose mean is origin + offset, kept apart so that pooling loses no digits.

    Its weight is one number, or one for each column where cells can be missing.
    """

    @property
    def total_weight(self) -> Any: ...
    @property
    def origin(self) -> Floats: ...
    @property
    def offset(self) -> Floats: ...


class Pool(NamedTuple):
    """The weight and mean of all sets. Row i of `between` is sqrt(s_i) (m_i - m)."""

    total_weight: Any
    origin: Floats
    offset: Floats
    shares: Floats
    between: Floats

    @classmethod
    def of(cls, parts: Sequence[Located]) -> Self:
        weights = np.array([part.total_weight for part in parts], np.float64)
        origins = np.array([part.origin for part in parts])
        offsets = np.array([part.offset for part in parts])
        total = weights.sum(axis=0)
        shares = (weights / np.where(total > 0, total, 1)).reshape(len(parts), -1)
        # The heaviest set lends its origin, since a light one may lie far from the mean.
        heaviest = shares.argmax(axis=0), np.arange(origins.shape[1])
        origin, offset = origins[heaviest], offsets[heaviest]
        gaps = np.where(shares > 0, (origins - origin) + (offsets - offset), 0)
        shift = (shares * gaps).sum(axis=0)
        total = total if total.ndim else float(total)
        return cls(total, origin, offset + shift, shares, np.sqrt(shares) * (gaps - shift))

    def variance(self, variances: Sequence[Floats]) -> Floats:
        """Of each column."""
        pooled: Floats = (self.shares * variances + self.between**2).sum(axis=0)
        return pooled

    def covariance(self, matrices: Sequence[Floats]) -> Floats:
        pooled = self.between.T @ self.between
        for share, matrix in zip(self.shares, matrices, strict=True):
            pooled += share * matrix
        return pooled

    def root(self, roots: Sequence[Floats]) -> Floats:
        """R with R'R = C, from R_i with R_i'R_i = C_i."""
        scaled = [np.sqrt(share) * root for share, root in zip(self.shares, roots, strict=True)]
        return np.vstack([self.between, *scaled])
