"""What the choice of terms needs to know of some rows, as a statistic that merges."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Matrix
from pyml._data import GAP, Columns
from pyml._errors import ColumnError
from pyml._moments import column_moments
from pyml._moments.pooling import Pool
from pyml._source import Block, Source
from pyml._terms.cells import Cells
from pyml._terms.coding import Coding
from pyml._terms.column_statistics import column_statistics


class Profile(NamedTuple):
    """Of each encoded column, in the rows of positive weight.

    Numbers have the weight and the moments of their filled cells. Categories and calendar parts
    have the weight and the count of each value. Dates have their earliest and their latest.
    """

    total_weight: Floats
    origin: Floats
    offset: Floats
    deviation: Floats
    n_rows: int
    n_gaps: Floats
    value_weights: dict[int, Floats]
    value_counts: dict[int, Floats]
    earliest: Floats
    latest: Floats

    @classmethod
    def of(cls, source: Source, columns: Columns) -> Self:
        profile: Self = source.blocks.map(cls.of_block, shared=columns).reduce(cls.merge)
        return profile

    @classmethod
    def of_block(cls, block: Block, columns: Columns) -> Self | None:
        if not block.has_weight:
            return None
        derived = enumerate(columns.derived, columns.n_features)
        days = [k for k, (_, part) in derived if part == "day of year"]
        cells, weights = Cells.of(block.X, columns, "pyml", days), block.weights
        counted = None if weights is None or weights.all() else weights > 0
        statistics = np.zeros((4, columns.n_encoded))
        statistics[:, cells.numbered] = _describe(cells, columns, block)
        mean, deviation, weight, n_gaps = statistics
        value_weights, value_counts, n_values = {}, {}, columns.n_values
        for k, levels in cells.levels.items():
            counts = levels.sums(n_values[k], None if counted is None else counted.astype(float))
            totals = counts if weights is None else levels.sums(n_values[k], weights)
            value_weights[k], value_counts[k] = totals[: n_values[k]], counts[: n_values[k]]
            n_gaps[k] = counts[GAP] if k < columns.n_features else 0  # a date tells of its own
        n_gaps[days] = 0
        earliest, latest = np.full((2, columns.n_features), np.nan)
        for j in {j for j, _ in columns.derived}:
            times = cells.numbers[:, cells.numbered.searchsorted(j)]
            times = times if counted is None else times[counted]
            earliest[j], latest[j] = np.fmin.reduce(times), np.fmax.reduce(times)
        moments = weight, mean, 0 * mean, deviation
        n_rows = block._replace(X=cells.numbers).n_counted
        return cls(*moments, n_rows, n_gaps, value_weights, value_counts, earliest, latest)

    def merge(self, other: Self) -> Self:
        pool = Pool.of([self, other])
        return type(self)(
            pool.total_weight,
            pool.origin,
            pool.offset,
            np.sqrt(pool.variance([self.deviation**2, other.deviation**2])),
            self.n_rows + other.n_rows,
            self.n_gaps + other.n_gaps,
            {k: totals + other.value_weights[k] for k, totals in self.value_weights.items()},
            {k: counts + other.value_counts[k] for k, counts in self.value_counts.items()},
            np.fmin(self.earliest, other.earliest),
            np.fmax(self.latest, other.latest),
        )

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def has_gaps(self) -> NDArray[np.bool_]:
        return self.n_gaps > 0

    def seen(self, column: int) -> list[int]:
        """The values that some row holds, in rising order."""
        values: list[int] = np.flatnonzero(self.value_counts[column]).tolist()
        return values

    def commonest(self, column: int) -> list[int]:
        """Those values by falling weight."""
        seen, totals = np.array(self.seen(column), np.intp), self.value_weights[column]
        shares = (totals[seen] / totals.sum()).astype(np.float32)  # so that ties hold at any scale
        values: list[int] = seen[np.argsort(-shares, kind="stable")].tolist()
        return values

    def with_references(self, coding: Coding, columns: Columns, chosen: list[int]) -> Coding:
        """The chosen columns lose the term of their commonest value, or their first if ordered.

        Their gaps get a term, which would otherwise pass for the reference.
        """
        indicated, references = dict(coding.indicated), {}
        ordered = {*columns.ordered, *range(columns.n_features, columns.n_encoded)}
        for k in filter(indicated.get, chosen):
            references[k] = min(indicated[k]) if k in ordered else self.commonest(k)[0]
            indicated[k] = [value for value in indicated[k] if value != references[k]]
        flags_gaps = coding.flags_gaps.copy()
        flags_gaps[list(references)] = self.has_gaps[list(references)]
        return replace(coding, flags_gaps=flags_gaps, indicated=indicated, references=references)


def _describe(cells: Cells, columns: Columns, block: Block) -> Matrix:
    """The mean, deviation and weight of the filled cells of each number, and its count of gaps."""
    numbers, weights = cells.numbers, block.weights
    if not len(cells.find_gaps(columns)) and isinstance(numbers, np.ndarray):
        try:  # several times quicker
            moments = column_moments(numbers, weights, block.threads)
            parts = moments.mean, np.sqrt(moments.variance), moments.total_weight, 0
            return np.broadcast_arrays(*parts)
        except ColumnError:
            pass  # their squares are out of range
    weights = np.ones(numbers.shape[0]) if weights is None else weights
    mean, deviation, share, n_gaps = column_statistics(numbers, weights)
    return mean, deviation, share * weights.sum(), n_gaps
