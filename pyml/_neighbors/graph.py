"""The k-nearest-neighbour graph, as users see it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._core.threads import own_threads
from pyml._data import (
    Columns,
    check_choice,
    check_features,
    check_integer,
    check_number,
)
from pyml._errors import naming_columns
from pyml._neighbors.build import build_graph
from pyml._neighbors.copies import list_copies
from pyml._neighbors.index import NeighborIndex
from pyml._neighbors.metrics import METRICS
from pyml._neighbors.precomputed import PrecomputedIndex, read_graph
from pyml._neighbors.queries import Neighbours
from pyml._neighbors.recall import Audit, audit

DEFAULT_RECALL = 0.97
MAX_EDGES = 2**31 - 1

Index: TypeAlias = NeighborIndex | PrecomputedIndex


@dataclass(frozen=True, eq=False)
class NeighborGraph:
    """The result of `neighbor_graph`. The maps and `LocalOutlierFactor` take it in place of X.

    Attributes
    ----------
    indices, distances : ndarray of shape (n_rows, n_neighbors)
        Each row's nearest other rows, nearest first. Copies of a row are at distance 0.
    n_neighbors : int
    metric : str
    recall : float
        The share of the true neighbours that were found; 1 after an exact search. When first read,
        it is measured against an exact search of 1,000 rows.
    worst_recall : float
        The same in the worst small neighbourhood that the check came upon.
    """

    n_neighbors: int
    metric: str
    columns: Columns = field(repr=False)
    # The search runs on distinct rows. Row i of X is row places[i] of the index.
    index: Index = field(repr=False)
    places: Indices = field(repr=False)
    distinct: Neighbours = field(repr=False)
    threads: int = field(repr=False)

    @property
    def indices(self) -> Indices:
        return self._of_rows[0]

    @property
    def distances(self) -> Floats:
        return self._of_rows[1]

    @property
    def recall(self) -> float:
        return self._audit.recall

    @property
    def worst_recall(self) -> float:
        return self._audit.worst_recall

    def query(self, X: Data, *, n_jobs: int | None = None) -> tuple[Indices, Floats]:
        """The indices and distances of the `n_neighbors` rows nearest to each new row."""
        matrix = self.columns.encode(X, "NeighborGraph")
        with naming_columns(self.columns.names), own_threads(n_jobs) as threads:
            found = self.index.search(matrix, min(self.n_neighbors, len(self.index)), threads)
        if self.metric == "precomputed":
            require_neighbours(found, self.n_neighbors)
        return self._with_copies(found, np.arange(matrix.shape[0]), False)

    def to_sparse(self) -> Matrix:
        """The distances as a square CSR array, with those of 0 stored too."""
        n_rows = len(self.places)
        entries = self.distances.flatten(), self.indices.flatten()
        return sparse.csr_array(
            (*entries, np.arange(n_rows + 1) * self.n_neighbors), (n_rows, n_rows)
        )

    def require_metric(self, metric: str) -> None:
        """Raise if a model that is given this graph was set to another metric than its own."""
        if check_choice("metric", metric, METRICS) not in (self.metric, "euclidean"):  # the default
            raise ValueError(f"metric is {metric!r}, but that of the graph is {self.metric!r}.")

    def require_neighbours(self, k: int) -> None:
        """Raise unless each row has k neighbours."""
        if self.metric == "precomputed":
            require_neighbours(self.distinct, k)
        elif self.n_neighbors < k:
            raise ValueError(f"n_neighbors is {k}, but the graph has only {self.n_neighbors}.")

    @cached_property
    def _audit(self) -> Audit:
        if isinstance(self.index, PrecomputedIndex) or not self.index.is_approximate:
            return Audit(1.0, 1.0)
        with own_threads(self.threads) as threads:
            return audit(replace(self.index), self.distinct, threads)  # a copy takes the caches

    @cached_property
    def _of_rows(self) -> tuple[Indices, Floats]:
        return self._with_copies(self.distinct, self.places, True)

    def _with_copies(
        self, found: Neighbours, sources: Indices, are_members: bool
    ) -> tuple[Indices, Floats]:
        distances = self.index.in_data_units(found.distances)
        return list_copies(
            found.rows, distances, self.places, sources, are_members, self.n_neighbors
        )


def neighbor_graph(
    X: Data,
    n_neighbors: int = 15,
    *,
    metric: str = "euclidean",
    recall: float = DEFAULT_RECALL,
    n_jobs: int | None = None,
) -> NeighborGraph:
    """Find each row's nearest other rows.

    The search is exact up to 3,000 distinct rows or 8 columns, and for wide sparse rows. Beyond
    that it visits only as many k-means cells as a sample shows to be needed for `recall`.
    Distances have the precision of float32. The graph keeps a copy of the rows, for queries.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_rows, n_features)
    n_neighbors : int, default 15
    metric : {"euclidean", "manhattan", "cosine", "correlation", "precomputed"}, default "euclidean"
        A row of zeros under "cosine", or a constant one under "correlation", is at 0 from its
        like and at 1 from all others. With "precomputed", X is a square matrix of distances. A
        sparse one holds those to each row's nearest, with or without the row itself.
    recall : float, default 0.97
        1 makes the search exact.
    n_jobs : int, optional

    Examples
    --------
    >>> neighbor_graph([[0], [1], [5]], 1).indices.ravel()
    array([1, 0, 1])
    """
    matrix, names = check_features(X)
    name = f"n_neighbors, for {matrix.shape[0]} rows,"
    n_neighbors = check_integer(name, n_neighbors, 1, matrix.shape[0] - 1)
    recall = check_number("recall", recall, 0, 1, above=True)
    with naming_columns(names), own_threads(n_jobs) as threads:
        columns = Columns(matrix.shape[1], names)
        graph = search_graph(matrix, columns, n_neighbors, metric, recall, threads)
    graph.require_neighbours(n_neighbors)
    return graph


def require_neighbours(neighbours: Neighbours, k: int) -> None:
    """Raise unless precomputed distances gave each row k neighbours."""
    counts = np.isfinite(neighbours.distances).sum(axis=1)
    if counts.min() < k:
        raise ValueError(
            f"n_neighbors is {k}, but row {counts.argmin()} of X has precomputed distances to only "
            f"{counts.min()} other rows. Lower n_neighbors, or store more neighbours."
        )


def search_graph(
    matrix: Matrix, columns: Columns, k: int, metric: str, recall: float, threads: int
) -> NeighborGraph:
    """The graph of a checked matrix. Precomputed distances may give fewer than k neighbours."""
    metric, n_rows = check_choice("metric", metric, METRICS), matrix.shape[0]
    if n_rows * min(k, n_rows) > MAX_EDGES:
        raise ValueError(f"{k:,} neighbours for each of {n_rows:,} rows would take over 16 GB.")
    if metric == "precomputed":
        reader, found = read_graph(matrix, k, threads)
        places = np.arange(n_rows, dtype=np.intp)
        return NeighborGraph(found.rows.shape[1], metric, columns, reader, places, found, threads)
    index, places, distinct = build_graph(matrix, metric, k, recall, threads)
    return NeighborGraph(k, metric, columns, index, places, distinct, threads)
