"""Rows in memory: one block, with all the threads."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy import sparse

from pyml._core.arrays import Data, Indices
from pyml._core.threads import thread_count
from pyml._data import check_features, check_weights
from pyml._data.tables import read_table, table_columns
from pyml._source.blocks import Block, Blocks
from pyml._source.lockstep import alone
from pyml._source.source import Gathered, Job, Report, Source, Worker

_Value = TypeVar("_Value", covariant=True)
_Result = TypeVar("_Result")


def in_memory(X: Data, y: Data, sample_weight: Data, n_jobs: int | None) -> Source:
    """The source for the arguments of `fit`. Nothing is copied."""
    weights = None if sample_weight is None else check_weights(sample_weight, _count_rows(X))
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

    def __init__(self, whole: Block) -> None:
        self.whole, self.blocks = whole, OneBlock(whole)

    @cached_property
    def _header(self) -> tuple[int, list[str] | None]:
        X = self.whole.X
        if hasattr(X, "shape"):
            return table_columns(X)
        table = read_table(X)
        return table.shape[1], table.names

    @property
    def n_columns(self) -> int:
        return self._header[0]

    @property
    def names(self) -> list[str] | None:
        return self._header[1]

    @property
    def dense_form(self) -> tuple[float, np.dtype[Any]] | None:
        X = self.whole.X
        return (len(X), X.dtype) if isinstance(X, np.ndarray) else None

    def numeric(self) -> Source:
        number, X, y, weights, threads = self.whole
        matrix, names = check_features(X)
        source = self if matrix is X else MemorySource(Block(number, matrix, y, weights, threads))
        source.__dict__.setdefault("_header", (matrix.shape[1], names))
        return source

    def gather(self) -> Gathered:
        _, X, y, weights, _ = self.whole
        return Gathered(self.blocks, [_count_rows(X)], y, weights, partial(take_rows, X))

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


def take_rows(X: Data, rows: Indices) -> Data:
    """Some rows of a frame or a matrix, listed in rising order."""
    if len(rows) == _count_rows(X):
        return X
    if is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)[rows].to_native()
    if isinstance(X, Sequence):
        return [X[row] for row in rows]
    return (sparse.csr_array(X) if sparse.issparse(X) else np.asanyarray(X))[rows]


def _count_rows(X: Data) -> int:
    shape = getattr(X, "shape", ())
    return int((shape if len(shape) == 2 and shape[0] else read_table(X).shape)[0])
