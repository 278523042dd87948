"""Distances from elsewhere: a dense matrix of all pairs, or a sparse one of each row's nearest."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Matrix, Singles
from pyml._distances import Points
from pyml._neighbors.index import LARGEST
from pyml._neighbors.queries import Neighbours
from pyml._neighbors.stored import least_stored
from pyml._state import Record, Sizes, record

# As shares of a large distance. Formulas such as 1 - u.v dip this far below zero in float32,
# and the root of such an error is left on the diagonal.
ROUNDING, DIAGONAL_ROUNDING = 1e-5, 1e-2
SAMPLED_ROWS = 100


@record("neighbors.precomputed")
class PrecomputedIndex(Record):
    """Stands in for a `NeighborIndex` where X holds the distances to `n_rows` training rows.

    No rows are merged as copies, so distances may be 0. A row with fewer than k known distances
    is padded with its nearest neighbour again, at an infinite distance.
    """

    n_rows: int
    unit: float

    metric: ClassVar[str] = "precomputed"

    def is_sound(self, sizes: Sizes) -> bool:
        is_square = self.n_rows == sizes["d"] == sizes.setdefault("n", self.n_rows)
        return is_square and 1 / LARGEST < self.unit < LARGEST

    def __len__(self) -> int:
        return self.n_rows

    def search(self, X: Matrix, k: int, threads: int) -> Neighbours:
        """The k nearest training rows, from a matrix of shape (new rows, training rows)."""
        check_distances(X)
        return self.read(X, np.full(X.shape[0], -1, np.int32), k, threads)

    def read(self, X: Matrix, excluded: Codes, k: int, threads: int) -> Neighbours:
        """The k least entries of each row of checked distances, but for one `excluded` column."""
        rows, distances = least_stored(Points(X), excluded, k, self.unit, threads)
        if k and len(lonely := np.flatnonzero(np.isinf(distances[:, 0]))):
            raise ValueError(
                f"With metric='precomputed', row {lonely[0]} of X has no distance to another row. "
                "Store more neighbours, and keep distances of 0 as explicit entries."
            )
        return Neighbours(rows, distances)

    def in_data_units(self, distances: Singles) -> Floats:
        """Distances in the units of X."""
        return distances.astype(np.float64) * self.unit


def read_graph(X: Matrix, k: int, threads: int) -> tuple[PrecomputedIndex, Neighbours]:
    """Each row's k nearest others, or as many as the longest row of X has."""
    check_square_distances(X)
    n_rows = X.shape[0]
    exponent = np.frexp(np.median(sizes))[1] if len(sizes := _some_distances(X)) else 0
    index = PrecomputedIndex(n_rows, 2.0 ** int(np.clip(exponent, -480, 480)))  # within LARGEST
    found = index.read(X, np.arange(n_rows, dtype=np.int32), min(k, n_rows - 1), threads)
    return index, found.first(int(np.isfinite(found.distances).any(axis=0).sum()))


def check_square_distances(X: Matrix) -> None:
    """Raise unless X can be the distances among its own rows."""
    if X.shape[0] != X.shape[1]:
        raise ValueError(
            "With metric='precomputed', X must be a square matrix of distances, "
            f"but its shape is {X.shape}."
        )
    check_distances(X)
    diagonal = X.diagonal()
    if diagonal.max() > DIAGONAL_ROUNDING * _some_distances(X).max(initial=0):
        row = diagonal.argmax()
        raise ValueError(
            f"With metric='precomputed', X must hold distances, not similarities, "
            f"but row {row} is at {diagonal[row]:g} from itself."
        )


def check_distances(X: Matrix) -> None:
    """Infinity is allowed: like an entry that a sparse X leaves out, it means "not a neighbour"."""
    least = (X.data if sparse.issparse(X) else X).min(initial=0)
    if least >= 0 or least >= -ROUNDING * _some_distances(X).max(initial=0):
        return
    rows = (X != X if np.isnan(least) else least == X).nonzero()[0]
    problem = "NaN" if np.isnan(least) else "Negative values in data"
    raise ValueError(f"{problem}: row {rows[0]} of X holds {least:g} as a precomputed distance.")


def _some_distances(X: Matrix) -> Floats:
    """The positive, finite entries of some rows."""
    some = X[:: X.shape[0] // SAMPLED_ROWS + 1]
    values = np.asarray(some.data if sparse.issparse(X) else some, np.float64)
    return values[(values > 0) & (values < np.inf)]
