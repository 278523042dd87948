"""Blocks as Dask tasks. Nothing is computed until their values are asked for."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from dask.utils import funcname

from pyml._core.threads import own_threads
from pyml._source import Blocks
from pyml.distributed._runner import ClusterRunner, Graph, Runner, new_name

_Block = TypeVar("_Block", covariant=True)
_Result = TypeVar("_Result")

FAN_IN, MERGED_VALUES = 16, 2**23  # the most statistics that one task merges, and their values
KEPT_SHARE = 0.25  # of the cluster's memory


@dataclass(frozen=True, eq=False)
class DaskBlocks(Blocks[_Block]):
    """Block i is `tasks[i]`: a function, and the keys in `graph` of its arguments."""

    runner: Runner
    graph: Graph
    tasks: list[tuple[Any, ...]]
    label: str = "block"

    def map(
        self,
        function: Callable[..., _Result | None],
        *arguments: Any,
        each: Sequence[Any] | None = None,
        shared: Any = None,
    ) -> "DaskBlocks[_Result]":
        extra: Graph = {} if shared is None else {new_name("shared"): constant(shared)}
        tasks = []
        for index, (first, *keys) in enumerate(self.tasks):
            own = arguments if each is None else (each[index], *arguments)
            tasks.append((partial(_chain, first, len(keys), function, own), *keys, *extra))
        return DaskBlocks(self.runner, {**self.graph, **extra}, tasks, funcname(function))

    def collect(self) -> list[_Block | None]:
        return self.runner.compute(*self.named())

    def reduce_lists(self, merge: Callable[[list[Any]], Any], n_values: int) -> _Block:
        fan_in = min(max(MERGED_VALUES // n_values, 2), FAN_IN)
        graph, keys = self.named()
        while len(keys) > fan_in:
            groups = [keys[start : start + fan_in] for start in range(0, len(keys), fan_in)]
            keys = _new_keys("merge", len(groups))
            for key, group in zip(keys, groups, strict=True):
                graph[key] = (partial(_merge_all, merge), *group)
        statistics = self.runner.compute(graph, keys)
        is_lone = sum(statistic is not None for statistic in statistics) == 1
        total: _Block | None = _merge_all(merge, *statistics)
        if total is None:
            raise ValueError("X has no rows, or sample_weight is zero in every row.")
        return copy.deepcopy(total) if is_lone else total  # what was sent here is read-only

    def kept(self, n_bytes: float) -> "DaskBlocks[_Block]":
        """Leave the blocks on the workers if they fit easily; else each round reads them anew."""
        runner = self.runner
        if not isinstance(runner, ClusterRunner):
            return self
        if n_bytes > KEPT_SHARE * sum(worker.memory for worker in runner.workers().values()):
            return self
        graph, keys = self.named()
        futures = dict(zip(keys, runner.submit(graph, keys), strict=True))
        return replace(self, graph=futures, tasks=[(_same, key) for key in keys])

    def named(self) -> tuple[Graph, list[Hashable]]:
        """A graph that computes the blocks, and their keys in it."""
        keys = _new_keys(self.label, len(self.tasks))
        graph = dict(self.graph)
        for index, (key, (function, *inputs)) in enumerate(zip(keys, self.tasks, strict=True)):
            graph[key] = (partial(_in_block, index, function), *inputs)
        return graph, keys


def constant(value: Any) -> tuple[Any]:
    """A task that gives a value, which Dask would otherwise search for keys."""
    return (partial(_same, value),)


def _in_block(index: int, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call a function on a block, with BLAS on one thread, and say which block an error is in."""
    try:
        with own_threads(1):
            return function(*arguments)
    except ValueError as error:
        error.add_note(f"This is in block {index}; rows are counted from its start.")
        raise


def _new_keys(label: str, count: int) -> list[Hashable]:
    name = new_name(label)
    return [(name, index) for index in range(count)]


def _same(block: Any) -> Any:
    return block


def _chain(
    first: Callable[..., Any],
    n_inputs: int,
    second: Callable[..., Any],
    arguments: tuple[Any, ...],
    *inputs: Any,
) -> Any:
    block = first(*inputs[:n_inputs])
    return None if block is None else second(block, *inputs[n_inputs:], *arguments)


def _merge_all(merge: Callable[[list[Any]], Any], *statistics: Any) -> Any:
    present = [statistic for statistic in statistics if statistic is not None]
    if len(present) < 2:
        return present[0] if present else None
    with own_threads(1):
        return merge(present)
