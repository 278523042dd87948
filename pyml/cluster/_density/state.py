"""What a fitted HDBSCAN holds, and how it scores a row from its place in the hierarchy."""

from dataclasses import KW_ONLY
from typing import Annotated, NamedTuple, Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._data import Columns
from pyml._errors import require_finite
from pyml._neighbors import Index, NeighborIndex, Neighbours
from pyml._neighbors.precomputed import check_distances
from pyml._state import Record, Sizes, State, record, row_data, within
from pyml.cluster._density.cores import kth_distances
from pyml.cluster._density.hierarchy import ClusterHierarchy
from pyml.cluster._density.nodes import Nodes
from pyml.cluster._density.spanning import NEIGHBOURS_AT_ONCE, SpanningTree

SPARE_CANDIDATES = 16  # beyond a new row's core distance, in case those within it are all sparser


class Membership(NamedTuple):
    labels: Codes
    probabilities: Floats
    outlier_scores: Floats


@record("cluster.density_rows")
class PlacedRows(Record):
    """The distinct training rows. Row i leaves the node homes[i] at the distance exits[i]."""

    index: Index
    counts: Annotated[Indices, "index[n]"]
    cores: Annotated[Floats, "float[n]"]
    homes: Annotated[Codes, "code[n]"]
    exits: Annotated[Floats, "float[n]"]

    def is_sound(self, sizes: Sizes) -> bool:
        is_positive = bool(np.all(self.exits > 0) and np.all(self.cores >= 0))
        return is_positive and within(self.homes, sizes["c"]) and within(self.counts, 2**31, 1)

    def place(self, X: Matrix, min_samples: int, threads: int) -> tuple[Codes, Floats]:
        """The node and the exit of each new row, had it been there without changing the others."""
        k = min(min_samples + min(min_samples, SPARE_CANDIDATES), len(self.index))
        n_at_once = NEIGHBOURS_AT_ONCE // k + 1
        if X.shape[0] <= n_at_once:
            return self._attach(self.index.search(X, k, threads), min_samples)
        # Checked as a whole, so that an error names a row of X and not one of a block.
        (require_finite if isinstance(self.index, NeighborIndex) else check_distances)(X)
        blocks = (X[first : first + n_at_once] for first in range(0, X.shape[0], n_at_once))
        homes, exits = zip(*(self.place(X, min_samples, threads) for X in blocks), strict=True)
        return np.concatenate(homes), np.concatenate(exits)

    def _attach(self, neighbours: Neighbours, min_samples: int) -> tuple[Codes, Floats]:
        """A row hangs on the nearest neighbour of least mutual reachability, or on its own copy."""
        rows, distances = neighbours.rows, self.index.in_data_units(neighbours.distances)
        cores = self.index.in_data_units(kth_distances(neighbours, self.counts, min_samples))
        weights = np.maximum(np.maximum(distances, self.cores[rows]), cores[:, None])
        weights[distances[:, 0] == 0, 0] = 0
        best = np.arange(len(rows)), weights.argmin(axis=1)
        return self.homes[rows[best]], np.maximum(weights[best], self.exits[rows[best]])


@record("cluster.hdbscan")
class HDBSCANState(State):
    """A row of the cluster with label i must leave the hierarchy within the distance limits[i]."""

    _: KW_ONLY
    hierarchy: ClusterHierarchy
    limits: Annotated[Floats, "float[*]"]
    cluster_sizes: Annotated[Indices, "index[*]"]
    min_samples: int
    algorithm: str
    labels: Annotated[Codes, "code[r]"] | None = row_data()
    probabilities: Annotated[Floats, "finite[r]"] | None = row_data()
    outlier_scores: Annotated[Floats, "finite[r]"] | None = row_data()
    rows: PlacedRows | None = row_data()

    @classmethod
    def of(
        cls,
        columns: Columns,
        tree: SpanningTree,
        nodes: Nodes,
        node_labels: Codes,
        limits: Floats,
        algorithm: str,
    ) -> Self:
        parents, sizes, births, deaths, stabilities, homes, exits = nodes
        of_rows = homes[tree.places], exits[tree.places]
        hierarchy = ClusterHierarchy(
            parents, sizes, births, deaths, stabilities, node_labels, *of_rows
        )
        distinct = membership(hierarchy, limits, homes, exits)
        labels, cores = distinct.labels[tree.places], tree.index.in_data_units(tree.cores)
        return cls(
            columns,
            hierarchy=hierarchy,
            limits=limits,
            cluster_sizes=np.bincount(labels + 1, minlength=len(limits) + 1)[1:],
            min_samples=tree.min_samples,
            algorithm=algorithm,
            labels=labels,
            probabilities=distinct.probabilities[tree.places],
            outlier_scores=distinct.outlier_scores[tree.places],
            rows=PlacedRows(tree.index, tree.counts, cores, homes, exits),
        )

    @property
    def needs_rows(self) -> bool:
        return self.rows is not None

    @property
    def n_clusters(self) -> int:
        return len(self.limits)

    def is_sound(self, sizes: Sizes) -> bool:
        agree = self.n_clusters == len(self.hierarchy.chosen) == len(self.cluster_sizes)
        return agree and 0 < self.min_samples < 2**31


def membership(
    hierarchy: ClusterHierarchy, limits: Floats, homes: Codes, exits: Floats
) -> Membership:
    """Of rows that leave these nodes at these distances."""
    labels = hierarchy.labels[homes]
    is_linked = np.isfinite(exits)
    labels[~is_linked | (exits > np.append(limits, 0)[labels])] = -1
    # With lambda = 1 / distance: strength = lambda / the lambda at which the row's cluster dies,
    # and outlier score = 1 - lambda / the greatest lambda at or below its node (GLOSH).
    deaths = np.append(hierarchy.deaths[hierarchy.chosen], 0)[labels]
    strengths, closeness = (
        np.minimum(np.divide(least, exits, out=np.zeros(len(exits)), where=is_linked), 1)
        for least in (deaths, hierarchy.peaks[homes])
    )
    return Membership(labels, strengths, 1 - closeness)
