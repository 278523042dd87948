"""The rows that a fit learns from, or validates on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Indices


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

    def rows_by_block(self, sizes: list[int]) -> Sequence[Indices | None]:
        """`rows`, counted within each block of a table whose blocks have these sizes."""
        if self.rows is None:
            return [None] * len(sizes)
        starts = np.cumsum([0, *sizes[:-1]])
        parts = np.split(self.rows, np.searchsorted(self.rows, starts[1:]))
        return [rows - start for rows, start in zip(parts, starts, strict=True)]
