"""A map's weighted graph as plain arrays, and as users get it."""

from functools import cached_property
from typing import Annotated

import numpy as np
from scipy import sparse

from pyml._core.arrays import Codes, Indices, Matrix, Singles
from pyml._state import Record, Sizes, divides, record, within


@record("map.adjacency")
class Adjacency(Record):
    """A symmetric graph in CSR form. No row is empty, but rows are unsorted and may hold zeros."""

    starts: Annotated[Indices, "index[n+1]"]
    others: Annotated[Codes, "code[e]"]
    weights: Annotated[Singles, "matrix[e]"]

    def is_sound(self, sizes: Sizes) -> bool:
        is_dense = isinstance(self.weights, np.ndarray)
        return is_dense and divides(self.starts, sizes["e"], 1) and within(self.others, len(self))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def degrees(self) -> Singles:
        """The total weight at each node."""
        return np.add.reduceat(self.weights, self.starts[:-1])

    def matrix(self) -> Matrix:
        """The weights as a square CSR array."""
        return sparse.csr_array((self.weights, self.others, self.starts), (len(self), len(self)))

    def among_rows(self, places: Indices) -> Matrix:
        """The graph of the rows, where row i is at node places[i].

        The first row at a node stands for it. Its copies are joined to it with weight 1, and to
        its neighbours, but not to each other: that would take quadratic memory.
        """
        n_rows, firsts = len(places), np.unique(places, return_index=True)[1]
        edges, copies = self.matrix()[places].tocoo(), np.setdiff1d(np.arange(n_rows), firsts)
        sources = np.append(edges.row, copies).astype(np.int32)
        targets = firsts[np.append(edges.col, places[copies])].astype(np.int32)
        weights = np.append(edges.data, np.ones(len(copies), np.float32))
        # umap-learn's type, which the tools that take this graph expect.
        directed = sparse.csr_matrix((weights, (sources, targets)), (n_rows, n_rows))
        return directed.maximum(directed.T)
