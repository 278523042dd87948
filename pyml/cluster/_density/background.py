"""Where the rows do not divide, tells one cluster from even noise, and finds where it ends.

Even noise fills its bounding box. So the rows' core distances are compared with those of probes,
drawn evenly from that box (after Hopkins and Skellam, 1954).
"""

import numpy as np
from scipy import sparse

from pyml._core.arrays import Floats, Matrix
from pyml._neighbors import NeighborIndex
from pyml.cluster._density.cores import reach
from pyml.cluster._density.spanning import SpanningTree

N_PROBES = 1024
# Rows count as denser than probes if they win this much over half of the comparisons, beyond some
# standard errors. A Gaussian in one column, the closest case, wins about 0.2 over half.
LEAST_LEAD, STANDARD_ERRORS = 0.04, 1.5
FAR_OUT, APART = 3, 2  # fences on the log scale, in interquartile ranges; the first is Tukey's


def lone_cluster_limit(X: Matrix, tree: SpanningTree, may_be_noise: bool, threads: int) -> float:
    """The distance beyond which a row is no member of the only cluster; 0 if there is none."""
    index = tree.index
    cores = np.sort(index.in_data_units(tree.cores)[tree.places])
    if not isinstance(index, NeighborIndex) or sparse.issparse(index.rows) or len(index) == 1:
        return _fence(cores, FAR_OUT)
    found = index.search(_probes(X), min(tree.min_samples, len(index)), threads)
    probes = np.sort(index.in_data_units(reach(found, tree.counts, tree.min_samples)))
    unpiled = np.sort(np.where(tree.is_piled, 0, index.in_data_units(tree.cores))[tree.places])
    if _are_alike(unpiled, probes):
        return 0.0 if may_be_noise else _fence(cores, FAR_OUT)
    # The level that takes in the largest share of the rows, less its share of the box.
    n_within = np.searchsorted(cores, probes, "right")
    best = np.argmax(n_within / len(cores) - np.arange(N_PROBES) / N_PROBES)
    inner, outer = np.split(cores, [n_within[best]])
    is_apart = len(inner) and len(outer) and np.median(outer) > _fence(inner, APART)
    if is_apart and _are_alike(outer, probes[best:]):  # a cluster amid even noise
        return float(probes[best])
    return _fence(cores, FAR_OUT)


def _probes(X: Matrix) -> Floats:
    n_rows, rank = X.shape[0], int(np.sqrt(X.shape[0]) / 12)  # so many wild values set no box
    ends = np.partition(X.toarray() if sparse.issparse(X) else X, [rank, -1 - rank], axis=0)
    low, high = ends[[rank, -1 - rank]].astype(np.float64)
    # Even rows leave rank + 1 of their n + 1 gaps beyond each of these.
    margin = (high - low) * (rank + 1) / (n_rows - 1 - 2 * rank)
    return np.random.default_rng(0).uniform(low - margin, high + margin, (N_PROBES, X.shape[1]))


def _are_alike(cores: Floats, probes: Floats) -> bool:
    """Whether a row is about as likely to be sparser than a probe as denser. Both are sorted."""
    wins = np.searchsorted(cores, probes).mean() / len(cores)
    error = np.sqrt((1 / len(cores) + 1 / len(probes)) / 12)  # of the Mann-Whitney statistic
    return bool(wins < 0.5 + LEAST_LEAD + STANDARD_ERRORS * error)


def _fence(distances: Floats, n_ranges: float) -> float:
    low, high = np.quantile(distances, [0.25, 0.75], method="lower")
    return float(high * (high / low) ** n_ranges) if low > 0 and high < np.inf else np.inf
