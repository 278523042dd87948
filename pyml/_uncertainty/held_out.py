"""A model's predictions for training rows that it had not learned from."""

from typing import Annotated

from pyml._core.arrays import Floats, Indices
from pyml._state import Record, Sizes, record


@record("uncertainty.held_out")
class HeldOut(Record):
    """For some `rows` of the X of `fit`: a column for each target, or each class's probability.

    This tells of single rows, so a state keeps it as `row_data`.
    """

    rows: Annotated[Indices, "index[*]"]
    predictions: Annotated[Floats, "float[*, *]"]

    def is_sound(self, sizes: Sizes) -> bool:
        return len(self.rows) == len(self.predictions)
