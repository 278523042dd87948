"""The hierarchy of density clusters, as icicles."""

from typing import Any

import numpy as np

from pyml._core.arrays import Floats
from pyml._data import check_integer
from pyml.cluster import ClusterHierarchy
from pyml.plot._axes import Axes, fitted_attribute, prepare

OUTLINE_POINTS = 50
SHOWN_SHARE = 0.99  # of the rows; the farthest would squeeze the rest of the picture


def cluster_hierarchy(model: Any, *, max_nodes: int = 100, ax: Axes | None = None) -> Axes:
    """The largest `max_nodes` nodes of a fitted `HDBSCANClustering`'s `hierarchy_`.

    Each hangs from its parent, and is as wide as the rows that it still holds at each distance.
    Chosen clusters have a colour and their label. Without the training rows, sides are straight.
    """
    hierarchy: ClusterHierarchy = fitted_attribute(model, "hierarchy_")
    n_nodes = min(check_integer("max_nodes", max_nodes), len(hierarchy.parents))
    if not np.isfinite(hierarchy.peaks[0]):
        raise ValueError("No rows of this model ever form a cluster, so there is nothing to draw.")
    parents, sizes, top = hierarchy.parents, hierarchy.sizes, _top(hierarchy)
    # Children stand side by side, in the middle of their parent.
    held = np.bincount(parents[1:], sizes[1:], len(parents))
    centres, filled = np.zeros(n_nodes), -held / 2
    ax = prepare(ax, "rows", "distance")
    for node in range(n_nodes):
        if node:
            centres[node] = centres[parents[node]] + filled[parents[node]] + sizes[node] / 2
            filled[parents[node]] += sizes[node]
        distances, widths = _outline(hierarchy, node, held[node], top)
        label, middle = hierarchy.labels[node], centres[node] + sizes[0] / 2
        colour = f"C{label % 10}" if label >= 0 else "0.85"
        sides = middle - widths / 2, middle + widths / 2
        ax.fill_betweenx(distances, *sides, facecolor=colour, edgecolor="0.3", linewidth=0.4)
        if node in hierarchy.chosen:
            place = {"xytext": (0, -2), "textcoords": "offset points", "ha": "center", "va": "top"}
            ax.annotate(str(label), (middle, distances[0]), fontsize="small", **place)
    ax.set_yscale("log")
    return ax


def _top(hierarchy: ClusterHierarchy) -> float:
    """Where the picture starts: a little above the first split, and above most rows."""
    known = [hierarchy.births, hierarchy.deaths]
    if hierarchy.row_distances is not None:
        known.append(np.quantile(hierarchy.row_distances, [SHOWN_SHARE], method="lower"))
    distances = np.concatenate(known)
    return 1.2 * float(distances[np.isfinite(distances)].max())


def _outline(
    hierarchy: ClusterHierarchy, node: int, n_passed_on: float, top: float
) -> tuple[Floats, Floats]:
    """Falling distances, and the rows that the node holds at each."""
    ends = np.minimum([hierarchy.births[node], hierarchy.deaths[node]], top)
    if hierarchy.row_distances is None:
        return ends, np.array([hierarchy.sizes[node], n_passed_on])
    distances: Any = np.geomspace(ends[0], ends[1], OUTLINE_POINTS)
    exits = np.sort(hierarchy.row_distances[hierarchy.row_nodes == node])
    return distances, n_passed_on + np.searchsorted(exits, distances, "right")
