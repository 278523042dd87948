"""What the scalers and the table encoder keep from a fit."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._data.dates import MOST_CALENDAR_VALUES
from pyml._state import Sizes, State, record, within


@record("preprocessing.scaler")
class ScalerState(State):
    mean: Annotated[Floats, "finite[d]"]
    scale: Annotated[Floats, "positive[d]"]

    def is_sound(self, sizes: Sizes) -> bool:
        return self.columns.others is None

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        return cls(columns, old["mean_"], old["scale_"])


@record("preprocessing.table_encoder")
class EncoderState(State):
    """The vectors have an entry for each encoded column, calendar parts included.

    `indicated` lists, for each of those that is one-hot encoded, the values that get a column.
    """

    mean: Annotated[Floats, "finite[e]"]
    scale: Annotated[Floats, "positive[e]"]
    had_gaps: Annotated[NDArray[np.bool_], "bool[e]"]
    indicated: dict[int, list[int]]

    def is_sound(self, sizes: Sizes) -> bool:
        n_levels, n_encoded = self.columns.n_levels, self.columns.n_encoded
        is_whole = sizes["e"] == n_encoded and n_levels.keys() <= self.indicated.keys()
        return is_whole and all(
            0 <= column < n_encoded and within(values, n_levels.get(column, MOST_CALENDAR_VALUES))
            for column, values in self.indicated.items()
        )

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        indicated = {j: list(range(count)) for j, count in columns.n_levels.items()}
        return cls(columns, old["mean_"], old["scale_"], old["had_gaps_"], indicated)
