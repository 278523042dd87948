"""Chooses flat clusters among the nodes of the condensed tree."""

from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml.cluster._density.background import lone_cluster_limit
from pyml.cluster._density.modes import has_several_modes
from pyml.cluster._density.nodes import Nodes
from pyml.cluster._density.spanning import SpanningTree
from pyml.cluster._density.sweeps import outweighs_descendants, topmost_marked


class Selection(NamedTuple):
    """The user's settings. `allows_single` is None for "auto"."""

    method: str
    epsilon: float
    min_size: int
    max_size: int
    allows_single: bool | None


def choose_clusters(
    X: Matrix, tree: SpanningTree, nodes: Nodes, selection: Selection, threads: int
) -> tuple[Codes, Floats]:
    """Each node's label, and for each label the distance within which a member must leave."""
    n_rows, nothing = X.shape[0], (np.full(len(nodes.parents), -1, np.int32), np.empty(0))
    if n_rows < selection.min_size:
        return nothing
    labels, chosen = label_nodes(nodes, selection)
    may_be_one = selection.allows_single is not False and n_rows <= selection.max_size
    if not may_be_one or has_several_modes(tree, nodes, labels, X.shape[1], threads):
        return labels, nodes.births[chosen]
    limit = lone_cluster_limit(X, tree, selection.allows_single is None, threads)
    limit = max(limit and max(limit, nodes.exits.min()), selection.epsilon)
    if selection.allows_single and selection.epsilon:
        limit = selection.epsilon
    if not np.any(nodes.exits[np.isfinite(nodes.exits)] <= limit):
        return nothing
    return np.zeros(len(nodes.parents), np.int32), np.array([limit])


def label_nodes(nodes: Nodes, selection: Selection) -> tuple[Codes, Indices]:
    """The label of the chosen cluster that each node lies in, or -1; and the chosen nodes."""
    takes_root = bool(selection.allows_single)
    parents, numbers = nodes.parents, np.arange(len(nodes.parents))
    is_eligible = (nodes.sizes <= selection.max_size) & ((numbers > 0) | takes_root)
    if selection.method == "leaf":
        is_chosen = is_eligible & ~np.isin(numbers, parents)
    else:
        is_chosen = outweighs_descendants(parents, nodes.stabilities, is_eligible)
    # A cluster born below epsilon gives way to the nearest ancestor that was not (Malzer and Baum,
    # 2020), short of a root that may not be taken.
    is_late = (nodes.births < selection.epsilon) & ((parents > 0) | takes_root)
    first_late = topmost_marked(parents, is_late)[is_chosen]
    is_chosen[parents[first_late[first_late >= 0]]] = True
    tops = topmost_marked(parents, is_chosen)
    chosen = np.flatnonzero(tops == numbers)
    return np.where(tops < 0, -1, np.searchsorted(chosen, tops)).astype(np.int32), chosen
