"""Builds an index of the distinct rows, and finds their neighbours."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._core.copying import copy_rows
from pyml._core.parallel import map_in_threads
from pyml._distances import Centres, Points
from pyml._distances.groups import GroupMeans
from pyml._neighbors.copies import fingerprints
from pyml._neighbors.index import NeighborIndex
from pyml._neighbors.kd import tree_order
from pyml._neighbors.metrics import prepared, usual_row
from pyml._neighbors.projection import FEWEST_COLUMNS, SAMPLED_ROWS, Projection
from pyml._neighbors.queries import Neighbours
from pyml._neighbors.recall import Trial, draw, tune

TREE_COLUMNS = 8  # up to here a k-d tree, which is exact, is also fastest
ONE_CELL_ROWS = 3000  # up to here, comparing all pairs is fastest
CELL_ROWS = 128  # smaller cells fit a neighbourhood better, but leave the vector tiles part empty
SAMPLED_PER_CELL, CENTRE_STEPS = 24, 3
CELLS_PER_REGION, CENTRES_TRIED = 32, 1024
REFINEMENTS = 3
# Sparse rows that are narrower or fuller than this are searched faster with their zeros filled in.
WIDE_COLUMNS, WIDE_SHARE = 1024, 0.05
# Either limit is about an hour of one core: of dense terms in vectors, or of sparse ones singly.
MAX_DENSE_TERMS, MAX_SPARSE_TERMS = 2e14, 3e12


def build_graph(
    X: Matrix, metric: str, k: int, recall: float, threads: int
) -> tuple[NeighborIndex, Indices, Neighbours]:
    """The index, each row's place in it, and up to k neighbours of each place."""
    is_wide = sparse.issparse(X) and X.shape[1] > WIDE_COLUMNS
    X = prepared(X, metric, is_wide and X.nnz < WIDE_SHARE * X.shape[0] * X.shape[1], threads)
    distinct, originals = _find_copies(X, threads)
    k = min(k, len(distinct) - 1)
    if sparse.issparse(X):
        _check_sparse_work(X, len(distinct))
    if not sparse.issparse(X) and X.shape[1] <= TREE_COLUMNS:
        index, order = _as_tree(X, distinct, metric, threads)
        neighbours = index.search_own(k, threads)
    elif sparse.issparse(X) or len(distinct) <= ONE_CELL_ROWS or usual_row(X, distinct) is not None:
        index, order = _as_one_cell(X, distinct, metric, False, threads), distinct
        neighbours = index.search_own(k, threads)
    else:
        trial, order = _as_cells(X, distinct, metric, k, recall, threads)
        index = trial.tuned
        neighbours = _refined(trial, k, recall, threads) or index.search_own(k, threads)
    return replace(index), _places(order, originals), neighbours  # without the index's caches


def build_tree_index(X: Matrix, metric: str, threads: int) -> tuple[NeighborIndex, Indices]:
    """A k-d tree of the distinct rows, however wide they are, and each row's place in it."""
    X = prepared(X, metric, False, threads)
    distinct, originals = _find_copies(X, threads)
    index, order = _as_tree(X, distinct, metric, threads)
    return index, _places(order, originals)


def _find_copies(X: Matrix, threads: int) -> tuple[Indices, Indices]:
    """The rows that copy no earlier row, and for each row the first that equals it."""
    hashes = fingerprints(Points(X), threads)
    _, firsts, members = np.unique(hashes, return_index=True, return_inverse=True)
    return np.sort(firsts), firsts[members]


def _places(order: Indices, originals: Indices) -> Indices:
    places = np.empty(len(originals), np.intp)
    places[order] = np.arange(len(order))
    return places[originals]


def _as_tree(
    X: Matrix, distinct: Indices, metric: str, threads: int
) -> tuple[NeighborIndex, Indices]:
    order = distinct[tree_order(Points(X, distinct), threads)]
    return _as_one_cell(X, order, metric, True, threads), order


def _as_one_cell(
    X: Matrix, order: Indices, metric: str, is_tree: bool, threads: int
) -> NeighborIndex:
    rows, starts = _take(X, order, threads), np.array([0, len(order)], np.intp)
    centre = np.zeros((1, 0)) if sparse.issparse(X) else Points(rows).dense([0])
    index = NeighborIndex(rows, starts, centre, metric, np.inf, None, is_tree=is_tree)
    index.prepare(index.project(rows, threads), threads)
    return index


def _as_cells(
    X: Matrix, distinct: Indices, metric: str, k: int, recall: float, threads: int
) -> tuple[Trial, Indices]:
    """An index as tuned, in a projection if the sample allows, and the rows of X that it holds."""
    projections: list[Projection | None] = [None]
    if recall < 1 and X.shape[1] >= FEWEST_COLUMNS and metric != "manhattan":
        sample = distinct[draw(len(distinct), SAMPLED_ROWS)]
        projections.insert(0, Projection.of(Points(X).dense(sample)))
    for projection in projections:
        projected = X if projection is None else projection.project(X, threads)
        centres, cells = _find_cells(Points(projected, distinct), recall == 1, threads)
        by_cell, starts = _grouped(cells, len(centres))
        order = distinct[by_cell]
        rows = _take(X, order, threads)
        index = NeighborIndex(rows, starts, centres, metric, np.inf, projection)
        index.prepare(rows if projection is None else _take(projected, order, threads), threads)
        if trial := tune(index, k, recall, threads):
            break
    assert trial is not None  # only a projection can fail
    _check_dense_work(trial)
    return trial, order


def _check_sparse_work(X: Matrix, n_distinct: int) -> None:
    """Each row passes every other, and meets it again in each column that they share."""
    column_counts = np.bincount(X.indices) * (n_distinct / X.shape[0])
    if n_distinct**2 + column_counts @ column_counts > MAX_SPARSE_TERMS:
        raise ValueError(
            f"Wide sparse rows are compared in all pairs, and {n_distinct:,} such rows would take "
            "an hour or more of one core. Reduce them to about 100 columns with RereSVD first."
        )


def _check_dense_work(trial: Trial) -> None:
    n_rows, width = trial.tuned.projected.shape
    if n_rows * trial.rows_met * width > MAX_DENSE_TERMS:
        raise ValueError(
            f"Each of {n_rows:,} rows would be compared with {trial.rows_met:,.0f} others in "
            f"{width:,} columns, which would take an hour or more of one core. Reduce the "
            "columns with RerePCA first, or use fewer rows."
        )


def _refined(trial: Trial, k: int, recall: float, threads: int) -> Neighbours | None:
    """A rough search, improved from neighbours' neighbours; None if that misses the recall."""
    if trial.rough is None:
        return None
    neighbours = trial.rough.search_own(k, threads)
    for _ in range(REFINEMENTS):
        neighbours = trial.tuned.refine(neighbours, threads)
        if trial.recall(neighbours) >= recall:
            return neighbours
    return None


def _find_cells(points: Points, is_exact: bool, threads: int) -> tuple[Floats, Codes]:
    """A few steps of k-means on a sample; the cells need only be compact and of similar size."""
    n_cells = points.n_rows // CELL_ROWS
    drawn = draw(points.n_rows, SAMPLED_PER_CELL * n_cells)
    sample, centres = points.take(np.sort(drawn)), points.dense(drawn[:n_cells])
    # Cells of one region get adjacent numbers, so that their search finds its rows in the cache.
    landmarks = centres[::CELLS_PER_REGION]
    regions = Centres(landmarks, False).nearest(Points(centres), threads)
    centres = centres[np.argsort(regions, kind="stable")]
    groups = GroupMeans(sample, None, centres, threads)
    for _ in range(CENTRE_STEPS):
        groups.assign(_near_centres(sample, centres, landmarks, threads))
        centres = groups.means()
    if is_exact:
        return centres, Centres(centres, False).nearest(points, threads)
    return centres, _near_centres(points, centres, landmarks, threads)


def _near_centres(points: Points, centres: Floats, landmarks: Floats, threads: int) -> Codes:
    """Each point's nearest among the centres around its landmark. All would take quadratic time."""
    if len(centres) <= CENTRES_TRIED:
        return Centres(centres, False).nearest(points, threads)
    regions = Centres(landmarks, False).nearest(points, threads)
    by_region, starts = _grouped(regions, len(landmarks))
    all_centres, cells = Centres(centres, False), np.empty(points.n_rows, np.int32)

    def assign(region: int) -> None:
        apart = all_centres.distances(Points(landmarks[region, None]), None, 1)[0]
        tried = np.sort(np.argpartition(apart, CENTRES_TRIED)[:CENTRES_TRIED])
        rows = by_region[starts[region] : starts[region + 1]]
        cells[rows] = tried[Centres(centres[tried], False).nearest(points.take(rows), 1)]

    map_in_threads(assign, np.flatnonzero(np.diff(starts)).tolist(), threads)
    return cells


def _grouped(labels: Codes, n_groups: int) -> tuple[Indices, Indices]:
    """The rows in the order of their labels, and where each label starts."""
    narrow = labels.astype(np.min_scalar_type(n_groups))  # NumPy sorts 16 bits in linear time
    sizes = np.bincount(labels, minlength=n_groups)
    return np.argsort(narrow, kind="stable"), np.append(0, np.cumsum(sizes)).astype(np.intp)


def _take(X: Matrix, rows: Indices, threads: int) -> Matrix:
    return X[rows] if sparse.issparse(X) else copy_rows(X, rows, threads)
