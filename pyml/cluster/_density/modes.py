"""Tells whether the rows divide at all, or the hierarchy only follows the luck of the sample.

Any sample of one smooth hill breaks into pieces at some distance. Each of three tests looks for a
sign that no such hill could give, and passes about one in a hundred samples of a Gaussian or of
even noise. The first reads the hierarchy. The other two need dense rows, and see what it misses.
"""

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._neighbors import NeighborIndex
from pyml.cluster._density.nodes import Nodes
from pyml.cluster._density.spanning import SpanningTree
from pyml.cluster._density.sweeps import subtree_minima, subtree_sums

SAMPLED_ROWS, N_MIDPOINTS = 10_000, 512
# The 99th percentile of `_has_two_peaks`' ratio on Gaussian and even samples is near this, for 30
# to 20,000 rows, 1 to 40 columns and min_samples of 1 to 50. Its other constants keep that level.
CHANCE_CONTRAST = 0.52
BALL_ROWS, HOLLOW_SHARE = 5, 0.08  # in even noise, about 1% of such balls are empty
VALLEY_ERRORS = 3.5
PILE_GAP = 1.99  # just under the 2 that `core_distances` leaves around a lone pile


def has_several_modes(
    tree: SpanningTree, nodes: Nodes, node_labels: Codes, n_columns: int, threads: int
) -> bool:
    """`node_labels` are those of the clusters that would be chosen."""
    if node_labels.max() < 1:
        return False
    if _has_two_peaks(tree, nodes, n_columns):
        return True
    index = tree.index
    if not isinstance(index, NeighborIndex) or sparse.issparse(index.rows):
        return False
    rows = index.rows[:, :n_columns]
    return _has_valley(rows, tree.counts, node_labels[nodes.homes]) or _is_hollow(
        rows, tree, threads
    )


def _has_two_peaks(tree: SpanningTree, nodes: Nodes, n_columns: int) -> bool:
    """Whether two separate nodes are both far denser than the level at which they are born."""
    parents, sizes = nodes.parents, nodes.sizes
    dimension = _dimension(tree, n_columns)
    # Density goes as distance^-dimension, so contrast = dimension * mean log(birth / exit).
    log_exits = np.log(np.minimum(nodes.exits, np.finfo(float).max))
    # A pile of copies that stands well apart is a peak, whatever core distance it was given.
    log_exits[tree.is_piled & (PILE_GAP * nodes.exits < nodes.births[nodes.homes])] = -np.inf
    sums = subtree_sums(parents, np.bincount(nodes.homes, tree.counts * log_exits, len(parents)))
    contrasts = dimension * (np.log(nodes.births) - sums / sizes)
    # By chance, a valley is deeper among more rows and in fewer dimensions, and a peak is higher
    # if it is small. A larger min_samples smooths both.
    chance = np.log(sizes[0]) / max(tree.min_samples, 2) ** 0.7 * (1 / dimension + 3 / sizes**0.5)
    holds_peak = subtree_minima(parents, CHANCE_CONTRAST * chance - contrasts) < 0
    return bool(np.bincount(parents[1:], holds_peak[1:]).max() > 1)


def _dimension(tree: SpanningTree, n_columns: int) -> float:
    """1 / mean log(last distance / earlier ones) in the lists (Levina and Bickel, 2004)."""
    nearest = tree.index.in_data_units(tree.nearest[:: len(tree.nearest) // SAMPLED_ROWS + 1])
    earlier, last = np.broadcast_arrays(nearest[:, :-1], nearest[:, -1:])
    is_usable = (earlier > 0) & (last < np.inf)
    total = np.log(last[is_usable] / earlier[is_usable]).sum()
    return float(np.clip(is_usable.sum() / total, 1, n_columns)) if total else n_columns


def _has_valley(rows: Matrix, counts: Indices, labels: Codes) -> bool:
    """Whether rows thin out halfway along the line between the two largest clusters.

    That pools far more rows than a core distance does, so it shows clusters that overlap.
    """
    first, second = (rows[labels == label].mean(axis=0, dtype=np.float64) for label in (0, 1))
    line: Floats = second - first
    if not line @ line:
        return False
    positions = np.einsum("ij,j->i", rows, line) - first @ line
    start, middle, end = (
        counts[np.abs(positions - share * (line @ line)) < line @ line / 6].sum()
        for share in (0, 0.5, 1)
    )
    return bool(min(start, end) - middle > VALLEY_ERRORS * np.sqrt(min(start, end) + middle))


def _is_hollow(rows: Matrix, tree: SpanningTree, threads: int) -> bool:
    """Whether there is often nothing halfway between two rows. On a hill, that is no lower."""
    first, second = np.random.default_rng(0).integers(0, len(rows), (2, N_MIDPOINTS))
    midpoints = rows[first] / 2 + rows[second] / 2
    radii = tree.nearest[:, :BALL_ROWS][:, -1]
    clearances = tree.index.search(midpoints, 1, threads).distances[:, 0]
    return bool(np.mean(clearances > np.maximum(radii[first], radii[second])) > HOLLOW_SHARE)
