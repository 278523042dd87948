"""What goes into a search, and what comes out."""

from typing import NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Indices, Singles
from pyml._distances import Points


class Neighbours(NamedTuple):
    """Distinct rows, nearest first. The `distances` are in a unit that suits float32."""

    rows: Codes
    distances: Singles

    def put(self, chosen: Indices, better: "Neighbours") -> None:
        """Overwrite the neighbours of some queries."""
        self.rows[chosen], self.distances[chosen] = better

    def first(self, k: int) -> "Neighbours":
        """The k nearest of each query."""
        rows, distances = self.rows[:, :k], self.distances[:, :k]
        return Neighbours(np.ascontiguousarray(rows), np.ascontiguousarray(distances))

    def merged(self, others: "Neighbours", k: int) -> "Neighbours":
        """The k nearest of both, where no row is in both."""
        rows, distances = (np.hstack(pair) for pair in zip(self, others, strict=True))
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
        return Neighbours(*(np.take_along_axis(part, nearest, 1) for part in (rows, distances)))

    @classmethod
    def empty(cls, n_queries: int, k: int) -> Self:
        return cls(np.empty((n_queries, k), np.int32), np.empty((n_queries, k), np.float32))


class Queries(NamedTuple):
    """Rows to search for, each with the cell to start in, and a row to skip or -1."""

    whole: Points
    projected: Points
    homes: Codes
    excluded: Codes

    def take(self, chosen: Indices) -> "Queries":
        whole, projected = self.whole.take(chosen), self.projected.take(chosen)
        return Queries(whole, projected, self.homes[chosen], self.excluded[chosen])
