"""All that least squares needs to know of some rows, in a size that does not grow with them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._moments import Covariance, count_rows, covariance
from pyml._moments.pooling import Pool
from pyml._moments.triangle import Triangle, triangularize, triangularize_rows
from pyml._state import Record, Sizes, record

SLICE_VALUES = 2**15  # residuals that stay in the L2 cache


def noise_level(X: Matrix) -> float:
    """The share of a column's spread below which a residual is only the rounding of the data."""
    return 5e-7 if X.dtype == np.float32 else 1e-12


@record("moments.sufficient_statistics")
class SufficientStatistics(Record):
    """The weight, mean, covariance and its triangular factor for the columns of [X, Y].

    The sums of weights keep the user's scale, so that batches merge in their true proportions.
    """

    total_weight: float
    # The mean is origin + offset, kept apart so that merging loses no digits.
    origin: Annotated[Floats, "finite[d+k]"]
    offset: Annotated[Floats, "finite[d+k]"]
    gram: Annotated[Floats, "finite[d+k, d+k]"]
    triangle: Triangle
    n_rows: int  # of positive weight
    squared_weight: float  # the sum of the squares of the weights

    @classmethod
    def of(cls, X: Matrix, Y: Floats, weights: Floats | None, threads: int) -> Self:
        """The statistics of a block of rows, usually in one pass."""
        moments = covariance(X, Y, weights, threads)
        measure = partial(_measure, moments, weights)
        triangle = triangularize(moments.matrix, X.shape[1], measure, noise_level(X), threads)
        origin = np.concatenate([moments.design.shift, moments.extra.shift])
        counts = count_rows(X.shape[0], weights)
        return cls(moments.total_weight, origin, moments.offset, moments.matrix, triangle, *counts)

    @classmethod
    def from_format_1(cls, old: dict[str, Any]) -> Self:
        """Weights were counts of rows then."""
        total, parts = old["total_weight"], old["triangle"]
        triangle = Triangle(
            *(parts[name] for name in ("unexplained", "rows", "order", "scale", "noise"))
        )
        arrays = old["origin"], old["offset"], old["gram"]
        return cls(total, *arrays, triangle, max(round(total), 1), total)

    def is_sound(self, sizes: Sizes) -> bool:
        return self.n_rows > 0 and all(
            0 < w < np.inf for w in (self.total_weight, self.squared_weight)
        )

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size: (sum w)^2 / sum w^2."""
        return self.total_weight**2 / self.squared_weight

    @property
    def n_features(self) -> int:
        return self.triangle.n_features

    @classmethod
    def merged(cls, parts: Sequence[Self], threads: int) -> Self:
        """The statistics of all the parts' rows, for the price of one factorisation."""
        pool, p = Pool.of(parts), parts[0].n_features
        gram = pool.covariance([part.gram for part in parts])
        rows = pool.root([part.triangle.root() for part in parts])
        left_out = pool.shares[:, 0] @ np.array([part.triangle.unexplained for part in parts])
        noise = max(part.triangle.noise for part in parts)
        gram[p:, p:] = rows[:, p:].T @ rows[:, p:]
        triangle = triangularize_rows(rows, gram, p, 0.0, noise, threads)
        gram[p:, p:] += np.diag(left_out)
        triangle = replace(triangle, unexplained=triangle.unexplained + left_out)
        counts = sum(part.n_rows for part in parts), sum(part.squared_weight for part in parts)
        return cls(pool.total_weight, pool.origin, pool.offset, gram, triangle, *counts)

    def widened(self, places: Indices, n_features: int) -> Self:
        """With its features at these rising places among more, the rest of which are zero."""
        p, old = self.n_features, self.triangle
        size = len(self.origin) + n_features - p
        places = np.append(places, np.arange(n_features, size))
        added, at = np.setdiff1d(np.arange(size), places), np.full(n_features - p, p)
        triangle = replace(
            old,
            rows=np.insert(old.rows, at, 0, axis=1),
            order=np.insert(places[old.order], at, added),
            scale=np.insert(old.scale, at, 1),
        )
        origin, offset, gram = np.zeros(size), np.zeros(size), np.zeros((size, size))
        origin[places], offset[places] = self.origin, self.offset
        gram[np.ix_(places, places)] = self.gram
        return replace(self, origin=origin, offset=offset, gram=gram, triangle=triangle)

    def with_ones(self) -> Self:
        """The statistics with a column of ones after the features."""
        wider = self.widened(np.arange(self.n_features), self.n_features + 1)
        wider.origin[self.n_features] = 1
        return wider

    def second_moments(self, centred: bool) -> Floats:
        """M'M / total weight, for M = [X, Y] less its mean if `centred`."""
        return self.gram if centred else self.gram + np.outer(self.mean, self.mean)

    def factor(self, centred: bool, ridge: float, threads: int) -> Triangle:
        """The triangle whose `solve` gives the coefficients."""
        if centred and not ridge:
            return self.triangle
        rows = self.triangle.root() if centred else np.vstack([self.triangle.root(), self.mean])
        gram, p = self.second_moments(centred).copy(), self.n_features
        gram[p:, p:] = rows[:, p:].T @ rows[:, p:]
        # What counted as noise has been removed from the rows already.
        return triangularize_rows(rows, gram, p, ridge, noise_level(rows), threads)

    def squared_errors(self, coef: Floats, intercept: Floats | None) -> Floats:
        """The mean squared error of each target. No `intercept` stands for the best one."""
        triangle, p = self.triangle, self.n_features
        scaled = coef[:, triangle.order[:p]] * triangle.scale[:p]
        errors = triangle.rows[:, :p] @ scaled.T - triangle.rows[:, p:] * triangle.scale[p:]
        squares: Floats = (errors * errors).sum(axis=0) + triangle.unexplained
        if intercept is None:
            return squares
        mean = self.mean
        return squares + (coef @ mean[:p] + intercept - mean[p:]) ** 2


def _measure(
    moments: Covariance, weights: Floats | None, combinations: Floats
) -> tuple[Floats, Floats]:
    """The `Measure` of the centred, weighted data, taken a slice of rows at a time."""
    p, n_rows = moments.design.n_columns, moments.design.n_rows
    cross, products = np.zeros(combinations.shape), np.zeros((len(combinations),) * 2)
    bias = -combinations @ moments.offset
    step = max(SLICE_VALUES // len(combinations), 512)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        X, Y = moments.design.take_rows(rows), moments.extra.matrix[rows] - moments.extra.shift
        residuals = X.product(combinations[:, :p], bias)
        residuals += np.dot(Y, combinations[:, p:].T)
        weighted = residuals if weights is None else residuals * weights[rows, None]
        cross[:, :p] += X.transposed_product(weighted)
        cross[:, p:] += weighted.T @ Y
        cross -= weighted.sum(axis=0)[:, None] * moments.offset
        products += weighted.T @ residuals
    return cross / moments.total_weight, products / moments.total_weight
