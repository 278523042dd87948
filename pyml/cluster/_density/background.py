"""Where the rows do not divide, tells one cluster from even noise, and finds where it ends.

Even noise fills its bounding box. So the rows' core distances are compared with those of probes,
drawn evenly from that box (after Hopkins and Skellam, 1954). The rows' lead is the share of these
comparisons in which the row is the denser, less one half.
"""

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml.cluster._density.cores import kth_distances
from pyml.cluster._density.spanning import SpanningTree

N_PROBES = 1024  # their part of the lead's standard error is under 0.01
EVEN_LEAD, STANDARD_ERRORS = 0.04, 1.5  # a Gaussian in one column, the closest case, leads by 0.2
BACKGROUND_LEAD = 0.1  # more, since a cluster's fringe lies among the background
FAR_OUT, APART = 3, 2  # fences on the log scale, in interquartile ranges; the first is Tukey's


def lone_cluster_limit(tree: SpanningTree, may_be_noise: bool, threads: int) -> float | None:
    """The distance beyond which a row is no member of the only cluster, if there is one."""
    index, rows = tree.index, tree.dense_rows
    cores = index.in_data_units(tree.cores)[tree.places]
    far_out = _fence(cores, FAR_OUT)
    if rows is None or len(rows) == 1:
        return far_out
    found = index.search(_probes(rows), min(tree.min_samples, len(rows)), threads)
    probes = np.sort(index.in_data_units(kth_distances(found, tree.counts, tree.min_samples)))
    lead, error = _lead(np.where(tree.is_piled[tree.places], 0, cores), probes)
    if lead < EVEN_LEAD + STANDARD_ERRORS * error:
        return None if may_be_noise else far_out
    return _background_level(np.sort(cores), probes) or far_out


def _background_level(cores: Floats, probes: Floats) -> float | None:
    """The core distance beyond which the rows are even noise, if they are. Both arrays rise."""
    # The level that takes in the largest share of the rows, less its share of the box.
    n_within = np.searchsorted(cores, probes, "right")
    best = np.argmax(n_within / len(cores) - np.arange(N_PROBES) / N_PROBES)
    inner, outer = np.split(cores, [n_within[best]])
    if not (len(inner) and len(outer)):
        return None
    lead, error = _lead(outer, probes[best:])
    # A Gaussian's own tail is nearly even, so only far sparser rows get the benefit of the doubt.
    doubt = error if np.median(outer) > _fence(inner, APART) else -error
    return float(probes[best]) if lead < BACKGROUND_LEAD + doubt else None


def _probes(X: Matrix) -> Floats:
    n_rows, rank = len(X), int(np.sqrt(len(X)) / 12)  # so many wild values do not stretch the box
    low, high = np.partition(X, [rank, -1 - rank], axis=0)[[rank, -1 - rank]].astype(np.float64)
    # Even rows leave rank + 1 of their n + 1 gaps beyond each of these.
    margin = (high - low) * (rank + 1) / (n_rows - 1 - 2 * rank)
    return np.random.default_rng(0).uniform(low - margin, high + margin, (N_PROBES, X.shape[1]))


def _lead(cores: Floats, sorted_probes: Floats) -> tuple[float, float]:
    """The rows' lead and its standard error, as in the Mann-Whitney test."""
    losses = np.searchsorted(sorted_probes, cores, "right").mean() / len(sorted_probes)
    return 0.5 - losses, np.sqrt((1 / len(cores) + 1 / len(sorted_probes)) / 12)


def _fence(distances: Floats, n_ranges: float) -> float:
    low, high = np.quantile(distances, [0.25, 0.75], method="lower")
    with np.errstate(over="ignore"):
        return float(high * (high / low) ** n_ranges) if high < np.inf else np.inf
