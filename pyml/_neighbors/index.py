"""The distinct rows of a matrix, arranged for search."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix, Singles
from pyml._distances import Centres, Points
from pyml._neighbors.cells import CellSearch
from pyml._neighbors.metrics import ANGULAR_METRICS, ROW_METRICS, prepared
from pyml._neighbors.postings import PostingSearch
from pyml._neighbors.projection import Projection
from pyml._neighbors.rescore import refine, rescore
from pyml._state import Record, Sizes, divides, record

CANDIDATES_AT_ONCE = 2**23
LARGEST = 1e150  # its square is still finite


class Neighbours(NamedTuple):
    """Distinct rows, nearest first. The `distances` are in a unit that suits float32."""

    rows: Codes
    distances: Singles


@record("neighbors.index")
class NeighborIndex(Record):
    """Cell c holds `rows` from starts[c] to starts[c + 1], which are nearest to centres[c].

    With a `projection`, the centres lie in it. Sparse rows have one cell. The rows are in the
    form that `prepared` gives them. `probe_factor` says how many cells a query visits; see
    `CellSearch`. All else is built on first use.
    """

    rows: Annotated[Matrix, "matrix[n, w]"]
    starts: Annotated[Indices, "index[*]"]
    centres: Annotated[Floats, "finite[m, *]"]
    metric: str
    probe_factor: float
    projection: Projection | None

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
            and self.metric in ROW_METRICS
            and sizes["w"] == sizes["d"] + (self.metric in ANGULAR_METRICS)
            and sizes["m"] ** 2 <= 4 * sizes["n"]  # the search keeps a table of all pairs of cells
            and len(self.starts) == sizes["m"] + 1
            and divides(self.starts, sizes["n"], 0)
            and self.probe_factor >= 0
            and np.all(extents < LARGEST)
            and typical_size(rows) > 1 / LARGEST
        )

    def tuned(self, **settings: Any) -> Self:
        """With other settings for the search, and all that has been built so far."""
        index = replace(self, **settings)
        vars(index).update(vars(self) | settings)
        return index

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def search(self, X: Matrix, k: int, threads: int) -> Neighbours:
        """The k nearest rows to each row of X, whatever else X holds."""
        X = prepared(X, self.metric, sparse.issparse(self.rows), threads, self.rows.dtype)
        projected = X if self.projection is None else self.projection.project(X, threads)
        nobody = np.full(X.shape[0], -1, np.int32)
        is_one_cell = len(self.centres) == 1
        homes = nobody + 1 if is_one_cell else self._homes.nearest(Points(projected), threads)
        return self._nearest(X, projected, homes, nobody, k, threads)

    def search_own(self, k: int, threads: int) -> Neighbours:
        """The k nearest others to each of its rows."""
        if not k:
            return Neighbours(np.empty((1, 0), np.int32), np.empty((1, 0), np.float32))
        own = np.arange(len(self), dtype=np.int32)
        return self._nearest(self.rows, self.projected, self.cells(), own, k, threads)

    def scan(
        self, projected: Points, homes: Codes, excluded: Codes, k: int, threads: int
    ) -> Neighbours:
        """The nearest rows in the projection."""
        if isinstance(self.searcher, PostingSearch):
            return Neighbours(*self.searcher.search(projected, excluded, k, threads))
        return Neighbours(
            *self.searcher.search(projected, homes, excluded, k, self.probe_factor, threads)
        )

    def rescore(self, queries: Points, candidates: Codes, k: int, threads: int) -> Neighbours:
        """The nearest candidates as they really are."""
        return Neighbours(*rescore(self.rows, queries, candidates, k, self._unit, threads))

    def refine(self, neighbours: Neighbours, threads: int) -> Neighbours:
        """Better neighbours of its own rows, from the neighbours of these."""
        return Neighbours(*refine(self.rows, neighbours.rows, self._unit, threads))

    def in_data_units(self, distances: Singles) -> Floats:
        """Distances in the units of the data."""
        lengths = distances.astype(np.float64) * self._unit
        return lengths**2 / 2 if self.metric in ANGULAR_METRICS else lengths

    def cells(self) -> Codes:
        """The cell of each row."""
        return np.repeat(np.arange(len(self.centres), dtype=np.int32), np.diff(self.starts))

    def prepare(self, projected: Matrix, threads: int) -> None:
        """Build now, on several threads, what the first search would."""
        vars(self).update(projected=projected, searcher=self._new_searcher(projected, threads))

    @cached_property
    def projected(self) -> Matrix:
        """The rows in the projection."""
        return self.rows if self.projection is None else self.projection.project(self.rows, 1)

    @cached_property
    def searcher(self) -> CellSearch | PostingSearch:
        return self._new_searcher(self.projected, 1)

    @cached_property
    def _homes(self) -> Centres:
        return Centres(self.centres, False)

    @cached_property
    def _unit(self) -> float:
        return typical_size(self.rows)

    def _new_searcher(self, projected: Matrix, threads: int) -> CellSearch | PostingSearch:
        is_manhattan, unit = self.metric == "manhattan", typical_size(projected)
        if sparse.issparse(projected):
            return PostingSearch(projected, unit, is_manhattan, self.metric == "correlation")
        origin = _median(_some(projected))
        return CellSearch(projected, self.starts, self.centres, origin, unit, is_manhattan, threads)

    def _nearest(
        self, X: Matrix, projected: Matrix, homes: Codes, excluded: Codes, k: int, threads: int
    ) -> Neighbours:
        if self.projection is None:
            return self.scan(Points(X), homes, excluded, k, threads)
        n_listed = max(k, min(round(self.projection.oversampling * k), len(self) - 1))
        out = Neighbours(np.empty((len(X), k), np.int32), np.empty((len(X), k), np.float32))
        n_parts = len(X) * n_listed // CANDIDATES_AT_ONCE + 1
        for part in np.array_split(np.argsort(homes, kind="stable"), min(n_parts, len(X))):
            listed = self.scan(
                Points(projected, part), homes[part], excluded[part], n_listed, threads
            )
            out.rows[part], out.distances[part] = self.rescore(
                Points(X, part), listed.rows, k, threads
            )
        return out


def typical_size(rows: Matrix) -> float:
    """A power of two near the spread of most rows. One far row must not cost the rest digits."""
    if sparse.issparse(rows):
        sizes = np.abs(rows.data[:: rows.nnz // 100 + 1]) if rows.nnz else np.ones(1)
    else:
        sizes = np.abs(_some(rows) - _median(_some(rows))).max(axis=1)
    return float(np.ldexp(1.0, np.frexp(_median(sizes))[1]))


def _some(rows: Matrix) -> Floats:
    return np.asarray(rows[:: len(rows) // 30 + 1], np.float64)


def _median(values: Floats) -> Floats:
    return np.array(np.sort(values, axis=0)[len(values) // 2])
