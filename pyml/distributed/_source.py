"""Dask collections as a source of rows."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice, pairwise
from typing import Any, TypeVar, cast

import numpy as np
from dask.base import is_dask_collection

from pyml._core.arrays import Data
from pyml._core.threads import thread_count
from pyml._source import Block, Blocks, Gathered, Report, Source, Worker, in_memory
from pyml._source.memory import run_here
from pyml._source.source import Job
from pyml.distributed import _rows
from pyml.distributed._blocks import DaskBlocks, constant
from pyml.distributed._dataset import Dataset
from pyml.distributed._lockstep import run_actors, start_actors
from pyml.distributed._runner import ClusterRunner, new_name

_Result = TypeVar("_Result")

TASKS_PER_THREAD = 3  # so that a slow task leaves no thread idle for long


class DaskSource(Source):
    """Each task has one thread. `n_jobs` limits the jobs that run in lockstep."""

    blocks: DaskBlocks[Block]

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        self.data, self.n_jobs = data, n_jobs
        self.blocks, self.whole, self.runner = data.blocks, None, data.blocks.runner

    @property
    def n_columns(self) -> int:
        return self.data.n_columns

    @property
    def names(self) -> list[str] | None:
        return self.data.names

    @property
    def dense_form(self) -> tuple[float, np.dtype[Any]] | None:
        return self.data.dense_form

    def numeric(self) -> Source:
        return DaskSource(self.data.numeric(), self.n_jobs)

    def tables(self) -> Source:
        return self  # a task reads its block anew in any case

    def gather(self) -> Gathered:
        found = _rows.Gathered.of(self.data)
        return Gathered(found.blocks, found.sizes, found.y, found.weights, found.take)

    def beside(self, X: Data, y: Data, sample_weight: Data) -> Source:
        if is_dask_collection(X):
            return DaskSource(Dataset.of(self.runner, X, y, sample_weight, True), self.n_jobs)
        # Validation rows are often few enough to be given in memory.
        local = in_memory(X, None if y is None else np.asarray(y), sample_weight, 1)
        blocks: DaskBlocks[Block] = DaskBlocks(self.runner, {}, [constant(local.whole)])
        return DaskSource(Dataset(blocks, local.n_columns, local.names), self.n_jobs)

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
        workers = list(
            islice(cycle(runner.workers(self.n_jobs).items()), len(jobs))
        )  # some may have left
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


def _join(join: Callable[[list[Any], Any], Any], shared: Any, *values: Any) -> Any:
    return join([value for value in values if value is not None], shared)


def _work(task: Callable[..., _Result], items: Sequence[Any], joined: Any) -> _Result:
    return task(joined, items, 1, lambda done: None)
