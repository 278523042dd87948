"""Numbers that stand for a category's levels, and combinations of two columns."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._data import Columns
from pyml._state import Record, Sizes, record, within
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._features.linear_term import LinearTerm
from pyml.tree._features.transforms import OPERATIONS, FeatureTransform


@record("trees.level_lookup")
class LevelLookup(Record):
    """values[level], such as the level's mean target. The last is for gaps and unseen levels.

    With a `partner`, a second category of `width` levels, it is values[level * width + its level].
    """

    column: int
    values: Annotated[Floats, "float[*]"]
    name: str
    partner: int | None = None
    width: int = 1

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,) if self.partner is None else (self.column, self.partner)

    def label(self, labels: list[str]) -> str:
        return f"{self.name}({', '.join(labels[j] for j in self.columns)})"

    def is_sound(self, sizes: Sizes) -> bool:
        has_its_width = self.width == 1 if self.partner is None else 0 < self.width < 2**31
        return has_its_width and len(self.values) > 0 and (len(self.values) - 1) % self.width == 0

    def distinct_levels(self, column: int) -> Indices:
        """Those of one of its columns for which some value is not that of a gap."""
        cells = np.flatnonzero(~np.isclose(self.values, self.values[-1], 0, 0, equal_nan=True))
        return cells // self.width if column == self.column else cells % self.width


@record("trees.column_pair")
class ColumnPair(Record):
    """The sum, product or ratio of two columns, each taken as (x - origin) / scale.

    It is rounded to float32, and is a gap unless it is finite.
    """

    columns: tuple[int, ...]
    operation: str
    origins: tuple[float, ...]
    scales: tuple[float, ...]

    def values(self, matrix: FeatureMatrix) -> Floats:
        return DerivedFeatures((), (self,), None).values(matrix)[:, 0]

    def label(self, labels: list[str]) -> str:
        symbol, scales = "+*/"[OPERATIONS.index(self.operation)], self.scales
        if symbol == "+" and scales[1] < 0:
            symbol, scales = "-", (scales[0], -scales[1])
        first, second = map(_term, [labels[j] for j in self.columns], self.origins, scales)
        return f"{first} {symbol} {second}"

    def is_sound(self, sizes: Sizes) -> bool:
        is_pair = len(self.columns) == len(self.origins) == len(self.scales) == 2
        return is_pair and self.operation in OPERATIONS


@record("trees.derived_features")
class DerivedFeatures(Record):
    """The features follow the encoded columns: the lookups first, and then the pairs."""

    lookups: tuple[LevelLookup, ...]
    pairs: tuple[ColumnPair, ...]
    linear: LinearTerm | None

    @property
    def sources(self) -> list[tuple[int, ...]]:
        """The encoded columns that each feature is made from."""
        return [feature.columns for part in (self.lookups, self.pairs) for feature in part]

    def labels(self, labels: list[str]) -> list[str]:
        """The features' names, given those of the encoded columns."""
        return [feature.label(labels) for part in (self.lookups, self.pairs) for feature in part]

    def values(self, matrix: FeatureMatrix, threads: int = 1) -> Floats:
        """Shape (n_rows, n_features), column by column in memory."""
        out = np.empty((len(self.lookups) + len(self.pairs), 1, matrix.n_rows)).T
        self._transform.fill(matrix, out, threads)
        return out[:, 0]

    def extend(self, matrix: FeatureMatrix, threads: int = 1) -> FeatureMatrix:
        """The encoded columns, and then the features."""
        has_features = self.lookups or self.pairs
        return matrix.with_columns([self.values(matrix, threads)]) if has_features else matrix

    def offsets(self, matrix: FeatureMatrix, threads: int = 1) -> Floats | None:
        """The linear term, of shape (n_rows, n_outputs)."""
        return None if self.linear is None else self.linear.scores(matrix, threads)

    def agrees_with(self, columns: Columns) -> bool:
        """Whether these columns are all there, and of the kinds that are needed."""
        read = [column for sources in self.sources for column in sources]
        categorical = [column for lookup in self.lookups for column in lookup.columns]
        if self.linear is not None:
            read += self.linear.columns.tolist()
            categorical += self.linear.level_effects
        return within(read, columns.n_encoded) and set(categorical) <= columns.n_levels.keys()

    def keep_used(self, is_used: NDArray[np.bool_]) -> Self:
        """Empty the tables of the features that no split uses."""
        pairs = zip(self.lookups, is_used, strict=False)
        lookups = (x if used else replace(x, values=np.full(1, np.nan)) for x, used in pairs)
        return replace(self, lookups=tuple(lookups))

    def needed_levels(self, column: int, n_levels: int) -> NDArray[np.bool_]:
        """Which levels of a category have another effect here than a gap has."""
        as_numbers = [j for pair in self.pairs for j in pair.columns]
        if self.linear is not None:
            as_numbers += self.linear.columns.tolist()
        is_needed = np.full(n_levels, column in as_numbers)
        for lookup in self.lookups:
            if column in lookup.columns:
                is_needed |= np.isin(np.arange(n_levels), lookup.distinct_levels(column))
        if self.linear is not None and (table := self.linear.level_effects.get(column)) is not None:
            is_needed |= (table.take(np.arange(n_levels), axis=0, mode="clip") != table[-1]).any(
                axis=1
            )
        return is_needed

    @cached_property
    def _transform(self) -> FeatureTransform:
        return FeatureTransform(self.lookups, self.pairs)


def _term(label: str, origin: float, scale: float) -> str:
    centred = f"({label} {'-' if origin > 0 else '+'} {abs(origin):.6g})" if origin else label
    return centred if scale == 1 else f"({centred} / {scale:.6g})"
