"""The local densities of the training rows, and the outlier factors that follow from them."""

from typing import Annotated, Self

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._neighbors import Index, NeighborGraph, NeighborIndex, Neighbours
from pyml._neighbors.graph import require_neighbours
from pyml._state import Record, Sizes, record, within
from pyml.outliers._neighbourhoods import Neighbourhoods

# A missed neighbour makes a row look odder than it is, so rows beyond this are searched again.
SUSPECT_FACTOR = 1.4
EQUAL_ROWS_RADIUS = 1e-10  # where all training rows are equal; any other row is then an outlier


@record("outliers.densities")
class Densities(Record):
    """For each row of the `index`, how many training rows it stands for, and its terms.

    In the paper's words, `radii` are k-distances, and `reaches` mean reachability distances.
    """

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
        densities = cls._from_neighbours(index, k, counts, found, threads)
        suspects = np.flatnonzero(densities.factors > SUSPECT_FACTOR)
        if not (len(suspects) and isinstance(index, NeighborIndex) and index.is_approximate):
            return densities
        found = Neighbours(found.rows.copy(), found.distances.copy())  # the graph may be shared
        found.put(suspects, index.thorough().search_own(found.rows.shape[1], threads, suspects))
        return cls._from_neighbours(index, k, counts, found, threads)

    @classmethod
    def _from_neighbours(
        cls, index: Index, k: int, counts: Indices, found: Neighbours, threads: int
    ) -> Self:
        distances = index.in_data_units(found.distances)
        around = Neighbourhoods(found.rows, distances, counts, k, True, threads)
        radii = around.radii()
        if not (is_known := radii > 0).all():  # precomputed neighbours may all be copies
            radii[~is_known] = np.median(radii[is_known]) if is_known.any() else EQUAL_ROWS_RADIUS
        reaches = around.reaches(radii)
        return cls(index, k, counts, radii, reaches, around.factors(reaches, reaches))

    def factors_of(self, X: Matrix, are_all_new: bool, threads: int) -> Floats:
        """Unless they `are_all_new`, rows that equal a training row get its factor."""
        index, n_distinct = self.index, min(self.k, len(self.index))
        found = index.search(X, n_distinct, threads)
        require_neighbours(found, n_distinct)
        factors = self._factors_among(found, threads)
        suspects = np.flatnonzero(factors > SUSPECT_FACTOR)
        if len(suspects) and isinstance(index, NeighborIndex) and index.is_approximate:
            better = index.thorough().search(X[suspects], n_distinct, threads)
            factors[suspects] = self._factors_among(better, threads)
        if not are_all_new:
            is_known = found.distances[:, 0] == 0
            factors[is_known] = self.factors[found.rows[is_known, 0]]
        return factors

    def _factors_among(self, found: Neighbours, threads: int) -> Floats:
        distances = self.index.in_data_units(found.distances)
        around = Neighbourhoods(found.rows, distances, self.counts, self.k, False, threads)
        return around.factors(around.reaches(self.radii), self.reaches)
