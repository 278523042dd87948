"""The minimum spanning tree under mutual reachability, from precomputed distances."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix, Singles
from pyml._distances import Points
from pyml._neighbors import NeighborGraph
from pyml._neighbors.stored import least_stored
from pyml.cluster._density.forest import EDGE, edges_of
from pyml.cluster._density.spanning import SpanningTree


def span_distances(X: Matrix, graph: NeighborGraph, min_samples: int, threads: int) -> SpanningTree:
    """Through all the distances that X holds. `graph` has each row's least."""
    n_rows, unit, nearest = X.shape[0], graph.index.unit, graph.distinct.distances
    cores = nearest[:, min_samples - 1].copy() if n_rows > 1 else np.ones(1, np.float32)
    if (is_piled := cores == 0).any():
        cores[is_piled] = (
            _without_copies(X, np.flatnonzero(is_piled), min_samples, unit, threads) / 2
        )
    if sparse.issparse(X):
        stored = X.tocoo()
        ends = stored.row.astype(np.int32), stored.col.astype(np.int32)
        edges = _edges(*ends, stored.data, unit, cores)
    else:
        edges = _prim(X, unit, cores)
    counts = np.ones(n_rows, np.intp)
    return SpanningTree(
        graph.index, graph.places, counts, is_piled, min_samples, cores, nearest, edges
    )


def _without_copies(X: Matrix, rows: Indices, k: int, unit: float, threads: int) -> Singles:
    """Each row's k-th positive distance, or its last. A row with none gets the others' least."""
    some = X[rows].astype(np.float64)
    values = some.data if sparse.issparse(X) else some
    values[values < unit * float(np.finfo(np.float32).tiny)] = np.inf
    found = least_stored(Points(some), np.full(len(rows), -1, np.int32), k, unit, threads)[1]
    last: Singles = found.max(axis=1, where=np.isfinite(found), initial=0)
    return np.where(last > 0, last, last.min(where=last > 0, initial=1))


def _prim(X: Matrix, unit: float, cores: Singles) -> NDArray[np.void]:
    """`frontier` holds the lightest edge from the tree to each row outside it."""
    edges, frontier = np.empty(len(X) - 1, EDGE), np.empty(len(X) - 1, EDGE)
    frontier["key"], frontier["other"], row = np.iinfo(np.uint64).max, np.arange(1, len(X)), 0
    for i in range(len(edges)):
        others = frontier["other"]
        offered = _edges(np.full_like(others, row), others, X[row].take(others), unit, cores)
        lighter = np.flatnonzero(offered["key"] < frontier["key"])
        frontier[lighter] = offered[lighter]
        taken = frontier["key"].argmin()
        edges[i] = frontier[taken]
        frontier[taken], frontier, row = frontier[-1], frontier[:-1], edges[i]["other"]
    return edges


def _edges(
    rows: Codes, others: Codes, distances: Floats, unit: float, cores: Singles
) -> NDArray[np.void]:
    """A distance beyond float32 counts as no edge. Rounding can leave one just below 0."""
    with np.errstate(over="ignore"):
        scaled = np.abs(np.divide(distances, unit, dtype=np.float64), dtype=np.float32)
    return edges_of(rows, others, scaled, cores)
