"""What a fitted map holds."""

from dataclasses import KW_ONLY
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._data import Columns
from pyml._neighbors import Index, NeighborIndex, Projection
from pyml._neighbors.index import LARGEST
from pyml._state import Sizes, State, record, row_data
from pyml.manifold._adjacency import Adjacency


@record("map")
class MapState(State):
    """`points` are the positions of the rows of the `index`, among which new rows are placed.

    UMAP keeps the `edges` between them, and the `places` of the rows of X among them.
    """

    _: KW_ONLY
    embedding: Annotated[Floats, "finite[*, k]"]
    n_iter: int
    group_radius: float  # in the map; within it, neighbours count as one group
    kl_divergence: float | None = None
    method: str | None = None
    target_metric: str | None = None
    index: Index | None = row_data()
    points: Annotated[Floats, "finite[n, k]"] | None = row_data()
    edges: Adjacency | None = row_data(default=None)
    places: Annotated[Indices, "index[*]"] | None = row_data(default=None)

    @cached_property
    def graph(self) -> Matrix | None:
        if self.edges is None or self.places is None:
            return None
        return self.edges.among_rows(self.places)

    @property
    def needs_rows(self) -> bool:
        return self.index is not None

    def is_sound(self, sizes: Sizes) -> bool:
        is_whole = (self.index is None) == (self.points is None)
        if self.edges is not None and self.places is not None:
            is_whole &= np.array_equal(np.unique(self.places), np.arange(len(self.edges)))
        return is_whole and 1 / LARGEST < self.group_radius < LARGEST

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        index, lens = old["_index_"], old["_index_"]["lens"]
        same = {name: index[name] for name in ("rows", "starts", "centres", "metric")}
        projection = lens and Projection(lens["origin"], lens["axes"], lens["spare"])
        return cls(
            columns,
            embedding=old["embedding_"],
            n_iter=old["n_iter_"],
            group_radius=old["_scale_"],
            kl_divergence=old.get("kl_divergence_"),
            method=old.get("method_"),
            index=NeighborIndex(**same, probe_factor=index["reach"], projection=projection),
            points=old["_points_"],
        )
