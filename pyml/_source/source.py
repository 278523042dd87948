"""The rows of one fit, and the workers that hold them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from pyml._core.arrays import Data, Floats, Indices, Matrix
from pyml._data import Columns, Survey
from pyml._source.blocks import Block, Blocks
from pyml._source.lockstep import Pooled

_Result = TypeVar("_Result")

# Is told how many steps are done.
Report: TypeAlias = Callable[[int], None]

# Given its blocks' values, its threads and where to report, gives one worker's computation.
Job: TypeAlias = Callable[[list[Any], int, Report], Pooled[_Result]]


class Encoder(Protocol):
    """Turns a block's X into a matrix."""

    def encode(self, X: Data) -> Matrix: ...


class Worker(NamedTuple):
    """The threads and the bytes that one process may use."""

    threads: int
    memory: float


@dataclass
class Gathered:
    """y and the weights of all rows. The `blocks` are the same rows in every later pass.

    `take(rows)` gives some rows of X, listed in rising order, in the container of its blocks.
    """

    blocks: Blocks[Block]
    sizes: list[int]
    y: Data
    weights: Floats | None
    take: Callable[[Indices], Data]

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        """The first row of each block."""
        return np.cumsum([0, *self.sizes[:-1]]).tolist()  # type: ignore[no-any-return]


class Source(ABC):
    """The input of one fit. X and y are as the user gave them, until `numeric` or `tables`."""

    blocks: Blocks[Block]
    whole: Block | None  # all rows, if they are in this process: for methods that need them so

    @property
    @abstractmethod
    def n_columns(self) -> int:
        """The width of X."""

    @property
    @abstractmethod
    def names(self) -> list[str] | None:
        """The names of its columns."""

    @property
    @abstractmethod
    def dense_form(self) -> tuple[float, np.dtype[Any]] | None:
        """The length and type of X, if it is a dense array. NaN is a length not yet counted."""

    @abstractmethod
    def numeric(self) -> "Source":
        """With X as a checked matrix. NaN and infinity are left to the first real pass."""

    @abstractmethod
    def plain_numbers(self) -> "Source | None":
        """`numeric`, if the types of X say that it holds nothing but numbers."""

    @abstractmethod
    def encoded(self, encoder: Encoder, columns: Columns) -> "Source":
        """With X as the encoder gives it, which is in these columns."""

    @abstractmethod
    def tables(self) -> "Source":
        """With X in a form that `Columns` reads quickly more than once, and that has a shape."""

    def learn_columns(self, declared: Any = None) -> Columns:
        """The kinds and levels of all rows. `declared` is a model's `categorical_features`."""
        if self.whole is not None:
            return Columns.learn(self.whole.X, declared, self.whole.weights)
        return Columns.from_survey(self.blocks.map(_survey, declared).reduce(Survey.merge))

    @abstractmethod
    def gather(self) -> Gathered:
        """Bring the vectors to this process, in one pass."""

    def in_row_order(self, vector: Data, name: str) -> Data:
        """A further argument with a value for each row, in this process, matched as y is."""
        return vector

    @abstractmethod
    def beside(self, X: Data, y: Data, sample_weight: Data) -> "Source":
        """Other rows, such as a validation set, for the same workers."""

    @abstractmethod
    def workers(self) -> list[Worker]:
        """The processes that `in_lockstep` can use, those with the most threads first."""

    @abstractmethod
    def spread(
        self,
        blocks: Blocks[Any],
        join: Callable[[list[Any], Any], Any],
        shared: Any,
        task: Callable[[Any, Sequence[Any], int, Report], list[_Result]],
        items: Sequence[Any],
        report: Report,
    ) -> list[_Result]:
        """Work through items that each need all the rows, and return a result for each, in order.

        `join(values, shared)` runs once. Then `task(joined, some_items, threads, report)` runs on
        each worker that is free.
        """

    @abstractmethod
    def in_lockstep(
        self,
        jobs: Sequence[Job[_Result]],
        inputs: Sequence[Sequence[tuple[Blocks[Any], int]]],
        report: Report,
    ) -> _Result:
        """Run a job on each of the first `workers`, and return the result on which they agree.

        Job i keeps its state throughout. `inputs[i]` lists the values that it gets, by position.
        """


def _survey(block: Block, declared: Any) -> Survey:
    return Survey.of(block.X, declared, block.weights)


def overlaps(sizes: list[int], start: int, stop: int) -> list[tuple[int, slice]]:
    """The blocks that hold some of the rows from `start` to `stop`, and which of their rows."""
    ends = np.cumsum(sizes)
    touched = range(ends.searchsorted(start, "right"), ends.searchsorted(stop) + 1)
    firsts = {block: int(ends[block]) - sizes[block] for block in touched if sizes[block]}
    return [(block, slice(max(start - first, 0), stop - first)) for block, first in firsts.items()]
