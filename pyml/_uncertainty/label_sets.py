"""The smallest sets of labels that hold the true one with a given chance (Sadinle et al., 2019)."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._state import Record, Sizes, record
from pyml._uncertainty.quantiles import (
    LEVELS,
    effective_rows,
    quantile_at,
    quantile_table,
    tail_share,
)


@record("uncertainty.label_sets")
class LabelSets(Record):
    """The quantiles of the probability that held-out rows were given for their own label."""

    quantiles: Annotated[Floats, "finite[*]"]
    n_rows: float

    @classmethod
    def fit(cls, probabilities: Floats, codes: Indices, weights: Floats | None) -> Self:
        """From held-out rows and their weights, which may be zero."""
        weights = np.ones(len(codes)) if weights is None else weights / weights.max()
        rows = np.flatnonzero(weights)
        own = probabilities[rows, codes[rows]]
        return cls(quantile_table(own, weights[rows]), effective_rows(weights))

    def members(self, probabilities: Floats, coverage: float) -> NDArray[np.bool_]:
        """The likeliest label is always among them."""
        least = quantile_at(self.quantiles, tail_share(coverage, self.n_rows, 1))
        return np.asarray(probabilities >= np.minimum(least, probabilities.max(axis=1))[:, None])

    def is_sound(self, sizes: Sizes) -> bool:
        return len(self.quantiles) == len(LEVELS)
