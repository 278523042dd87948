"""Joins the parts of a neighbour graph by their true nearest pairs, with Prim's algorithm.

An edge that the graph lacks is no shorter than the radius of either row's list of neighbours. It is
needed only if it is lighter than the graph's own path between its two parts, and than the best edge
so far into the outer one. So only the rows of small radius are compared, if there is a path.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Codes, Indices, Singles
from pyml._distances import Points
from pyml._neighbors import NeighborIndex
from pyml._neighbors.postings import PostingSearch
from pyml.cluster._density.forest import EDGE, edges_of, weights_of
from pyml.cluster._density.pair_search import PairSearch


class Parts:
    """Row i of the index lies in parts[i], and its list of neighbours ends at radii[i]."""

    def __init__(self, index: NeighborIndex, parts: Codes, cores: Singles, radii: Singles) -> None:
        self.index, self.part_of, self.cores, self.radii = index, parts, cores, radii
        self.sizes = np.bincount(parts)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.order = np.lexsort((radii, parts))
        self.keys = _keys(parts[self.order], radii[self.order])

    def missing_edges(self, links: NDArray[np.void], threads: int) -> NDArray[np.void]:
        """`links` are the edges of the graph's own spanning forest of the parts."""
        n_parts, ends = len(self.sizes), self.part_of[np.c_[links["row"], links["other"]]]
        link_weights = weights_of(links)
        bottlenecks = _Bottlenecks(n_parts, ends, link_weights)
        # For each outer part, the best edge found into it, and the weight of that or of a link.
        best, weights = np.zeros(n_parts, EDGE), np.full(n_parts, np.inf, np.float32)
        part, is_outer = int(self.sizes.argmax()), np.ones(n_parts, np.bool_)
        for _ in range(n_parts - 1):
            is_outer[part], touches = False, (ends == part).any(axis=1)
            np.minimum.at(weights, ends[touches].sum(axis=1) - part, link_weights[touches])
            limits = np.minimum(bottlenecks.from_part(part), weights)
            limits[~is_outer] = 0
            found = self._edges_from(part, limits, threads)
            targets = self.part_of[found["other"]]
            best[targets], weights[targets] = found, weights_of(found)
            part = int(np.flatnonzero(is_outer)[weights[is_outer].argmin()])
        return best.compress(best["row"] != best["other"])

    def _edges_from(self, part: int, limits: Singles, threads: int) -> NDArray[np.void]:
        """The best edge into each other part, if it is lighter than that part's limit."""
        members = self.order[self.starts[part] :][: self.sizes[part]]
        counts = np.searchsorted(self.keys, _keys(np.arange(len(limits)), limits)) - self.starts
        counts[limits <= self.radii[members[0]]] = 0
        if not counts.any():
            return np.empty(0, EDGE)
        skipped = np.repeat(self.starts - (np.cumsum(counts) - counts), counts)
        outside = self.order[skipped + np.arange(len(skipped))]
        found, distances = self._search(members, outside, limits, threads)
        ends = members[found[found >= 0]].astype(np.int32), outside[found >= 0].astype(np.int32)
        edges = edges_of(*ends, distances[found >= 0], self.cores)
        edges = edges.compress(weights_of(edges) < limits[self.part_of[edges["other"]]])
        edges = edges.take(np.argsort(edges["key"], kind="stable"))
        return edges.take(np.unique(self.part_of[edges["other"]], return_index=True)[1])

    def _search(
        self, members: Indices, outside: Indices, limits: Singles, threads: int
    ) -> tuple[Codes, Singles]:
        """Each outside row's best member, or -1, and the distance to it."""
        X, metric, unit = self.index.rows, self.index.metric, self.index.unit
        if not sparse.issparse(X):
            bounds = self.cores[members], self.radii[members]
            pairs = PairSearch(Points(X, members), *bounds, unit, metric == "manhattan")
            parts, cores = self.part_of[outside], self.cores[outside]
            return pairs.search(Points(X, outside), parts, cores, limits[parts], threads)
        postings = PostingSearch(X[members], unit, metric == "manhattan", metric == "correlation")
        nobody = np.full(len(outside), -1, np.int32)
        found, distances = postings.search(Points(X[outside]), nobody, 1, threads)
        return found[:, 0], distances[:, 0]


class _Bottlenecks:
    """The heaviest link on the graph's path between any two parts; infinite if there is none.

    In the order of the leaves of their dendrogram, that is the widest gap between the two.
    """

    def __init__(self, n_parts: int, ends: Codes, weights: Singles) -> None:
        run_of = [[part] for part in range(n_parts)]
        gaps = np.full(n_parts, np.inf, np.float32)  # before each part, within its run
        for link in np.argsort(weights, kind="stable"):
            shorter, longer = sorted((run_of[part] for part in ends[link]), key=len)
            gaps[shorter[0]] = weights[link]
            longer += shorter
            for part in shorter:
                run_of[part] = longer
        order = [other for part, run in enumerate(run_of) if run[0] == part for other in run]
        self.gaps, self.positions = gaps[order], np.argsort(order)

    def from_part(self, part: int) -> Singles:
        at = self.positions[part]
        before = np.maximum.accumulate(self.gaps[at:0:-1])[::-1]
        after = np.maximum.accumulate(self.gaps[at + 1 :])
        return np.concatenate([before, np.zeros(1, np.float32), after])[self.positions]


def _keys(parts: Codes | Indices, distances: Singles) -> NDArray[np.int64]:
    """They sort by part and then by distance, since positive floats sort as their bits do."""
    return np.asarray(parts.astype(np.int64) << 32 | distances.view(np.int32))
