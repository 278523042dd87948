"""The neighbour search behind `neighbor_graph`, t-SNE and UMAP."""

from pyml._neighbors.graph import NeighborGraph, neighbor_graph
from pyml._neighbors.index import METRICS, NeighborIndex, Neighbours
from pyml._neighbors.projection import Projection

__all__ = [
    "METRICS",
    "NeighborGraph",
    "NeighborIndex",
    "Neighbours",
    "Projection",
    "neighbor_graph",
]
