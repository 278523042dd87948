"""Joins the parts of a neighbour graph by their true nearest pairs, with Prim's algorithm.

An edge that the graph lacks is no shorter than the radius of either row's list of neighbours. It is
needed only if it is lighter than the graph's own way between its two parts, and than the best edge
so far into the outer one. So only the rows of small radius are compared, unless there is no way.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Codes, Indices, Singles
from pyml._distances import Points
from pyml._neighbors import NeighborIndex
from pyml._neighbors.postings import PostingSearch
from pyml.cluster._density.forest import EDGE, edges_of, weights_of
from pyml.cluster._density.pair_search import PairSearch


class Rows(NamedTuple):
    """The rows of an index, with their core distances and the radii of their lists."""

    index: NeighborIndex
    cores: Singles
    radii: Singles

    def edges_into(
        self, members: Indices, outside: Indices, limits: Singles, threads: int
    ) -> NDArray[np.void]:
        """For each outside row its best edge from the members, which come by rising radius."""
        X, metric, unit = self.index.rows, self.index.metric, self.index.unit
        if sparse.issparse(X):
            postings = PostingSearch(
                X[members], unit, metric == "manhattan", metric == "correlation"
            )
            nobody = np.full(len(outside), -1, np.int32)
            found, distances = (
                a[:, 0] for a in postings.search(Points(X[outside]), nobody, 1, threads)
            )
        else:
            bounds = self.cores[members], self.radii[members]
            pairs = PairSearch(Points(X, members), *bounds, unit, metric == "manhattan")
            found, distances = pairs.search(Points(X, outside), limits, threads)
        ends = members[found[found >= 0]].astype(np.int32), outside[found >= 0].astype(np.int32)
        return edges_of(*ends, distances[found >= 0], self.cores)


def join_parts(rows: Rows, parts: Codes, links: NDArray[np.void], threads: int) -> NDArray[np.void]:
    """The edges that the graph lacks. `links` are those of its own spanning forest of the parts."""
    sizes, ends = np.bincount(parts), np.c_[parts[links["row"]], parts[links["other"]]]
    ways = _Ways(len(sizes), ends, weights_of(links))
    by_part = np.lexsort((rows.radii, parts))
    members_of = np.split(by_part, np.cumsum(sizes)[:-1])
    # By part and then by radius, so that one search finds each part's rows below a limit.
    keys, starts = _keys(parts[by_part], rows.radii[by_part]), np.cumsum(sizes) - sizes
    best, weights = np.zeros(len(sizes), EDGE), np.full(len(sizes), np.inf, np.float32)
    part, remaining = int(sizes.argmax()), np.arange(len(sizes))
    while len(remaining := remaining[remaining != part]):
        members = members_of[part]
        limits = np.minimum(ways.from_part(part), weights)
        counts = np.searchsorted(keys, _keys(remaining, limits[remaining])) - starts[remaining]
        counts[limits[remaining] <= rows.radii[members[0]]] = 0
        if counts.any():
            offsets = np.repeat(starts[remaining] - (np.cumsum(counts) - counts), counts)
            outside = by_part[offsets + np.arange(len(offsets))]
            found = rows.edges_into(members, outside, limits[parts[outside]], threads)
            found = found[np.argsort(found["key"], kind="stable")]
            targets, firsts = np.unique(parts[found["other"]], return_index=True)
            is_better = weights_of(found[firsts]) < weights[targets]
            best[targets[is_better]] = found[firsts[is_better]]
            weights[targets[is_better]] = weights_of(found[firsts[is_better]])
        for link in np.flatnonzero((ends == part).any(axis=1)):
            other = ends[link].sum() - part
            weights[other] = min(weights[other], ways.weights[link])
        part = int(remaining[weights[remaining].argmin()])
    return best[best["row"] != best["other"]]


class _Ways:
    """The heaviest link on the graph's way between any two parts; infinite if there is none.

    In the order of the leaves of their dendrogram, that is the widest gap between the two.
    """

    def __init__(self, n_parts: int, ends: Codes, weights: Singles) -> None:
        self.weights = weights
        run_of = [[part] for part in range(n_parts)]
        gaps = np.full(n_parts, np.inf, np.float32)  # before each part, within its run
        for link in np.argsort(weights, kind="stable"):
            short, long = sorted((run_of[part] for part in ends[link]), key=len)
            gaps[short[0]] = weights[link]
            long += short
            for part in short:
                run_of[part] = long
        order = [other for part, run in enumerate(run_of) if run[0] == part for other in run]
        self.gaps, self.positions = gaps[order], np.argsort(order)

    def from_part(self, part: int) -> Singles:
        at = self.positions[part]
        before = np.maximum.accumulate(self.gaps[at:0:-1])[::-1]
        after = np.maximum.accumulate(self.gaps[at + 1 :])
        return np.concatenate([before, np.zeros(1, np.float32), after])[self.positions]


def _keys(parts: Codes | Indices, distances: Singles) -> NDArray[np.int64]:
    return parts.astype(np.int64) << 32 | distances.view(np.int32)
