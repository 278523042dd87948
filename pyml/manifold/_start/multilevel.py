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

# Springs make up for the luck in shortest paths, and a wider scale in sparse regions keeps the
# distances between groups. But a long graph needs an even spacing, or it buckles here and opens
# there; so each fades once the graph is deeper than its number of hops.
SPRINGS, SPRING_DEPTH = 2.0, 40
WIDEST_SCALE_RATIO, SCALE_DEPTH = 1.5, 12
FARTHEST = 2.0  # times the radius that holds four fifths of the points
N_SWEEPS = 14  # at each level; more gather the groups closer, at a cost in global structure
STRESS_STEPS = 60  # enough to fan out the branches of a tree
SPARE_AXES, FLATTENING = 2, 0.7  # the spare axes are flat after this share of the steps
WEAK_LINK = 0.15  # of the median link; at this share, a link is twice as long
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
    hierarchy: Hierarchy, radii: Singles, depth: int, n_axes: int, threads: int
) -> Singles:
    """Positions whose distances follow the shortest paths, so that curves and sheets lie flat.

    `radii` are the nodes' distances to their neighbours in the data, and `depth` is in hops.
    """
    relative = radii.astype(np.float64) / (float(np.median(radii)) or 1.0)
    bounded = np.clip(relative, 1 / WIDEST_SCALE_RATIO, WIDEST_SCALE_RATIO)
    masses = hierarchy.totals(np.ones(len(radii)))
    scales = hierarchy.totals(bounded ** (2 * min(1, SCALE_DEPTH / depth))) / masses
    paths = floyd_warshall(_link_lengths(hierarchy.shares(), scales))
    links = hierarchy.coarsest.matrix().toarray()
    stiffness = SPRINGS * min(1, SPRING_DEPTH / depth)
    positions = _fit_distances(paths, masses, links, stiffness, n_axes)
    if n_axes > 1:
        # Along the diagonal, a long thin map survives a plot that scales each axis by itself.
        positions[:, :2] = positions[:, :2] @ (np.array([[1, 1], [-1, 1]]) / math.sqrt(2))
    fine = _padded(positions)
    for graph, groups in hierarchy.levels:
        fine = smooth(graph, fine[groups], N_SWEEPS, threads)
    return _fetched(fine[:, :n_axes], FARTHEST * max(1, depth / SCALE_DEPTH))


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


def _link_lengths(shares: Floats, scales: Floats) -> Floats:
    """(scale_i + scale_j) / share^(1/4), or 0 for no link.

    A weak link is longer by weak / share, so that a few stray edges make no short cut. Those that
    the graph cannot do without are spared, since they would open a gap.
    """
    links = np.triu(shares, 1)
    is_link = links > 0
    weak = WEAK_LINK * np.median(links[is_link]) if is_link.any() else 0.0
    is_needed = minimum_spanning_tree(np.where(is_link, 2 - links, 0)).toarray() > 0
    rows, columns = is_link.nonzero()
    strengths = np.where(is_needed, np.maximum(links, weak), links)[is_link]
    lengths = np.zeros_like(shares)
    lengths[is_link] = (scales[rows] + scales[columns]) * strengths**-0.25 * (1 + weak / strengths)
    return lengths + lengths.T


def _fit_distances(
    distances: Floats, masses: Floats, links: Floats, stiffness: float, n_axes: int
) -> Floats:
    """Lower the sum of w_ij (|y_i - y_j| - d_ij)^2 + s_ij |y_i - y_j|^2, by stress majorisation.

    w_ij = m_i m_j / d_ij^2, and the springs s follow the links, with `stiffness` times w's total.
    Classical scaling gives the start. It has spare axes, in which groups can pass each other and
    untwist while those are pressed flat.
    """
    if len(distances) == 1:
        return np.zeros((1, n_axes))
    distances = distances / distances.max()
    products = -(distances**2) / 2
    products -= products.mean(axis=0)
    values, vectors = _leading(products - products.mean(axis=1)[:, None], n_axes + SPARE_AXES)
    positions = vectors * np.sqrt(np.maximum(values, 0))
    is_pair = ~np.eye(len(masses), dtype=bool)
    weights = is_pair * np.outer(masses, masses) / np.where(is_pair, distances, 1) ** 2
    both = weights + is_pair * links * (stiffness * weights.sum() / links[is_pair].sum())
    # The constant fixes the centre, without which the Laplacian L of w + s has no inverse.
    inverse = np.linalg.inv(np.diag(both.sum(axis=1)) - both + both.mean())
    wanted = weights * distances
    for step in range(STRESS_STEPS):
        # L y <- sum_j w_ij d_ij (y_i - y_j) / |y_i - y_j|
        ratios = wanted / np.maximum(cdist(positions, positions), 1e-9)
        positions = inverse @ (ratios.sum(axis=1)[:, None] * positions - ratios @ positions)
        positions[:, n_axes:] *= max(0, 1 - (step / STRESS_STEPS / FLATTENING) ** 2)
    return np.asarray(positions[:, :n_axes])


def _fetched(positions: Singles, farthest: float) -> Singles:
    """Bring in what lies over `farthest` times as far out as most points.

    A small group on a few weak edges would else leave the rest of the map a speck.
    """
    centred = positions - np.median(positions[:: len(positions) // 1000 + 1], axis=0)
    radii = np.linalg.norm(centred, axis=1, keepdims=True)
    excess = np.maximum(radii / (farthest * np.quantile(radii, 0.8) or 1), 1)
    return np.asarray(centred * excess**-0.8, np.float32)  # far groups keep their order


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
