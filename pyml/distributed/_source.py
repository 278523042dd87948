"""Dask collections as a source of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, pairwise
from operator import attrgetter
from typing import Any, Self, TypeVar, cast

import dask.array as da
import numpy as np
from dask.base import is_dask_collection

from pyml._core.arrays import Data
from pyml._core.threads import thread_count
from pyml._data import Columns, open_table
from pyml._source import Block, Blocks, Gathered, Report, Source, Worker, in_memory
from pyml._source.alignment import has_index
from pyml._source.memory import run_here
from pyml._source.source import Encoder, Job
from pyml.distributed._alignment import read_blocks
from pyml.distributed._blocks import DaskBlocks, constant
from pyml.distributed._collections import check_collection, example_row
from pyml.distributed._gather import gather
from pyml.distributed._lockstep import run_actors, start_actors
from pyml.distributed._runner import ClusterRunner, Runner, new_name

_Result = TypeVar("_Result")

TASKS_PER_THREAD = 3  # so that a slow task leaves no thread idle for long


@dataclass
class DaskSource(Source):
    """Each task has one thread. `n_jobs` limits the jobs that run in lockstep."""

    X: Data
    blocks: DaskBlocks[Block]
    columns: Columns
    n_jobs: int | None
    whole = None

    @classmethod
    def of(
        cls, runner: Runner, X: Data, y: Data, weights: Data, n_jobs: int | None, measure: bool
    ) -> Self:
        """See `read_blocks` for `measure`."""
        X = check_collection(X)
        blocks = read_blocks(runner, X, {"y": y, "sample_weight": weights}, measure)
        row = example_row(X, 0)
        if not isinstance(X, da.Array):
            blocks = blocks.map(_in_order, list(X.columns))
        return cls(X, blocks, Columns(row.shape[1], open_table(row).names), n_jobs)

    @property
    def runner(self) -> Runner:
        return self.blocks.runner

    @property
    def n_columns(self) -> int:
        return self.columns.n_features

    @property
    def names(self) -> list[str] | None:
        return self.columns.names

    @property
    def dense_form(self) -> tuple[float, np.dtype[Any]] | None:
        is_dense = isinstance(self.X, da.Array) and isinstance(example_row(self.X, 0), np.ndarray)
        return (self.X.shape[0], self.X.dtype) if is_dense else None

    def numeric(self) -> Source:
        return self.encoded(self.columns, self.columns)

    def plain_numbers(self) -> Source | None:
        dtypes = [self.X.dtype] if isinstance(self.X, da.Array) else self.X.dtypes
        return self.numeric() if all(dtype.kind in "fiub" for dtype in dtypes) else None

    def encoded(self, encoder: Encoder, columns: Columns) -> Source:
        return replace(self, blocks=self.blocks.map(_encoded, shared=encoder), columns=columns)

    def tables(self) -> Source:
        return self  # a task reads its block anew in any case

    def gather(self) -> Gathered:
        return gather(self.blocks)

    def in_row_order(self, vector: Data, name: str) -> Data:
        if not (is_dask_collection(self.X) and (is_dask_collection(vector) or has_index(vector))):
            return vector
        blocks = read_blocks(self.runner, self.X, {name: vector}, measure=True)
        return blocks.map(attrgetter("y")).concatenate()

    def beside(self, X: Data, y: Data, sample_weight: Data) -> Source:
        if is_dask_collection(X):
            return self.of(self.runner, X, y, sample_weight, self.n_jobs, measure=True)
        # Validation rows are often few enough to be given in memory.
        local = in_memory(X, None if y is None else np.asarray(y), sample_weight, 1)
        blocks: DaskBlocks[Block] = DaskBlocks(self.runner, {}, [constant(local.whole)])
        return DaskSource(X, blocks, Columns(local.n_columns, local.names), self.n_jobs)

    def workers(self) -> list[Worker]:
        if not isinstance(self.runner, ClusterRunner):
            return [Worker(thread_count(self.n_jobs), np.inf)]
        return list(self.runner.workers(self.n_jobs).values())

    def spread(
        self,
        blocks: Blocks[Any],
        join: Callable[[list[Any], Any], Any],
        shared: Any,
        task: Callable[[Any, Sequence[Any], int, Report], list[_Result]],
        items: Sequence[Any],
        report: Report,
    ) -> list[_Result]:
        graph, keys = cast(DaskBlocks[Any], blocks).named()
        joined, common = new_name("joined"), new_name("shared")
        graph[common], graph[joined] = constant(shared), (partial(_join, join), common, *keys)
        n_tasks = min(len(items), TASKS_PER_THREAD * self.runner.n_threads)
        bounds = pairwise(index * len(items) // n_tasks for index in range(n_tasks + 1))
        tasks = [(partial(_work, task, items[start:stop]), joined) for start, stop in bounds]
        batches: Blocks[list[_Result]] = DaskBlocks(self.runner, graph, tasks, "task")
        results = [result for batch in batches.collect() for result in batch or []]
        report(len(items))
        return results

    def in_lockstep(
        self,
        jobs: Sequence[Job[_Result]],
        inputs: Sequence[Sequence[tuple[Blocks[Any], int]]],
        report: Report,
    ) -> _Result:
        runner = self.runner
        if not isinstance(runner, ClusterRunner):
            return run_here(jobs, inputs, thread_count(self.n_jobs), report)
        # If workers have left since the jobs were planned, some of the others get several.
        workers = list(islice(cycle(runner.workers(self.n_jobs).items()), len(jobs)))
        distinct = dict(pair for needed in inputs for pair in needed)
        futures = {
            blocks: runner.submit(*cast(DaskBlocks[Any], blocks).named()) for blocks in distinct
        }
        held = [[futures[blocks][index] for blocks, index in needed] for needed in inputs]
        actors = start_actors(runner, [address for address, _ in workers], held)
        del futures, held  # so that each worker is left with its own part alone
        threads = [worker.threads for _, worker in workers]
        result: _Result = run_actors(runner, actors, list(zip(jobs, threads, strict=True)), report)
        return result


def _in_order(block: Block, labels: list[Any]) -> Block:
    """Nothing makes the partitions of a frame list their columns in the same order."""
    return block if list(block.X.columns) == labels else block._replace(X=block.X[labels])


def _encoded(block: Block, encoder: Encoder) -> Block:
    return block._replace(X=encoder.encode(block.X))


def _join(join: Callable[[list[Any], Any], Any], shared: Any, *values: Any) -> Any:
    return join([value for value in values if value is not None], shared)


def _work(task: Callable[..., _Result], items: Sequence[Any], joined: Any) -> _Result:
    return task(joined, items, 1, lambda done: None)
