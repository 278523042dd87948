"""Chooses flat clusters among the nodes of the condensed tree."""

from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml.cluster._density.background import lone_cluster_limit
from pyml.cluster._density.modes import has_several_modes
from pyml.cluster._density.nodes import Nodes
from pyml.cluster._density.skewness import is_skewed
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
    tree: SpanningTree, nodes: Nodes, selection: Selection, threads: int
) -> tuple[Codes, Floats]:
    """Each node's label, and for each label the distance within which a member must leave."""
    labels, chosen = label_nodes(nodes, selection)
    pieces, n_rows = (labels, nodes.births[chosen]), len(tree.places)
    fits = selection.min_size <= n_rows <= selection.max_size
    if (
        selection.allows_single is False
        or not fits
        or has_several_modes(tree, nodes, labels, threads)
    ):
        return pieces
    limit = _single_limit(tree, nodes, selection, threads)
    is_member = np.isfinite(nodes.exits) & (nodes.exits <= limit)
    if not is_member.any():
        return np.full_like(labels, -1), np.empty(0)
    # Only members are judged, since a background that lies to one side would be skew too.
    rows = tree.dense_rows if len(chosen) > 1 else None
    if rows is not None and is_skewed(rows[is_member], tree.has_directions):
        return pieces
    return np.zeros_like(labels), np.array([limit])


def _single_limit(tree: SpanningTree, nodes: Nodes, selection: Selection, threads: int) -> float:
    """Rows that are linked within the user's epsilon belong together, whatever else is found."""
    if selection.allows_single and selection.epsilon:
        return selection.epsilon
    limit = lone_cluster_limit(tree, selection.allows_single is None, threads)
    # A cluster keeps at least the rows that leave it last.
    return selection.epsilon if limit is None else max(limit, nodes.exits.min(), selection.epsilon)


def label_nodes(nodes: Nodes, selection: Selection) -> tuple[Codes, Indices]:
    """The label of the chosen cluster that each node lies in, or -1; and the chosen nodes."""
    takes_root = bool(selection.allows_single) and nodes.sizes[0] >= selection.min_size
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
