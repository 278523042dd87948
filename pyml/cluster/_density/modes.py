"""Tells whether the rows divide at all, or the hierarchy only follows the luck of the sample.

Any sample of one smooth hill breaks into pieces at some distance. Each test here looks for a sign
that samples of a Gaussian, or of even noise, seldom give. That of two peaks reads the hierarchy.
Those of a valley and a hollow need dense rows, and see what it misses in clusters that overlap.
"""

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml.cluster._density.nodes import Nodes
from pyml.cluster._density.spanning import SpanningTree
from pyml.cluster._density.sweeps import subtree_minima, subtree_sums

# On so few rows the tests miss even clear rings, so pieces that leave little noise are believed.
# Those of a Gaussian in two columns hold this share in a few samples of a hundred.
FEW_ROWS, CLEAN_SHARE = 120, 0.75
SAMPLED_ROWS, N_MIDPOINTS = 10_000, 512  # they give the dimension and the share to about 0.01
# The 99th percentile of contrast / chance on Gaussian and even samples is near this in 1
# or 2 columns, and lower in more. The form of `chance` keeps that so for 30 to 20,000 rows and for
# min_samples of 1 to 50.
CHANCE_CONTRAST = 0.52
BALL_ROWS, HOLLOW_SHARE = 5, 0.08  # in even noise, about 1% of such balls are empty
VALLEY_ERRORS = 2.5  # standard errors of a difference of counts
PILE_GAP = 1.99  # just under the 2 that `core_distances` leaves around a lone pile


def has_several_modes(tree: SpanningTree, nodes: Nodes, node_labels: Codes, threads: int) -> bool:
    """`node_labels` are those of the clusters that would be chosen."""
    if node_labels.max() < 1:
        return False
    labels, n_rows = node_labels[nodes.homes], len(tree.places)
    if n_rows <= FEW_ROWS and tree.counts[labels >= 0].sum() >= CLEAN_SHARE * n_rows:
        return True
    if _has_two_peaks(tree, nodes):
        return True
    if (rows := tree.dense_rows) is None:
        return False
    return _has_valley(rows, tree.counts, labels) or _is_hollow(rows, tree, threads)


def _has_two_peaks(tree: SpanningTree, nodes: Nodes) -> bool:
    """Whether two separate nodes are both far denser than the level at which they are born."""
    parents, sizes = nodes.parents, nodes.sizes
    dimension = _dimension(tree)
    log_exits = np.log(np.minimum(nodes.exits, np.finfo(float).max))
    # A pile of copies that stands well apart is a peak, whatever core distance it was given.
    log_exits[tree.is_piled & (PILE_GAP * nodes.exits < nodes.births[nodes.homes])] = -np.inf
    # Density goes as distance^-dimension, so contrast = dimension * mean log(birth / exit).
    sums = subtree_sums(parents, np.bincount(nodes.homes, tree.counts * log_exits, len(parents)))
    contrasts = dimension * (np.log(nodes.births) - sums / sizes)
    if tree.has_directions:  # their distance is half the square of a length
        contrasts /= 2
    # By chance, a valley is deeper among more rows and in fewer dimensions, and a peak is higher
    # if it is small. A larger min_samples smooths both.
    chance = np.log(sizes[0]) / max(tree.min_samples, 2) ** 0.7 * (1 / dimension + 3 / sizes**0.5)
    holds_peak = subtree_minima(parents, CHANCE_CONTRAST * chance - contrasts) < 0
    return bool(np.bincount(parents[1:], holds_peak[1:]).max() > 1)


def _dimension(tree: SpanningTree) -> float:
    """1 / mean log(last distance / earlier ones) in the lists (Levina and Bickel, 2004)."""
    nearest = tree.nearest[:: len(tree.nearest) // SAMPLED_ROWS + 1].astype(np.float64)
    earlier, last = np.broadcast_arrays(nearest[:, :-1], nearest[:, -1:])
    is_usable = (earlier > 0) & (last < np.inf)
    total = np.log(last[is_usable] / earlier[is_usable]).sum()
    # On a grid the first neighbours are all equally far, which would mean any number.
    most = len(tree.places) if tree.dense_rows is None else tree.dense_rows.shape[1]
    return float(np.clip(is_usable.sum() / total, 1, most)) if total else most


def _has_valley(rows: Matrix, counts: Indices, labels: Codes) -> bool:
    """Whether rows thin out somewhere on the line between the two largest clusters.

    That pools far more rows than a core distance does, so it shows clusters that overlap.
    """
    first, second = (rows[labels == label].mean(axis=0, dtype=np.float64) for label in (0, 1))
    line: Floats = second - first
    if not line @ line:
        return False
    positions = (np.einsum("ij,j->i", rows, line) - first @ line) / (line @ line)
    start, *between, end = (
        counts[np.abs(positions - centre) < 1 / 6].sum() for centre in (0, 1 / 3, 1 / 2, 2 / 3, 1)
    )
    peak, valley = min(start, end), min(between)
    return bool(peak - valley > VALLEY_ERRORS * np.sqrt(peak + valley))


def _is_hollow(rows: Matrix, tree: SpanningTree, threads: int) -> bool:
    """Whether there is often nothing halfway between two rows. On a hill, that is no lower."""
    first, second = np.random.default_rng(0).integers(0, len(rows), (2, N_MIDPOINTS))
    midpoints = rows[first] / 2 + rows[second] / 2
    radii = tree.nearest[:, :BALL_ROWS][:, -1]
    clearances = tree.index.search(midpoints, 1, threads).distances[:, 0]
    return bool(np.mean(clearances > np.maximum(radii[first], radii[second])) > HOLLOW_SHARE)
