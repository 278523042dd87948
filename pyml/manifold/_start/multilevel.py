"""The shape of a connected graph, from coarse to fine.

Nodes merge until few are left. Those are placed by a dense method. Then the merges are undone
level by level, and smoothing spreads the nodes that shared a spot.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import floyd_warshall, minimum_spanning_tree
from scipy.spatial.distance import cdist

from pyml._core.arrays import Codes, Floats, Singles
from pyml.manifold._adjacency import Adjacency
from pyml.manifold._start.coarsening import aggregate, contract, smooth

STRESS_STEPS = 30  # enough to fan out the branches of a tree, which scaling alone lays together
WEAK_LINK = 0.15  # of the mean link
SPARE_VECTORS, SPECTRAL_SWEEPS = 4, 20  # these find eigenvectors to about a percent


class Hierarchy(NamedTuple):
    """The `levels` are finer graphs, coarse to fine, each with its nodes' groups one level up."""

    coarsest: Adjacency
    levels: list[tuple[Adjacency, Codes]]

    @classmethod
    def of(cls, graph: Adjacency) -> "Hierarchy":
        # The dense steps then take a few percent of the time of the whole map.
        most_nodes = np.clip(2.5 * math.sqrt(len(graph)), 50, 400)
        levels: list[tuple[Adjacency, Codes]] = []
        while len(graph) > most_nodes:
            groups = aggregate(graph)
            levels.insert(0, (graph, groups))
            graph = contract(graph, groups, np.argsort(groups, kind="stable"))
        return cls(graph, levels)

    def totals(self, values: Floats) -> Floats:
        """The sums of the finest nodes' values over each coarsest node."""
        for _, groups in reversed(self.levels):
            values = np.bincount(groups, values).astype(np.float64)
        return values

    def shares(self) -> Floats:
        """The coarsest weights as w_ij / sqrt(degree_i * degree_j)."""
        roots = np.sqrt(self.coarsest.degrees, dtype=np.float64)
        return np.asarray(self.coarsest.matrix().toarray() / np.outer(roots, roots))


def unrolled(
    hierarchy: Hierarchy, radii: Floats, n_axes: int, n_sweeps: int, threads: int
) -> Singles:
    """Positions whose distances follow the shortest paths, so that curves and sheets lie flat.

    `radii` give the data's scale around each node.
    """
    masses = hierarchy.totals(np.ones(len(radii)))
    paths = floyd_warshall(_link_lengths(hierarchy.shares(), hierarchy.totals(radii) / masses))
    positions = _fit_distances(paths, masses / masses.sum(), n_axes)
    if n_axes > 1:
        # Along the diagonal, a long thin map survives a plot that scales each axis by itself.
        positions[:, :2] = positions[:, :2] @ (np.array([[1, 1], [-1, 1]]) / math.sqrt(2))
    fine = _padded(positions)
    for graph, groups in hierarchy.levels:
        fine = smooth(graph, fine[groups], n_sweeps, threads)
    return fine[:, :n_axes]


def spectral(hierarchy: Hierarchy, n_axes: int, threads: int) -> Singles:
    """The Laplacian eigenmap: the solutions of W v = c D v with the largest c, after the first."""
    vectors = _leading(hierarchy.shares(), 1 + n_axes + SPARE_VECTORS)[1][:, 1:]
    fine = _padded(vectors / np.sqrt(hierarchy.coarsest.degrees)[:, None])
    for graph, groups in hierarchy.levels:
        fine = smooth(graph, fine[groups], SPECTRAL_SWEEPS, threads)
        # Rayleigh-Ritz: within a D-orthonormal basis, the vectors that one more sweep changes least
        roots = np.sqrt(graph.degrees)[:, None]
        basis = np.linalg.qr(np.hstack([roots, roots * fine]))[0][:, 1:]
        swept = roots * smooth(graph, _padded(basis / roots), 1, threads)[:, : basis.shape[1]]
        fine = _padded(basis @ _leading(basis.T @ swept, fine.shape[1])[1] / roots)
    return fine[:, :n_axes]


def _link_lengths(shares: Floats, radii: Floats) -> Floats:
    """(r_i + r_j) / share^(1/4), or 0 for no link.

    A weak link is longer by weak / share, so that a few stray edges make no short cut. Those that
    the graph cannot do without are spared, since they would open a gap.
    """
    links = np.triu(shares, 1)
    weak = WEAK_LINK * links.sum() / max(1, np.count_nonzero(links))
    is_link = links > 0
    is_needed = minimum_spanning_tree(np.where(is_link, 2 - links, 0)).toarray() > 0
    rows, columns = is_link.nonzero()
    strengths = np.where(is_needed, np.maximum(links, weak), links)[is_link]
    lengths = np.zeros_like(shares)
    lengths[is_link] = (radii[rows] + radii[columns]) * strengths**-0.25 * (1 + weak / strengths)
    return lengths + lengths.T


def _fit_distances(distances: Floats, masses: Floats, n_axes: int) -> Floats:
    """Classical scaling, then steps that lower the sum of m_i m_j (|y_i - y_j| - d_ij)^2."""
    products = -(distances**2) / 2
    products -= products.mean(axis=0)
    values, vectors = _leading(products - products.mean(axis=1)[:, None], n_axes)
    positions = vectors * np.sqrt(np.maximum(values, 0))
    wanted, least = distances * masses, 1e-9 * distances.max() + 1e-30
    for _ in range(STRESS_STEPS):
        # y_i <- sum_j m_j d_ij (y_i - y_j) / |y_i - y_j|
        ratios = wanted / np.maximum(cdist(positions, positions), least)
        positions = ratios.sum(axis=1)[:, None] * positions - ratios @ positions
    return np.asarray(positions)


def _leading(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues with their vectors, and zeros where there are too few."""
    values, vectors = linalg.eigh(symmetric, driver="evd")
    missing = max(0, count - len(values))
    return (
        np.pad(values[::-1][:count], (0, missing)),
        np.pad(vectors[:, ::-1][:, :count], [(0, 0), (0, missing)]),
    )


def _padded(positions: Floats) -> Singles:
    return np.ascontiguousarray(np.pad(positions, [(0, 0), (0, positions.shape[1] % 2)]), "f4")
