"""The neighbour search behind `neighbor_graph`, t-SNE and UMAP."""

from pyml._neighbors.graph import NeighborGraph, neighbor_graph
from pyml._neighbors.index import METRICS, NeighborIndex, Neighbours

__all__ = ["METRICS", "NeighborGraph", "NeighborIndex", "Neighbours", "neighbor_graph"]
