"""The rows that a fit learns from, or validates on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Indices

LEAST_WEIGHT = 1e-30  # of the heaviest row's; a leaf's weight must stay positive in float32


def rounded_ratios(weights: Floats | None, bits: int) -> Floats | None:
    """Each weight over the largest, to so few bits that the rounding of a rescaling is lost.

    Trees are chaotic: a change in the last bit of one weight can turn a tie, and all below it.
    """
    if weights is None:
        return None
    fractions, exponents = np.frexp(np.maximum(weights / weights.max(), LEAST_WEIGHT))
    # The offset is irrational, so no ratio of round numbers lies on the edge between two steps.
    steps = np.floor(np.ldexp(fractions, bits) + (math.sqrt(2) - 1))
    return np.where(weights > 0, np.ldexp(steps, exponents - bits), 0)


class RowSubset(NamedTuple):
    """Some of a table's rows (None is all), with their targets and their positive weights."""

    n_table_rows: int
    rows: Indices | None
    targets: Floats
    weights: Floats | None

    @classmethod
    def of(cls, targets: Floats, weights: Floats | None) -> "RowSubset":
        whole = cls(len(targets), None, targets, weights)
        if weights is None:
            return whole
        part = whole if weights.all() else whole.take(np.flatnonzero(weights))
        return part._replace(weights=None) if np.all(part.weights == 1) else part

    def take(self, kept: Indices) -> "RowSubset":
        rows = kept if self.rows is None else self.rows[kept]
        return RowSubset(
            self.n_table_rows,
            rows,
            self.targets[kept],
            None if self.weights is None else self.weights[kept],
        )

    def row_numbers(self) -> Indices:
        return np.arange(self.n_table_rows) if self.rows is None else self.rows

    def rows_by_block(self, sizes: list[int]) -> Sequence[Indices | None]:
        """`rows`, counted within each block of a table whose blocks have these sizes."""
        if self.rows is None:
            return [None] * len(sizes)
        starts = np.cumsum([0, *sizes[:-1]])
        parts = np.split(self.rows, np.searchsorted(self.rows, starts[1:]))
        return [rows - start for rows, start in zip(parts, starts, strict=True)]
