"""A linear model on softly clipped columns and on levels, to which the trees are added."""

from functools import cached_property
from typing import Annotated

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._state import Record, Sizes, record
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._features.transforms import LinearTransform


@record("trees.linear_term")
class LinearTerm(Record):
    """A sum of one term for each of some encoded columns. Each term has a mean of 0 in training.

    Numeric column columns[j] gives slopes[j] * soft_clip(x, centres[j], scales[j]) - means[j], or
    for a gap, gap_effects[j] - means[j]. A category gives its level's row of `level_effects`, whose
    last row is for gaps and unseen levels.
    """

    columns: Annotated[Indices, "index[*]"]
    centres: Annotated[Floats, "finite[*]"]
    scales: Annotated[Floats, "positive[*]"]
    slopes: Annotated[Floats, "finite[*, k]"]
    gap_effects: Annotated[Floats, "finite[*, k]"]
    means: Annotated[Floats, "finite[*, k]"]
    level_effects: dict[int, Annotated[Floats, "finite[*, k]"]]

    def scores(self, matrix: FeatureMatrix, threads: int = 1) -> Floats:
        """Shape (n_rows, n_outputs)."""
        out = np.zeros((matrix.n_rows, self.slopes.shape[1]))
        self._transform.fill(matrix, out[..., None], threads)
        return out

    def terms(self, matrix: FeatureMatrix, threads: int = 1) -> Floats:
        """Shape (n_rows, n_outputs, n_columns)."""
        out = np.zeros((matrix.n_rows, self.slopes.shape[1], matrix.n_columns))
        self._transform.fill(matrix, out, threads)
        return out

    def is_sound(self, sizes: Sizes) -> bool:
        by_column = self.centres, self.scales, self.slopes, self.gap_effects, self.means
        return all(len(array) == len(self.columns) for array in by_column) and all(
            map(len, self.level_effects.values())
        )

    @cached_property
    def _transform(self) -> LinearTransform:
        return LinearTransform(self)
