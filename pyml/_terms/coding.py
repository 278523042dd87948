"""Which terms each column of a table gives."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import field, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import GAP, Columns
from pyml._state import Record, record, within


@record("terms.coding")
class Coding(Record):
    """The vectors have an entry for each encoded column of a `Columns`, calendar parts included.

    A column in `indicated` gives a 0/1 term for each listed value, and none for its reference. Any
    other gives the term x / scale, where `mean` stands in for a gap. If `flags_gaps`, one more 0/1
    term follows.

    `omitted` lists the values, or GAP, that were seen and yet have no term. Later batches add none
    for them, nor for any value of a column that is `closed`.
    """

    mean: Annotated[Floats, "finite[e]"]
    scale: Annotated[Floats, "positive[e]"]
    flags_gaps: Annotated[NDArray[np.bool_], "bool[e]"]
    indicated: dict[int, list[int]] = field(default_factory=dict)
    references: dict[int, int] = field(default_factory=dict)
    closed: list[int] = field(default_factory=list)
    omitted: dict[int, list[int]] = field(default_factory=dict)

    @classmethod
    def of_numbers(cls, mean: Floats) -> Self:
        """Each column is its own term."""
        return cls(mean, np.ones(len(mean)), np.zeros(len(mean), bool))

    def suits(self, columns: Columns) -> bool:
        """Whether a coding from a file can be used on these columns."""
        n_values = columns.n_values
        return (
            columns.others is not None
            and len(self.mean) == columns.n_encoded
            and columns.n_levels.keys() <= self.indicated.keys() <= n_values.keys()
            and self.references.keys() <= self.indicated.keys()
            and within(list(self.omitted), len(self.mean))
            and all(within(v, n_values.get(k, 0), GAP) for k, v in self.omitted.items())
            and all(within(self.known_values(k), n_values[k]) for k in self.indicated)
        )

    def without(self, terms: Iterable[tuple[int, int]]) -> Self:
        """Omit the terms of these columns and values."""
        flags_gaps = self.flags_gaps.copy()
        indicated, omitted = deepcopy(self.indicated), deepcopy(self.omitted)
        for column, value in terms:
            omitted.setdefault(column, []).append(value)
            if value == GAP:
                flags_gaps[column] = False
            else:
                indicated[column].remove(value)
        return replace(self, flags_gaps=flags_gaps, indicated=indicated, omitted=omitted)

    def known_values(self, column: int) -> list[int]:
        """The reference of an indicated column, if it has one, and the values with a term."""
        reference = [self.references[column]] if column in self.references else []
        return reference + self.indicated[column]
