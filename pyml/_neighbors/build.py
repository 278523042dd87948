"""Builds an index, and sets it to just reach a recall on a sample of its rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix, Singles
from pyml._core.parallel import map_in_threads
from pyml._distances import Centres, Points
from pyml._distances.groups import GroupMeans
from pyml._moments import SMALLEST_EXTENT
from pyml._neighbors.copies import fingerprints
from pyml._neighbors.index import NeighborIndex, Neighbours, typical_size
from pyml._neighbors.metrics import prepared
from pyml._neighbors.projection import FEWEST_COLUMNS, SAMPLED_ROWS, Projection

ONE_CELL_ROWS = 3000  # up to here, comparing all pairs is fastest
CHECKED_ROWS = 384
SAMPLED_PER_CELL, CENTRE_STEPS = 24, 3
ROUGH_RECALL, ROUGH_SHARE, REFINEMENTS, FEWEST_REFINED = 0.82, 0.03, 3, 10
REFINING_COST = 20  # as a number of scanned rows, per k squared
# Sparse rows that are narrower or fuller than this are searched faster with their zeros filled in.
WIDE_COLUMNS, WIDE_SHARE = 1024, 0.05


class Trial(NamedTuple):
    """Sampled rows with their true k-th distances, and the index as tuned on them.

    `rough` probes fewer cells, and is given only if refining its result would repay that.
    """

    rows: Codes
    radii: Singles
    tuned: NeighborIndex
    rough: NeighborIndex | None

    def recall(self, neighbours: Neighbours) -> float:
        return float(np.mean(neighbours.distances[self.rows] <= self.radii))


def build_graph(
    X: Matrix, metric: str, k: int, recall: float, threads: int
) -> tuple[NeighborIndex, Indices, Neighbours, float]:
    """The index, each row's place in it, up to k neighbours of each place, and their recall."""
    is_wide = sparse.issparse(X) and X.shape[1] > WIDE_COLUMNS
    X = prepared(X, metric, is_wide and X.nnz < WIDE_SHARE * X.shape[0] * X.shape[1], threads)
    hashes = fingerprints(Points(X), threads)
    _, firsts, members = np.unique(hashes, return_index=True, return_inverse=True)
    distinct, k = np.sort(firsts), min(k, len(firsts) - 1)
    is_exact = recall == 1 or len(distinct) <= ONE_CELL_ROWS or sparse.issparse(X)
    projections: list[Projection | None] = [None]
    if not is_exact and X.shape[1] >= FEWEST_COLUMNS and metric != "manhattan":
        projections.insert(0, Projection.of(Points(X).dense(_draw(distinct, SAMPLED_ROWS))))
    for projection in projections:
        index, order = _arrange(X, distinct, metric, projection, threads)
        checked = _draw(np.arange(len(order), dtype=np.int32), 0 if is_exact else CHECKED_ROWS)
        trial = None if is_exact else _tune(index, checked, k, recall, threads)
        if trial is not None:
            index = trial.tuned
            break
    neighbours = _refined(trial, k, recall, threads) or index.search_own(k, threads)
    measured = 1.0 if trial is None else trial.recall(neighbours)
    places = np.empty(len(hashes), np.intp)
    places[order] = np.arange(len(order))
    return replace(index), places[firsts[members]], neighbours, measured  # without its caches


def _refined(trial: Trial | None, k: int, recall: float, threads: int) -> Neighbours | None:
    """A rough search, improved from neighbours' neighbours; None if that misses the recall."""
    if trial is None or trial.rough is None:
        return None
    neighbours = trial.rough.search_own(k, threads)
    for _ in range(REFINEMENTS):
        neighbours = trial.tuned.refine(neighbours, threads)
        if trial.recall(neighbours) >= recall:
            return neighbours
    return None


def _arrange(
    X: Matrix, distinct: Indices, metric: str, projection: Projection | None, threads: int
) -> tuple[NeighborIndex, Indices]:
    """An index that visits every cell, and the rows of X that it holds."""
    projected = X if projection is None else projection.project(X, threads)
    centres, cells = _find_cells(Points(projected, distinct), threads)
    order = distinct[np.argsort(cells, kind="stable")]
    starts = np.append(0, np.cumsum(np.bincount(cells, minlength=len(centres))))
    rows = X[order] if sparse.issparse(X) else _take(X, order, threads)
    if typical_size(rows) <= SMALLEST_EXTENT:
        raise ValueError(f"Most rows of X differ by under {SMALLEST_EXTENT:g}; rescale or round X.")
    index = NeighborIndex(rows, starts, centres, metric, np.inf, projection)
    index.prepare(rows if projection is None else projected[order], threads)
    return index, order


def _find_cells(points: Points, threads: int) -> tuple[Floats, Codes]:
    """A few steps of k-means on a sample; the cells need only be compact and of similar size."""
    if points.is_sparse or points.n_rows <= ONE_CELL_ROWS:
        centre = np.zeros((1, 0)) if points.is_sparse else points.dense([0])
        return centre, np.zeros(points.n_rows, np.int32)
    n_cells = int(min(2 * np.sqrt(points.n_rows), points.n_rows / 100))
    drawn = _draw(np.arange(points.n_rows), SAMPLED_PER_CELL * n_cells)
    sample, centres = points.take(np.sort(drawn)), points.dense(drawn[:n_cells])
    groups = GroupMeans(sample, None, centres, threads)
    for _ in range(CENTRE_STEPS):
        groups.assign(Centres(centres, False).nearest(sample, threads))
        centres = groups.means()
    return centres, Centres(centres, False).nearest(points, threads)


def _tune(
    index: NeighborIndex, checked: Codes, k: int, recall: float, threads: int
) -> Trial | None:
    """Find the probe factor and the oversampling that just give this recall.

    In a projection, "true" means the best of very many candidates. None is returned if those lie so
    far down the list that better ones may have been missed.
    """
    projection, n_others = index.projection, len(index) - 1
    n_listed = k if projection is None else min(400 + 16 * k, n_others)
    projected = Points(index.projected[checked])
    true = listed = index.scan(projected, np.zeros_like(checked), checked, n_listed, threads)
    if projection is not None:
        recall = (1 + recall) / 2  # the cells and the projection each lose some
        true = index.rescore(Points(index.rows[checked]), listed.rows, k, threads)
        ranks = [
            np.flatnonzero(np.isin(*pair)) for pair in zip(listed.rows, true.rows, strict=True)
        ]
        n_listed = max(k, int(np.quantile(ranks, recall)) + 1)
        if n_listed > 100 + 4 * k:
            return None
        index = index.tuned(projection=replace(projection, oversampling=n_listed / k))
    to_centres = Centres(index.centres, False).distances(projected, None, threads)
    excess = to_centres - to_centres.min(axis=1)[:, None]
    radii = listed.distances[:, n_listed - 1, None].astype(np.float64) * index.searcher.unit
    with np.errstate(over="ignore"):
        to_visit = excess / np.maximum(radii**2, 1e-300)  # the probe factor that each cell needs
    needed = np.take_along_axis(to_visit, index.cells()[true.rows], axis=1)
    rough, fine = np.quantile(needed, [ROUGH_RECALL, recall], method="higher").tolist()
    few, many = ((to_visit <= r).mean(axis=0) @ np.diff(index.starts) for r in (rough, fine))
    # Where even a rough search meets much of the data, neighbours share few neighbours.
    pays = many - few > REFINING_COST * k**2 and few < ROUGH_SHARE * len(index)
    can_refine = projection is None and index.metric != "manhattan" and k >= FEWEST_REFINED
    rough_index = index.tuned(probe_factor=rough) if pays and can_refine else None
    return Trial(checked, true.distances[:, -1:], index.tuned(probe_factor=fine), rough_index)


def _take(X: Matrix, rows: Indices, threads: int) -> Matrix:
    """X[rows] in C order. Most of the time goes to touching new memory, which threads share."""
    out, step = np.empty((len(rows), X.shape[1]), X.dtype), 2**18 // X.shape[1] + 1
    parts = [slice(start, start + step) for start in range(0, len(rows), step)]
    map_in_threads(lambda part: np.copyto(out[part], X[rows[part]]), parts, threads)
    return out


def _draw(rows: Matrix, count: int) -> Matrix:
    count = min(count, len(rows))
    return np.random.default_rng(0).choice(rows, count, replace=False) if count else rows[:0]
