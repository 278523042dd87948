"""The level of each row of a categorical column."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._data.codes import recode, sum_by_code

# These count from the end of a table that has an entry for each level and two more.
UNSEEN, GAP = -2, -1


@dataclass(frozen=True)
class Levels:
    """Row i holds the level at the position `values[codes[i]]`, or an unseen one, or a gap."""

    values: Indices
    codes: NDArray[Any]

    N_SPECIAL: ClassVar[int] = 2

    def sums(self, n_levels: int, weights: Floats | None) -> Floats:
        """A table of the weight, or else the count, of the rows that hold each level."""
        sums = np.zeros(n_levels + self.N_SPECIAL)
        np.add.at(sums, self.values, sum_by_code(self.codes, len(self.values), weights))
        return sums

    def recode(self, table: NDArray[Any], out: NDArray[Any]) -> None:
        """Write each row's entry of a table."""
        recode(self.codes, table[self.values], out)
