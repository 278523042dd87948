"""The columns that a step reads, whether the user feeds them or an earlier step computes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from pyml._data.cells import Level
from pyml.export._graph.values import Value, concatenate


class Feed(NamedTuple):
    """How a column is given: what it holds, in which type, and what stands for a gap."""

    holds: str
    dtype: type[Any]
    gap: str | int
    levels: Sequence[Level] = ()


NUMBERS = Feed("numbers", np.float64, "NaN")


class Origin(Protocol):
    """Where some columns come from. If `is_single`, pyml would hold their numbers as float32."""

    @property
    def is_single(self) -> bool: ...

    def numbers(self, positions: list[int]) -> Value:
        """A matrix of doubles."""

    def vector(self, position: int, feed: Feed) -> Value:
        """One column, of the feed's type."""


@dataclass(frozen=True, eq=False)
class Computed:
    """A matrix of doubles in the graph."""

    matrix: Value
    n_columns: int
    is_single: bool

    def numbers(self, positions: list[int]) -> Value:
        is_whole = len(positions) == self.n_columns and positions == list(range(self.n_columns))
        return self.matrix if is_whole else self.matrix.columns(positions)

    def vector(self, position: int, feed: Feed) -> Value:
        if feed.dtype is not np.float64:
            raise ValueError(f"A step reads {feed.holds} where the one before it gives numbers.")
        return self.matrix.columns(position)


@dataclass(frozen=True)
class Table:
    """The origin of each column, and its position there."""

    columns: list[tuple[Origin, int]]

    @classmethod
    def of(cls, matrix: Value, n_columns: int, is_single: bool = False) -> Self:
        """A step's result, which is rounded if pyml would give it as float32."""
        origin = Computed(matrix.rounded_to_single() if is_single else matrix, n_columns, is_single)
        return cls([(origin, j) for j in range(n_columns)])

    @classmethod
    def joined(cls, tables: Iterable["Table"]) -> Self:
        return cls([column for table in tables for column in table.columns])

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def is_single(self) -> bool:
        return all(origin.is_single for origin, _ in self.columns)

    def select(self, positions: Iterable[int]) -> Self:
        return type(self)([self.columns[j] for j in positions])

    def replaced(self, positions: Iterable[int], matrix: Value) -> Self:
        """With the columns of a matrix in these places."""
        places, columns = list(positions), self.columns.copy()
        for j, column in zip(places, self.of(matrix, len(places)).columns, strict=True):
            columns[j] = column
        return type(self)(columns)

    def numbers(self) -> Value:
        """All the columns, as a matrix of doubles."""
        runs = groupby(self.columns, itemgetter(0))
        return concatenate([origin.numbers([j for _, j in run]) for origin, run in runs])

    def vector(self, position: int, feed: Feed = NUMBERS) -> Value:
        origin, j = self.columns[position]
        return origin.vector(j, feed)
