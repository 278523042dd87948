"""Rows in memory: one block, with all the threads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from pyml._core.arrays import Data, Indices
from pyml._core.threads import thread_count
from pyml._data import Columns, check_features, check_weights, open_table
from pyml._folds import indexable, take_rows
from pyml._linalg import CodedMatrix
from pyml._source.alignment import computed
from pyml._source.blocks import Block, Blocks
from pyml._source.lockstep import alone
from pyml._source.source import Encoder, Gathered, Job, Report, Source, Worker

_Value = TypeVar("_Value", covariant=True)
_Result = TypeVar("_Result")


def in_memory(X: Data, y: Data, sample_weight: Data, n_jobs: int | None) -> Source:
    """The source for the arguments of `fit`. Nothing is copied."""
    X, y, sample_weight = computed(X, y=y, sample_weight=sample_weight)
    weights = None if sample_weight is None else check_weights(sample_weight, shape_of(X)[0])
    return MemorySource(Block(0, X, y, weights, thread_count(n_jobs)))


class OneBlock(Blocks[_Value]):
    """A value that is at hand, so that every function is called at once."""

    def __init__(self, value: Any) -> None:
        self.value: _Value = value

    def map(
        self,
        function: Callable[..., _Result | None],
        *arguments: Any,
        each: Sequence[Any] | None = None,
        shared: Any = None,
    ) -> Blocks[_Result]:
        if each is not None:
            arguments = (each[0], *arguments)
        if shared is not None:
            arguments = (shared, *arguments)
        return OneBlock(None if self.value is None else function(self.value, *arguments))

    def collect(self) -> list[_Value | None]:
        return [self.value]

    def reduce_lists(self, merge: Callable[[list[Any]], Any], n_values: int) -> _Value:
        if self.value is None:
            raise ValueError("sample_weight is zero in every row.")
        return self.value

    def kept(self, n_bytes: float) -> Self:
        return self


class MemorySource(Source):
    whole: Block

    def __init__(self, whole: Block, header: tuple[int, list[str] | None] | None = None) -> None:
        self.whole, self.blocks, self.header = whole, OneBlock(whole), header

    @property
    def n_columns(self) -> int:
        return self._read_header()[0]

    @property
    def names(self) -> list[str] | None:
        return self._read_header()[1]

    @property
    def dense_form(self) -> tuple[float, np.dtype[Any]] | None:
        X = self.whole.X
        return (len(X), X.dtype) if isinstance(X, np.ndarray) else None

    def numeric(self) -> Source:
        number, X, y, weights, threads, _ = self.whole
        matrix, names = check_features(X)
        return MemorySource(Block(number, matrix, y, weights, threads), (matrix.shape[1], names))

    def plain_numbers(self) -> Source | None:
        X = self.whole.X
        if type(X) is np.ndarray and X.dtype.kind == "f":
            return self.numeric()
        table = open_table(X)
        return MemorySource(self.whole._replace(X=table)).numeric() if table.is_numeric() else None

    def encoded(self, encoder: Encoder, columns: Columns) -> Source:
        block = self.whole._replace(X=encoder.encode(self.whole.X))
        return MemorySource(block, (columns.n_features, columns.names))

    def tables(self) -> Source:
        return MemorySource(self.whole._replace(X=open_table(self.whole.X)))

    def gather(self) -> Gathered:
        _, X, y, weights, *_ = self.whole
        return Gathered(self.blocks, [shape_of(X)[0]], y, weights, partial(rows_in_order, X))

    def beside(self, X: Data, y: Data, sample_weight: Data) -> Source:
        return in_memory(X, y, sample_weight, self.whole.threads)

    def workers(self) -> list[Worker]:
        return [Worker(self.whole.threads, np.inf)]

    def spread(
        self,
        blocks: Blocks[Any],
        join: Callable[[list[Any], Any], Any],
        shared: Any,
        task: Callable[[Any, Sequence[Any], int, Report], list[_Result]],
        items: Sequence[Any],
        report: Report,
    ) -> list[_Result]:
        return task(join(blocks.collect(), shared), items, self.whole.threads, report)

    def in_lockstep(
        self,
        jobs: Sequence[Job[_Result]],
        inputs: Sequence[Sequence[tuple[Blocks[Any], int]]],
        report: Report,
    ) -> _Result:
        return run_here(jobs, inputs, self.whole.threads, report)

    def _read_header(self) -> tuple[int, list[str] | None]:
        if self.header is None:
            table = open_table(self.whole.X)
            self.header = table.shape[1], table.names
        return self.header


def run_here(
    jobs: Sequence[Job[_Result]],
    inputs: Sequence[Sequence[tuple[Blocks[Any], int]]],
    threads: int,
    report: Report,
) -> _Result:
    """`Source.in_lockstep`, where this process is the only worker."""
    [job], [needed] = jobs, inputs
    values = {blocks: blocks.collect() for blocks in dict(needed)}
    return alone(job([values[blocks][index] for blocks, index in needed], threads, report))


def rows_in_order(X: Data, rows: Indices) -> Data:
    """Some rows, listed in rising order, as a frame, a matrix or a dict of columns."""
    table = open_table(X)
    if len(rows) == table.shape[0]:
        return X
    return take_rows(indexable(table), rows)


def shape_of(X: Data) -> tuple[int, int]:
    """Of X as the user gave it, or encoded."""
    return X.shape if isinstance(X, CodedMatrix) else open_table(X).shape
