"""How many observations some weighted rows are worth."""

from typing import NamedTuple

from pyml._data import check_choice


class SampleSize(NamedTuple):
    """The number of rows of positive weight, the sum of the weights, and that of their squares."""

    n_rows: float
    total_weight: float
    squared_weight: float

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        return self.total_weight**2 / self.squared_weight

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
