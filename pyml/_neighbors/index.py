"""The distinct rows of a matrix, arranged for search."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Indices, Matrix, Singles
from pyml._distances import Centres, Points
from pyml._moments import column_moments
from pyml._neighbors.cells import CellSearch
from pyml._neighbors.lens import Lens
from pyml._neighbors.postings import PostingSearch
from pyml._neighbors.rescore import refine, rescore

METRICS = ("euclidean", "cosine", "manhattan")
CANDIDATES_AT_ONCE = 2**23


class Neighbours(NamedTuple):
    """Distinct rows, nearest first. `gaps` are distances in a unit that suits float32."""

    rows: Codes
    gaps: Singles


@dataclass(eq=False)
class NeighborIndex:
    """Cell c holds `rows` from starts[c] to starts[c + 1], which are nearest to centres[c].

    With a `lens`, the centres lie in its projection. Sparse rows have one cell. Under "cosine",
    rows have unit length and one more column, which is 1 for a row of zeros. `reach` says how many
    cells a query visits; see `CellSearch`. All else is built on first use, and never pickled.
    """

    rows: Matrix
    starts: Indices
    centres: Floats
    metric: str
    reach: float
    lens: Lens | None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def search(self, X: Matrix, k: int, threads: int) -> Neighbours:
        """The k nearest rows to each row of X, whatever else X holds."""
        X = prepared(X, self.metric, sparse.issparse(self.rows), threads, self.rows.dtype)
        seen = X if self.lens is None else self.lens.project(X, threads)
        nobody = np.full(X.shape[0], -1, np.int32)
        is_one_cell = len(self.centres) == 1
        homes = nobody + 1 if is_one_cell else self._homes.nearest(Points(seen), threads)
        return self._nearest(X, seen, homes, nobody, k, threads)

    def search_own(self, k: int, threads: int) -> Neighbours:
        """The k nearest others to each of its rows."""
        if not k:
            return Neighbours(np.empty((1, 0), np.int32), np.empty((1, 0), np.float32))
        own = np.arange(len(self), dtype=np.int32)
        return self._nearest(self.rows, self.seen, self.cells(), own, k, threads)

    def scan(self, seen: Points, homes: Codes, excluded: Codes, k: int, threads: int) -> Neighbours:
        """The nearest rows as the lens sees them."""
        if isinstance(self.searcher, PostingSearch):
            return Neighbours(*self.searcher.search(seen, excluded, k, threads))
        return Neighbours(*self.searcher.search(seen, homes, excluded, k, self.reach, threads))

    def rescore(self, queries: Points, candidates: Codes, k: int, threads: int) -> Neighbours:
        """The nearest candidates as they really are."""
        return Neighbours(*rescore(self.rows, queries, candidates, k, self._unit, threads))

    def refine(self, neighbours: Neighbours, threads: int) -> Neighbours:
        """Better neighbours of its own rows, from the neighbours of these."""
        return Neighbours(*refine(self.rows, neighbours.rows, self._unit, threads))

    def distances(self, gaps: Singles) -> Floats:
        """Gaps in the units of the data."""
        lengths = gaps.astype(np.float64) * self._unit
        return lengths**2 / 2 if self.metric == "cosine" else lengths

    def cells(self) -> Codes:
        """The cell of each row."""
        return np.repeat(np.arange(len(self.centres), dtype=np.int32), np.diff(self.starts))

    def prepare(self, seen: Matrix, threads: int) -> None:
        """Build now, on several threads, what the first search would."""
        self.seen, self.searcher = seen, self._new_searcher(seen, threads)

    @cached_property
    def seen(self) -> Matrix:
        """The rows through the lens."""
        return self.rows if self.lens is None else self.lens.project(self.rows, 1)

    @cached_property
    def searcher(self) -> CellSearch | PostingSearch:
        return self._new_searcher(self.seen, 1)

    @cached_property
    def _homes(self) -> Centres:
        return Centres(self.centres, False)

    @cached_property
    def _unit(self) -> float:
        return typical_size(self.rows)

    def _new_searcher(self, seen: Matrix, threads: int) -> CellSearch | PostingSearch:
        is_manhattan, unit = self.metric == "manhattan", typical_size(seen)
        if sparse.issparse(seen):
            return PostingSearch(seen, unit, is_manhattan)
        origin = _median(_some(seen))
        return CellSearch(seen, self.starts, self.centres, origin, unit, is_manhattan, threads)

    def _nearest(
        self, X: Matrix, seen: Matrix, homes: Codes, excluded: Codes, k: int, threads: int
    ) -> Neighbours:
        if self.lens is None:
            return self.scan(Points(X), homes, excluded, k, threads)
        n_listed = max(k, min(round(self.lens.spare * k), len(self) - 1))
        out = Neighbours(np.empty((len(X), k), np.int32), np.empty((len(X), k), np.float32))
        n_parts = len(X) * n_listed // CANDIDATES_AT_ONCE + 1
        for part in np.array_split(np.argsort(homes, kind="stable"), min(n_parts, len(X))):
            listed = self.scan(Points(seen, part), homes[part], excluded[part], n_listed, threads)
            out.rows[part], out.gaps[part] = self.rescore(Points(X, part), listed.rows, k, threads)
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


def prepared(X: Matrix, metric: str, as_sparse: bool, threads: int, dtype: Any = None) -> Matrix:
    """X in the form of the index, once a pass has shown its squares to be finite."""
    column_moments(X, None, threads)
    if as_sparse:
        X = sparse.csr_array(X)
    elif sparse.issparse(X):
        X = X.toarray()
    return _on_sphere(X, dtype or X.dtype) if metric == "cosine" else X


def _on_sphere(X: Matrix, dtype: Any) -> Matrix:
    """Rows of zeros get a direction of their own, at a cosine distance of 1 from all others."""
    if sparse.issparse(X):
        unit = X.astype(np.float64)
        lengths = np.sqrt(unit.multiply(unit) @ np.ones(X.shape[1]))
        unit.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(unit.indptr))
        return sparse.hstack([unit, sparse.csr_array((lengths == 0)[:, None])], "csr", dtype)
    points, unit = Points(X, None, True), np.empty((len(X), X.shape[1] + 1), dtype)
    for rows in np.array_split(np.arange(len(X)), X.size // 2**18 + 1):
        unit[rows, :-1] = points.dense(rows)
    unit[:, -1] = ~unit[:, :-1].any(axis=1)
    return unit
