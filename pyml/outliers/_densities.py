"""Local outlier factors (Breunig, Kriegel, Ng and Sander, 2000), from the distinct rows' graph.

    radius(p) = the distance of p's k-th neighbour
    reach(p)  = the mean over p's neighbours o of max(distance(p, o), radius(o))
    factor(p) = the mean over p's neighbours o of reach(p) / reach(o)

The reach is the inverse of the paper's local reachability density.
"""

from typing import Annotated, Self

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices, Matrix
from pyml._neighbors import Index, NeighborGraph, NeighborIndex, Neighbours
from pyml._neighbors.graph import require_neighbours
from pyml._state import Record, Sizes, record, within

# A missed neighbour makes a row look odder than it is, so rows beyond this are searched again.
SUSPECT_FACTOR = 1.3
EQUAL_ROWS_RADIUS = 1e-10  # where all training rows are equal; any other row is then an outlier


@record("outliers.densities")
class Densities(Record):
    """For each row of the `index`, the training rows that it stands for, and the terms above."""

    index: Index
    k: int
    counts: Annotated[Indices, "index[n]"]
    radii: Annotated[Floats, "positive[n]"]
    reaches: Annotated[Floats, "positive[n]"]
    factors: Annotated[Floats, "finite[n]"]

    def is_sound(self, sizes: Sizes) -> bool:
        return within(self.counts, 2**31, 1) and 0 < self.k < self.counts.sum() == sizes["r"]

    @classmethod
    def of(cls, graph: NeighborGraph, k: int, threads: int) -> Self:
        """From a graph of at least k neighbours."""
        index, counts, found = graph.index, np.bincount(graph.places), graph.distinct.first(k)
        densities = cls._from_neighbours(index, k, counts, found)
        suspects = np.flatnonzero(densities.factors > SUSPECT_FACTOR)
        if not (len(suspects) and isinstance(index, NeighborIndex) and index.is_approximate):
            return densities
        found = Neighbours(found.rows.copy(), found.distances.copy())  # the graph may be shared
        found.put(suspects, index.thorough().search_own(found.rows.shape[1], threads, suspects))
        return cls._from_neighbours(index, k, counts, found)

    @classmethod
    def _from_neighbours(cls, index: Index, k: int, counts: Indices, found: Neighbours) -> Self:
        own = np.arange(len(counts), dtype=np.int32)
        # A row's own copies are its nearest neighbours.
        rows, distances = _repeated(
            np.column_stack([own, found.rows]),
            np.column_stack([np.zeros(len(own)), index.in_data_units(found.distances)]),
            np.column_stack([counts - 1, counts[found.rows]]),
            k,
        )
        radii = distances[:, -1].copy()
        piles = np.flatnonzero(radii == 0)
        beyond = index.in_data_units(found.distances[piles])
        radii[piles] = _radii_beyond_copies(beyond, counts[found.rows[piles]], k)
        if (is_known := radii > 0).any():  # precomputed neighbours may all be copies
            radii[~is_known] = np.median(radii[is_known])
        else:
            radii[:] = EQUAL_ROWS_RADIUS
        reaches = _reaches(rows, distances, radii)
        return cls(index, k, counts, radii, reaches, _factors(rows, reaches, reaches))

    def factors_of(self, X: Matrix, are_all_new: bool, threads: int) -> Floats:
        """Unless they `are_all_new`, rows that equal a training row get its factor."""
        index, n_distinct = self.index, min(self.k, len(self.index))
        found = index.search(X, n_distinct, threads)
        require_neighbours(found, n_distinct)
        factors = self._factors_among(found)
        suspects = np.flatnonzero(factors > SUSPECT_FACTOR)
        if len(suspects) and isinstance(index, NeighborIndex) and index.is_approximate:
            better = index.thorough().search(X[suspects], n_distinct, threads)
            factors[suspects] = self._factors_among(better)
        if not are_all_new:
            is_known = found.distances[:, 0] == 0
            factors[is_known] = self.factors[found.rows[is_known, 0]]
        return factors

    def _factors_among(self, found: Neighbours) -> Floats:
        distances = self.index.in_data_units(found.distances)
        rows, distances = _repeated(found.rows, distances, self.counts[found.rows], self.k)
        return _factors(rows, _reaches(rows, distances, self.radii), self.reaches)


def _reaches(rows: Codes, distances: Floats, radii: Floats) -> Floats:
    return np.asarray(np.maximum(distances, radii[rows]).mean(axis=1))


def _factors(rows: Codes, own_reaches: Floats, reaches: Floats) -> Floats:
    return np.asarray((own_reaches[:, None] / reaches[rows]).mean(axis=1))


def _repeated(rows: Codes, distances: Floats, counts: Indices, k: int) -> tuple[Codes, Floats]:
    """The first k neighbours, where each distinct one stands for `counts` rows."""
    repeats = _within_first(counts, k).ravel()
    return np.repeat(rows, repeats).reshape(-1, k), np.repeat(distances, repeats).reshape(-1, k)


def _within_first(counts: Indices, k: int) -> Indices:
    """How many of each distinct neighbour's rows are among the first k."""
    return np.asarray(np.diff(np.minimum(counts.cumsum(axis=1), k), axis=1, prepend=0))


def _radii_beyond_copies(distances: Floats, counts: Indices, k: int) -> Floats:
    """The radii of rows with k copies or more, which are measured without those copies.

    A radius of 0 would make each row near them an infinite outlier. If under k other rows exist,
    those are the odd ones; the radius is then the mean distance of k neighbours, copies included.
    """
    taken = _within_first(counts, k)
    to_last = np.max(distances, axis=1, where=taken > 0, initial=0)
    mean = (taken * distances).sum(axis=1) / k
    return np.asarray(np.where(taken.sum(axis=1) == k, to_last, mean))
