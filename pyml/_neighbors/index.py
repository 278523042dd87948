"""The distinct rows of a matrix, arranged for search."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix, Singles
from pyml._core.sparsity import sparse_difference
from pyml._distances import Centres, Points
from pyml._moments import SMALLEST_EXTENT
from pyml._neighbors.cells import CellSearch
from pyml._neighbors.kd import KDTree
from pyml._neighbors.metrics import (
    ANGULAR_METRICS,
    ROW_METRICS,
    middle,
    prepared,
    typical_size,
    usual_row,
)
from pyml._neighbors.postings import PostingSearch
from pyml._neighbors.projection import Projection
from pyml._neighbors.queries import Neighbours, Queries
from pyml._neighbors.rescore import refine, rescore
from pyml._state import Record, Sizes, divides, record

CANDIDATES_AT_ONCE = 2**19  # so that the arrays about them stay in the cache
LIST_GROWTH, LONGEST_LIST = 4, 1 / 16  # beyond this share of the rows, a plain scan is faster
SLICE_ROWS = 2048
THOROUGH_GAIN, THOROUGH_FACTOR = 1.4, 0.8  # the least is for groups that mostly fit in one cell
REACH_DECAY = 0.2  # the later a stop, the more planes lie between; this scans fewest rows on images
STRAY_DISTANCE = 3.0  # in spreads of a cell; on images, one row in 1,000 lies farther out
FEWEST_FOR_SPREAD = 8
LARGEST = 1e150  # its square is still finite

Searcher: TypeAlias = CellSearch | KDTree | PostingSearch


@record("neighbors.index")
class NeighborIndex(Record):
    """Cell c holds `rows` from starts[c] to starts[c + 1], which are nearest to centres[c].

    The rows are in the form that `prepared` gives them. Sparse rows have one cell, as do rows in
    the order of a k-d tree (`is_tree`). With a `projection`, the centres lie in it.

    A query tours `n_stops` cells, with reaches that start at `probe_factor` and decay; see
    `CellSearch`. Without `n_stops`, the search of the cells is exact. All but the fields is built
    on first use.
    """

    rows: Annotated[Matrix, "matrix[n, w]"]
    starts: Annotated[Indices, "index[*]"]
    centres: Annotated[Floats, "finite[m, *]"]
    metric: str
    probe_factor: float
    projection: Projection | None
    n_stops: int | None = None
    is_tree: bool = False

    def is_sound(self, sizes: Sizes) -> bool:
        """A distance of NaN would leave a list of neighbours short, so no square may overflow."""
        rows = self.rows
        if sparse.issparse(rows):
            extents = np.abs(rows.data, dtype=np.float64)
            fits = rows.has_canonical_format and sizes["m"] == 1 and not self.projection
        else:
            extents = rows.max(axis=0).astype(np.float64) / 2 - rows.min(axis=0) / 2
            fits = self.centres.shape[1] == sizes.get("a", sizes["w"])
        return bool(
            fits
            and not (self.is_tree and (sizes["m"] > 1 or self.projection))
            and self.metric in ROW_METRICS
            and sizes["w"] == sizes["d"] + (self.metric in ANGULAR_METRICS)
            and len(self.starts) == sizes["m"] + 1
            and divides(self.starts, sizes["n"], 0)
            and self.probe_factor >= 0
            and (self.n_stops is None or self.n_stops > 0)
            and np.all(extents < LARGEST)
            and typical_size(rows) > 1 / LARGEST
        )

    def tuned(self, **settings: Any) -> Self:
        """With other settings for the search, and all that has been built so far."""
        index = replace(self, **settings)
        vars(index).update(vars(self) | settings)
        return index

    def thorough(self) -> Self:
        """Set to miss almost nothing, at several times the cost."""
        projection = self.projection
        if projection is not None:
            projection = replace(projection, oversampling=LIST_GROWTH * projection.oversampling)
        factor = max(THOROUGH_GAIN * self.probe_factor, THOROUGH_FACTOR / self._stretch)
        n_stops = self.n_stops and 2 * self.n_stops
        return self.tuned(probe_factor=factor, n_stops=n_stops, projection=projection)

    @property
    def is_approximate(self) -> bool:
        return self.n_stops is not None or self.projection is not None

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def search(self, X: Matrix, k: int, threads: int) -> Neighbours:
        """The k nearest rows to each row of X, whatever else X holds."""
        X = prepared(X, self.metric, sparse.issparse(self.rows), threads, self.rows.dtype)
        projected = self.project(X, threads)
        nobody = np.full(X.shape[0], -1, np.int32)
        is_one_cell = len(self.centres) == 1
        homes = nobody + 1 if is_one_cell else self._centres.nearest(Points(projected), threads)
        return self._nearest(Queries(Points(X), Points(projected), homes, nobody), k, threads)

    def project(self, X: Matrix, threads: int) -> Matrix:
        """Prepared rows as they are searched: projected, or less the usual row and so sparse."""
        if self.projection is not None:
            return self.projection.project(X, threads)
        return X if self._usual_row is None else sparse_difference(X, self._usual_row, threads)

    def search_own(self, k: int, threads: int, rows: Indices | None = None) -> Neighbours:
        """The k nearest others to each of its rows, or to these."""
        if not k:
            return Neighbours.empty(1, 0)
        own = self.own_rows()
        return self._nearest(own if rows is None else own.take(rows), k, threads)

    def own_rows(self) -> Queries:
        """Its rows, as queries that must not find themselves."""
        own = np.arange(len(self), dtype=np.int32)
        return Queries(Points(self.rows), Points(self.projected), self.cells, own)

    def scan(self, queries: Queries, k: int, reaches: Floats, threads: int) -> Neighbours:
        """The nearest rows in the projection."""
        _, points, homes, excluded = queries
        if not isinstance(self.searcher, CellSearch):
            return Neighbours(*self.searcher.search(points, excluded, k, threads))
        return Neighbours(*self.searcher.search(points, homes, excluded, k, reaches, threads))

    def scan_all(self, queries: Queries, k: int, threads: int) -> Neighbours:
        """The nearest rows in the projection, without a shortcut."""
        anywhere = queries._replace(homes=np.zeros_like(queries.homes))  # the largest batches
        return self.scan(anywhere, k, np.full(len(self.centres), np.inf), threads)

    def search_exactly(self, queries: Queries, k: int, threads: int) -> Neighbours:
        """The true neighbours. Whole rows are packed a slice at a time, which saves their copy."""
        if self.projection is None:
            return self.scan_all(queries, k, threads)
        best, origin = Neighbours.empty(len(queries.homes), 0), middle(self.rows)
        homes, first = np.zeros_like(queries.homes), 0
        for rows in np.array_split(self.rows, max(1, len(self) // (SLICE_ROWS + k))):
            starts = np.array([0, len(rows)], np.intp)
            searcher = CellSearch(rows, starts, origin[None], origin, self.unit, False, threads)
            found, distances = searcher.search(
                queries.whole, homes, queries.excluded - first, k, np.ones(1), threads
            )
            best, first = best.merged(Neighbours(found + first, distances), k), first + len(rows)
        return best

    def rescore(
        self, queries: Queries, listed: Neighbours, k: int, threads: int
    ) -> tuple[Neighbours, Floats, Floats]:
        """The really nearest of the listed rows, and the squares of all, projected and whole."""
        assert self.projection is not None
        rows, distances, whole = rescore(
            self.rows, queries.whole, listed.rows, k, self.unit, threads
        )
        to_unit = self.searcher.unit / (self.projection.scale * self.unit)
        projected = (listed.distances.astype(np.float64) * to_unit) ** 2
        return Neighbours(rows, distances), projected, whole

    def refine(self, neighbours: Neighbours, threads: int) -> Neighbours:
        """Better neighbours of its own rows, from the neighbours of these."""
        return Neighbours(*refine(self.rows, neighbours.rows, self.unit, threads))

    def in_data_units(self, distances: Singles) -> Floats:
        """Distances in the units of the data."""
        lengths = np.multiply(distances, self.unit, dtype=np.float64)
        return lengths**2 / 2 if self.metric in ANGULAR_METRICS else lengths

    @cached_property
    def cells(self) -> Codes:
        """The cell of each row."""
        return np.repeat(np.arange(len(self.centres), dtype=np.int32), np.diff(self.starts))

    def from_centres(self, threads: int) -> Floats:
        """Each row's distance from the centre of its cell."""
        return np.sqrt(self._centres.distances(Points(self.projected), self.cells, threads)).ravel()

    def are_strays(self, found: Neighbours) -> NDArray[np.bool_]:
        """Which queries are much farther from their last neighbour than its cell is wide.

        These are outliers, and groups too small for a centre. The cells say little about where
        their neighbours are, so they are compared with all rows.
        """
        # Neighbours that fill c cells of a surface reach sqrt(c) times as far.
        n_filled = np.maximum(1, found.rows.shape[1] / np.maximum(np.diff(self.starts), 1))
        limits = STRAY_DISTANCE * self._stretch * np.sqrt(n_filled) * self._spreads
        last_cells = self.cells[found.rows[:, -1]]
        return np.asarray(found.distances[:, -1] > (limits / self.searcher.unit)[last_cells])

    def prepare(self, projected: Matrix, threads: int) -> None:
        """Build now, on several threads, what the first search would."""
        if self.unit <= SMALLEST_EXTENT:
            raise ValueError(
                f"Most rows of X differ by under {SMALLEST_EXTENT:g}; rescale or round X."
            )
        vars(self).update(projected=projected, searcher=self._new_searcher(projected, threads))

    @cached_property
    def projected(self) -> Matrix:
        return self.project(self.rows, 1)

    @cached_property
    def _usual_row(self) -> Floats | None:
        is_one_cell = len(self.centres) == 1 and not (self.is_tree or self.projection)
        return usual_row(self.rows, np.arange(len(self))) if is_one_cell else None

    @cached_property
    def searcher(self) -> Searcher:
        return self._new_searcher(self.projected, 1)

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres, False)

    @cached_property
    def _spreads(self) -> Floats:
        """The mean distance of each cell's rows from its centre; infinite where they are few."""
        sizes = np.diff(self.starts)
        spreads = np.bincount(self.cells, self.from_centres(1), len(sizes)) / np.maximum(sizes, 1)
        # Where float32 cannot tell a cell from the next, the order of a tour means nothing.
        spreads[spreads < 1e-6 * np.abs(self.centres - middle(self.projected)).max(axis=1)] = 0
        return np.where(sizes < FEWEST_FOR_SPREAD, np.inf, spreads)

    @cached_property
    def unit(self) -> float:
        return typical_size(self.rows)

    @property
    def _stretch(self) -> float:
        """The most by which a distance exceeds the Euclidean one, in which the cells are made."""
        return float(np.sqrt(self.rows.shape[1])) if self.metric == "manhattan" else 1.0

    def _new_searcher(self, projected: Matrix, threads: int) -> Searcher:
        is_manhattan = self.metric == "manhattan"
        unit = self.unit if self.projection is None else typical_size(projected)
        if sparse.issparse(projected):
            is_centred = self.metric == "correlation" and sparse.issparse(self.rows)
            return PostingSearch(projected, unit, is_manhattan, is_centred)
        if self.is_tree:
            return KDTree(projected, unit, is_manhattan, threads)
        origin = middle(projected)
        return CellSearch(projected, self.starts, self.centres, origin, unit, is_manhattan, threads)

    def _probe(self, queries: Queries, k: int, threads: int) -> Neighbours:
        """The nearest rows in the projection, from the cells that are likely to hold them."""
        n_cells = len(self.centres)
        if self.n_stops is None:
            return self.scan(queries, k, np.ones(n_cells), threads)
        enough = np.searchsorted(np.cumsum(np.sort(np.diff(self.starts))), k, "right") + 1
        stops = np.arange(min(max(self.n_stops, int(enough)), n_cells))
        reaches = np.clip(self.probe_factor / stop_discounts(stops), 1e-9, 1)
        found = self.scan(queries, k, reaches, threads)
        if len(strays := np.flatnonzero(self.are_strays(found))):
            found.put(strays, self.scan_all(queries.take(strays), k, threads))
        return found

    def _nearest(self, queries: Queries, k: int, threads: int) -> Neighbours:
        """Queries that a projection serves badly get ever longer lists, and at last a full scan."""
        if self.projection is None:
            return self._probe(queries, k, threads)
        found = Neighbours.empty(len(queries.homes), k)
        doubtful = np.argsort(queries.homes, kind="stable")
        n_listed = max(k, min(round(self.projection.oversampling * k), len(self) - 1))
        longest = max(n_listed, LONGEST_LIST * len(self))
        while len(doubtful) and n_listed <= longest:
            step, remaining = CANDIDATES_AT_ONCE // n_listed + 1, []
            for part in np.split(doubtful, range(step, len(doubtful), step)):
                some = queries.take(part)
                listed = self._probe(some, n_listed, threads)
                best, projected, whole = self.rescore(some, listed, k, threads)
                found.put(part, best)
                radii = best.distances[:, -1].astype(np.float64) ** 2
                remaining.append(part[self.projection.doubts(projected, whole, radii)])
            doubtful, n_listed = np.concatenate(remaining), LIST_GROWTH * n_listed
        if len(doubtful):
            found.put(doubtful, self.search_exactly(queries.take(doubtful), k, threads))
        return found


def stop_discounts(stops: Indices | Codes) -> Floats:
    """What the probe factor is divided by, at these stops of a tour."""
    return np.asarray((1.0 + stops) ** REACH_DECAY)
