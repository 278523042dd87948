"""How many observations some weighted rows are worth."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._data import check_choice
from pyml._state import Record, Sizes, record


@record("linear.sample_size")
class SampleSize(Record):
    """The number of rows of positive weight, the sum of the weights, and that of their squares."""

    n_rows: float
    total_weight: float
    squared_weight: float

    @staticmethod
    def sums(weights: Floats) -> tuple[float, float, float]:
        """The fields for one block of rows, which add up over the blocks."""
        return int(np.count_nonzero(weights)), float(weights.sum()), float(weights @ weights)

    def is_sound(self, sizes: Sizes) -> bool:
        return all(0 < value < np.inf for value in self.export().values())

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        return self.total_weight / self.squared_weight * self.total_weight

    @property
    def has_equal_weights(self) -> bool:
        return self.effective_rows >= self.n_rows * (1 - 1e-9)  # the sums are rounded

    def read_as(self, weights: str) -> "SampleSize":
        """The size under the `weights` argument of `summary()`."""
        if check_choice("weights", weights, ("relative", "counts")) == "relative":
            return self
        return SampleSize(self.total_weight, self.total_weight, self.total_weight)

    def degrees_of_freedom(self, n_terms: int) -> float:
        """The rows less the terms, which must leave some."""
        if self.n_rows <= n_terms * (1 + 1e-12):
            raise ValueError(
                f"summary() needs positive degrees of freedom, but there are {n_terms} terms and "
                f"{self.n_rows:g} rows."
            )
        return float(self.n_rows - n_terms)

    def facts(self) -> dict[str, float]:
        facts = {"rows": float(self.n_rows)}
        return facts if self.has_equal_weights else facts | {"effective rows": self.effective_rows}
