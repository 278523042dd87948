"""What a fitted PCA or SVD holds."""

from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._state import Sizes, State, record, row_data
from pyml.decomposition._projection import Projection
from pyml.decomposition._scatter import Scatter


@record("decomposition.axes")
class DecompositionState(State):
    """A row is origin + (scores * units) @ components. A unit of zero silences its score.

    `partial_fit` goes on from the `scatter`, which for wide data holds the rows themselves.
    `unexplained` is the variance outside a PCA's components, on the scale of theirs.
    """

    components: Annotated[Floats, "finite[k, d]"]
    singular_values: Annotated[Floats, "finite[k]"]
    explained_variance: Annotated[Floats, "finite[k]"]
    explained_variance_ratio: Annotated[Floats, "finite[k]"]
    mean: Annotated[Floats, "finite[d]"]
    units: Annotated[Floats, "finite[k]"]
    scatter: Scatter | None = row_data()
    unexplained: float | None = None

    @property
    def n_components(self) -> int:
        return len(self.components)

    @cached_property
    def scoring_axes(self) -> Floats:
        """The components divided by their units."""
        factors = np.divide(1, self.units, np.zeros(len(self.units)), where=self.units > 0)
        return self.components * factors[:, None]

    @cached_property
    def about_mean(self) -> Projection:
        return Projection(self.mean, self.scoring_axes)

    @cached_property
    def about_zero(self) -> Projection:
        return Projection(np.zeros(len(self.mean)), self.scoring_axes)

    @cached_property
    def noise_variance(self) -> float:
        """The mean variance of the min(n_rows, n_features) - k components that were left out."""
        kept, share = self.explained_variance.sum(), self.explained_variance_ratio.sum()
        if not (kept > 0 and share > 0):
            return 0.0
        # Each variance is its singular value squared, over n_rows - 1.
        n_rows = 1 + np.rint(np.square(self.singular_values / np.sqrt(kept)).sum())
        if self.n_components >= min(n_rows - 1, len(self.mean)):
            return 0.0
        # Files of release 0.1 have only the shares to tell it.
        left = kept * max(1 / share - 1, 0) if self.unexplained is None else self.unexplained
        return float(left / (min(n_rows, len(self.mean)) - self.n_components))

    def is_sound(self, sizes: Sizes) -> bool:
        return sizes["k"] <= sizes["d"] and 0 <= (self.unexplained or 0) < np.inf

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
