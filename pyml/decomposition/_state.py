"""What a fitted PCA or SVD holds."""

from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._state import Sizes, State, record, row_data
from pyml.decomposition._scatter import Scatter


@record("decomposition.axes")
class DecompositionState(State):
    """A row is origin + (scores * units) @ components. A unit of zero silences its score.

    `partial_fit` goes on from the `scatter`, which for wide data holds the rows themselves.
    """

    components: Annotated[Floats, "finite[k, d]"]
    singular_values: Annotated[Floats, "finite[k]"]
    explained_variance: Annotated[Floats, "finite[k]"]
    explained_variance_ratio: Annotated[Floats, "finite[k]"]
    mean: Annotated[Floats, "finite[d]"]
    units: Annotated[Floats, "finite[k]"]
    scatter: Scatter | None = row_data()

    @property
    def n_components(self) -> int:
        return len(self.components)

    @cached_property
    def scoring_axes(self) -> Floats:
        """The components divided by their units."""
        factors = np.divide(1, self.units, np.zeros(len(self.units)), where=self.units > 0)
        return self.components * factors[:, None]

    def is_sound(self, sizes: Sizes) -> bool:
        return sizes["k"] <= sizes["d"]

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        parts = "total_weight", "n_rows", "origin", "offset", "variance", "root", "precision"
        return cls(
            columns,
            old["components_"],
            old["singular_values_"],
            old["explained_variance_"],
            old["explained_variance_ratio_"],
            old["mean_"],
            old["_units_"],
            Scatter(*(old["_scatter_"][name] for name in parts)),
        )
