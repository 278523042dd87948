"""The condensed tree and the chosen clusters, as users read them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml._optional import require
from pyml._report import Report, Table
from pyml._state import Record, Sizes, record, row_data, within
from pyml.cluster._density.sweeps import subtree_minima

PRINTED_NODES, DEEPEST_INDENT = 40, 12


@record("cluster.hierarchy")
class ClusterHierarchy(Record, Report):
    """Every cluster that exists at some distance. It prints as a table of the largest.

    The nodes are numbered by falling size, so node 0 holds all rows, and a parent comes before its
    children. `pyml.plot.cluster_hierarchy` draws it.

    Attributes
    ----------
    parents : ndarray of shape (n_nodes,)
        -1 for node 0.
    sizes : ndarray of shape (n_nodes,)
        The rows that a node starts with.
    births, deaths : ndarray of shape (n_nodes,)
        The distance at which it parts from its parent, and the lesser one at which it splits or
        loses its last rows. Node 0 is born at infinity.
    stabilities : ndarray of shape (n_nodes,)
        The sum over its rows of 1 / (the distance at which the row leaves it) - 1 / birth.
    labels : ndarray of shape (n_nodes,)
        The label of the chosen cluster that it is or lies in, or -1.
    row_nodes, row_distances : ndarray of shape (n_rows,)
        Each training row's last node, and the distance at which it leaves that. None in a model
        that was saved without its rows.
    """

    parents: Annotated[Codes, "code[c]"]
    sizes: Annotated[Indices, "index[c]"]
    births: Annotated[Floats, "float[c]"]
    deaths: Annotated[Floats, "float[c]"]
    stabilities: Annotated[Floats, "float[c]"]
    labels: Annotated[Codes, "code[c]"]
    row_nodes: Annotated[Codes, "code[r]"] | None = row_data()
    row_distances: Annotated[Floats, "float[r]"] | None = row_data()

    def is_sound(self, sizes: Sizes) -> bool:
        n_nodes, has_rows = sizes["c"], self.row_nodes is not None
        return bool(
            self.parents[0] == -1
            and within(self.parents[1:], n_nodes)
            and np.all(self.parents < np.arange(n_nodes))
            and np.all(self.deaths > 0)
            and within(self.labels, len(self.chosen), -1)
            and has_rows == (self.row_distances is not None)
            and (not has_rows or within(self.row_nodes, n_nodes))
        )

    @cached_property
    def chosen(self) -> Indices:
        """The node of each label."""
        is_top = (self.parents < 0) | (self.labels[self.parents] < 0)
        return np.flatnonzero((self.labels >= 0) & is_top)

    @cached_property
    def peaks(self) -> Floats:
        """For each node, the distance at which the last row leaves it and its descendants."""
        return subtree_minima(self.parents, self.deaths)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each node."""
        columns = {
            "parent": self.parents,
            "size": self.sizes,
            "birth": self.births,
            "death": self.deaths,
            "stability": self.stabilities,
            "label": self.labels,
            "chosen": np.isin(np.arange(len(self.parents)), self.chosen),
        }
        return require("pandas", "to_frame").DataFrame(columns).rename_axis("node")

    def depth_first(self, n_nodes: int) -> Iterator[tuple[int, int]]:
        """The largest `n_nodes` nodes and their depths, each followed by those below it."""
        children: list[list[int]] = [[] for _ in self.parents[:n_nodes]]
        for node in range(1, len(children)):
            children[self.parents[node]].append(node)
        waiting = [(0, 0)]
        while waiting:
            node, depth = waiting.pop()
            yield node, depth
            waiting += [(child, depth + 1) for child in reversed(children[node])]

    def _parts(self) -> list[Table | str]:
        rows = [
            [
                f"{'· ' * min(depth, DEEPEST_INDENT)}{node}",
                str(self.parents[node]) if node else "",
                f"{self.sizes[node]:,}",
                *(f"{values[node]:.4g}" for values in (self.births, self.deaths, self.stabilities)),
                str(self.labels[node]) if node in self.chosen else "",
            ]
            for node, depth in self.depth_first(PRINTED_NODES)
        ]
        table = Table(rows, ["node", "parent", "rows", "birth", "death", "stability", "label"])
        n_hidden = len(self.parents) - len(rows)
        return [table, f"and {n_hidden:,} smaller nodes; see to_frame()"] if n_hidden else [table]


@dataclass(frozen=True, eq=False)
class HDBSCANResult(Report):
    """The chosen clusters of an `HDBSCANClustering`. It prints as a table.

    Attributes
    ----------
    cluster_sizes, stabilities : ndarray of shape (n_clusters,)
    n_clusters, n_noise : int
    hierarchy : ClusterHierarchy
    """

    cluster_sizes: Indices
    hierarchy: ClusterHierarchy

    @property
    def n_clusters(self) -> int:
        return len(self.cluster_sizes)

    @property
    def n_noise(self) -> int:
        return int(self.hierarchy.sizes[0] - self.cluster_sizes.sum())

    @property
    def stabilities(self) -> Floats:
        return self.hierarchy.stabilities[self.hierarchy.chosen]

    def _parts(self) -> list[Table | str]:
        hierarchy, n_rows = self.hierarchy, self.hierarchy.sizes[0]
        rows = [
            [
                str(label),
                f"{self.cluster_sizes[label]:,}",
                f"{self.cluster_sizes[label] / n_rows:.1%}",
                f"{hierarchy.births[node]:.4g}",
                f"{hierarchy.stabilities[node]:.4g}",
            ]
            for label, node in enumerate(hierarchy.chosen[:PRINTED_NODES])
        ]
        n_hidden = self.n_clusters - len(rows)
        rows.append(["noise", f"{self.n_noise:,}", f"{self.n_noise / n_rows:.1%}", "", ""])
        table = Table(rows, ["cluster", "rows", "share", "birth", "stability"])
        return [table, f"and {n_hidden:,} smaller clusters"] if n_hidden else [table]
