"""What the scalers and the table encoder keep from a fit."""

from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from pyml._core.arrays import Floats
from pyml._data import Columns
from pyml._state import Sizes, State, record
from pyml._terms import Coding, Terms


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
    coding: Coding

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.columns, self.coding)

    def is_sound(self, sizes: Sizes) -> bool:
        return self.coding.suits(self.columns)

    @classmethod
    def from_format_1(cls, old: dict[str, Any], columns: Columns) -> Self:
        indicated = {j: list(range(count)) for j, count in columns.n_levels.items()}
        flags_gaps = old["had_gaps_"] & ~np.isin(np.arange(columns.n_features), list(indicated))
        return cls(columns, Coding(old["mean_"], old["scale_"], flags_gaps, indicated))
