"""Corrects a k-means start for groups of very different widths.

k-means gains most by cutting up a wide group, and leaves narrow ones lumped together, which EM
cannot undo. So a centre moves from the former to the latter while that makes the partition
likelier, with each cluster taken as a round Gaussian of its own width.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr

from pyml._core.arrays import Floats, Indices
from pyml.cluster._em.floors import NARROW, VANISHED
from pyml.cluster._em.moments import Moments
from pyml.cluster._points import TrainingSet

SPLITTING_STEPS = 3  # of Lloyd's algorithm, in which a cut slides into a gap
CLEAR_GAIN = 0.05  # in log density a row: halving a Gaussian gains -0.2, and an exponential 0.04
MOST_CLUSTERS = 2048  # whose pairs are compared


def regrouped(training: TrainingSet, clusters: Moments) -> Moments:
    """The same clusters, unless a narrow one plainly holds several groups."""
    count = len(clusters.shares)
    for _ in range(count if 3 <= count <= MOST_CLUSTERS else 0):
        if (centres := _moved_centres(training, clusters)) is None:
            break
        clusters = Moments.nearest(training, centres, clusters.scatter.ndim == 2)
    return clusters


def _moved_centres(training: TrainingSet, clusters: Moments) -> Floats | None:
    """With the best split made, and the cheapest merge, if together they gain."""
    shares, means, widths = clusters.shares, clusters.means, clusters.variances.sum(axis=1)
    least = VANISHED * widths.max()
    narrow = np.flatnonzero((widths > least) & (NARROW * widths < widths.max()))
    if not len(narrow):
        return None
    halves, others = _halves(training, clusters, narrow), len(shares) + np.arange(len(narrow))
    half_widths = halves.variances.sum(axis=1)
    # Repeated values would gain without bound.
    half_widths[half_widths <= least] = np.nan
    apart = np.square(halves.means[narrow] - halves.means[others]).sum(axis=1)
    parts = halves.shares[narrow], half_widths[narrow], halves.shares[others], half_widths[others]
    is_clear = _gain_of_parting(*parts, apart, 1) > CLEAR_GAIN * shares[narrow]
    if not is_clear.any():
        return None
    gains = np.where(is_clear, _gain_of_parting(*parts, apart, means.shape[1]), -np.inf)
    split, other = narrow[gains.argmax()], others[gains.argmax()]

    widths, apart = np.maximum(widths, least), cdist(means, means, "sqeuclidean")
    losses = _gain_of_parting(
        shares[:, None], widths[:, None], shares, widths, apart, means.shape[1]
    )
    np.fill_diagonal(losses, np.inf)
    losses[split], losses[:, split] = np.inf, np.inf
    if not losses.min() < gains.max():
        return None
    pair = list(np.unravel_index(losses.argmin(), losses.shape))
    centres = means.copy()
    centres[pair[0]] = np.average(means[pair], axis=0, weights=shares[pair])
    centres[split], centres[pair[1]] = halves.means[split], halves.means[other]
    return centres


def _halves(training: TrainingSet, clusters: Moments, chosen: Indices) -> Moments:
    """Cut the chosen clusters across their widest columns. The second halves come last."""
    variances = clusters.variances[chosen]
    steps = np.where(variances == variances.max(axis=1, keepdims=True), np.sqrt(variances), 0)
    centres = np.vstack([clusters.means, clusters.means[chosen] + steps])
    centres[chosen] -= steps / 2  # a cut through the mean would stay inside a middle group
    for _ in range(SPLITTING_STEPS):
        halves = Moments.nearest(training, centres, is_diagonal=True)
        centres = halves.means
    return halves


def _gain_of_parting(
    share: Floats, width: Floats, other_share: Floats, other_width: Floats, apart: Floats, d: int
) -> Floats:
    """What two clusters add to the mean log density by being two, in d dimensions.

    Widths, and how far `apart` the means lie, are squares.
    """
    total = share + other_share
    p, q = share / total, other_share / total
    # With v = p v1 + q v2 + p q apart, a row gains d (log v - p log v1 - q log v2) / 2 - H(p, q).
    joined = p * width + q * other_width + p * q * apart
    narrowing = np.log(joined) - p * np.log(width) - q * np.log(other_width)
    return np.asarray(total * (d * narrowing / 2 - entr(p) - entr(q)))
