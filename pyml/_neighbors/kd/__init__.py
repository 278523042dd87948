"""A k-d tree: exact search in few dimensions (Friedman, Bentley and Finkel, 1977)."""

from pyml._neighbors.kd.order import tree_order
from pyml._neighbors.kd.tree import KDTree

__all__ = ["KDTree", "tree_order"]
