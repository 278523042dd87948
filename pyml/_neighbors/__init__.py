"""The neighbour search behind `neighbor_graph`, the maps, density clusters and outlier factors."""

from pyml._neighbors.build import build_tree_index
from pyml._neighbors.graph import Index, NeighborGraph, neighbor_graph, search_graph
from pyml._neighbors.index import NeighborIndex
from pyml._neighbors.metrics import METRICS
from pyml._neighbors.precomputed import PrecomputedIndex, check_square_distances
from pyml._neighbors.projection import Projection
from pyml._neighbors.queries import Neighbours

__all__ = [
    "METRICS",
    "Index",
    "NeighborGraph",
    "NeighborIndex",
    "Neighbours",
    "PrecomputedIndex",
    "Projection",
    "build_tree_index",
    "check_square_distances",
    "neighbor_graph",
    "search_graph",
]
