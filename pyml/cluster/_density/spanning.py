"""The minimum spanning tree of the distinct rows under mutual reachability."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Indices, Matrix, Singles
from pyml._distances import Points
from pyml._neighbors import Index, NeighborGraph, NeighborIndex, Neighbours, build_tree_index
from pyml._neighbors.kd import KDTree
from pyml._neighbors.metrics import ANGULAR_METRICS
from pyml.cluster._density.cores import core_distances, rounding_step
from pyml.cluster._density.forest import Forest
from pyml.cluster._density.parts import Parts
from pyml.cluster._density.tree_search import EdgeSearch

LISTED = 16  # neighbours that a row keeps from the tree; a longer list settles few more edges
SPARE_NEIGHBOURS, FEWEST_NEIGHBOURS = 2, 8  # beyond its core distance, most rows find their edge
NEIGHBOURS_AT_ONCE = 2**21  # 16 MB of rows and distances


@dataclass(frozen=True)
class SpanningTree:
    """Row i of X is row places[i] of the index, in whose unit all distances are.

    A row `is_piled` if it has `min_samples` copies. `nearest` has the distances to each row's first
    few neighbours.
    """

    index: Index
    places: Indices
    counts: Indices
    is_piled: NDArray[np.bool_]
    min_samples: int
    cores: Singles
    nearest: Singles
    edges: NDArray[np.void]

    @property
    def has_directions(self) -> bool:
        return self.index.metric in ANGULAR_METRICS

    @property
    def dense_rows(self) -> Matrix | None:
        """The rows of the index in the columns of X, unless they are sparse or unknown."""
        if not isinstance(self.index, NeighborIndex) or sparse.issparse(self.index.rows):
            return None
        return self.index.rows[:, : -1 if self.has_directions else None]


def neighbours_wanted(min_samples: int) -> int:
    return max(min_samples + SPARE_NEIGHBOURS, FEWEST_NEIGHBOURS)


def span_exactly(X: Matrix, metric: str, min_samples: int, threads: int) -> SpanningTree:
    """Through a k-d tree, in memory that does not grow with `min_samples`."""
    index, places = build_tree_index(X, metric, threads)
    tree, counts = index.searcher, np.bincount(places)
    assert isinstance(tree, KDTree)
    k = min(neighbours_wanted(min_samples), len(index) - 1)
    step = _step(index, counts, min_samples)
    listed = Neighbours.empty(len(index), min(k, LISTED))
    cores, own = np.ones(len(index), np.float32), np.arange(len(index), dtype=np.int32)
    n_at_once = NEIGHBOURS_AT_ONCE // (k + 1) + 1
    for first in range(0, len(index) if k else 0, n_at_once):
        rows = slice(first, first + n_at_once)
        found = Neighbours(*tree.search(Points(index.rows[rows]), own[rows], k, threads))
        cores[rows] = core_distances(found, rows, counts, min_samples, step)
        listed.rows[rows], listed.distances[rows] = (part[:, :LISTED] for part in found)
    forest = Forest(listed, cores)
    search = EdgeSearch(forest, tree)
    while forest.n_components > 1:
        forest.offer_listed()
        search.offer_unlisted(threads)
        forest.merge()
    is_piled, nearest, edges = counts > min_samples, listed.distances, forest.edges()
    return SpanningTree(index, places, counts, is_piled, min_samples, cores, nearest, edges)


def span_graph(graph: NeighborGraph, min_samples: int, threads: int) -> SpanningTree:
    """Through the graph's edges, and the true nearest pairs between its dense parts.

    Lists of neighbours end within a dense group, so the graph may link two groups only by a detour
    through stray rows, or not at all. A component stops growing, and becomes a part, once more
    rows than fill a list could have an unlisted edge that is lighter than its best listed one.
    """
    index, counts = graph.index, np.bincount(graph.places)
    assert isinstance(index, NeighborIndex)
    step = _step(index, counts, min_samples)
    cores = core_distances(graph.distinct, slice(None), counts, min_samples, step)
    forest, nearest = Forest(graph.distinct, cores), graph.distinct.distances
    _grow(forest, graph.n_neighbors)
    parts, n_within = forest.components(), forest.n_edges
    _grow(forest, len(index))
    edges = forest.edges()
    if parts.any():
        joined = Parts(index, parts, cores, nearest[:, -1])
        edges = np.concatenate([edges, joined.missing_edges(edges[n_within:], threads)])
    return SpanningTree(
        index, graph.places, counts, counts > min_samples, min_samples, cores, nearest, edges
    )


def _grow(forest: Forest, most_doubtful: int) -> None:
    """Run rounds on the listed edges until no component takes one."""
    is_growing = True
    while is_growing:
        forest.offer_listed()
        forest.withhold_doubtful(most_doubtful)
        is_growing = forest.merge()


def _step(index: NeighborIndex, counts: Indices, min_samples: int) -> float:
    """The step of any rounding that has piled up copies, in the unit of the index."""
    has_grid = not sparse.issparse(index.rows) and index.metric not in ANGULAR_METRICS
    if not has_grid or counts.max() <= min_samples:
        return 0.0
    return rounding_step(index.rows, counts) / index.unit
