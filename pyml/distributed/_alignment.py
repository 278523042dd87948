"""Lines up y and the weights with the blocks of X: by index if both have one, else by position."""

from collections.abc import Hashable
from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection, optimize

from pyml._core.arrays import Data
from pyml._data import check_weights
from pyml._data.vectors import check_length, check_present
from pyml._source import Block, overlaps
from pyml._source.alignment import has_index, in_order_of, matched
from pyml.distributed._blocks import DaskBlocks, constant
from pyml.distributed._collections import whole_rows
from pyml.distributed._runner import Graph, Runner, new_name


class UnpairedError(ValueError):
    """A block of a vector does not belong to the block of X that it was read with."""


def read_blocks(
    runner: Runner, X: Data, vectors: dict[str, Data], measure: bool
) -> DaskBlocks[Block]:
    """Blocks of X with their "sample_weight", and as their y the one other vector, if any.

    Unless told to `measure` them, it takes as many blocks of unknown size for pairs. That saves a
    pass in the usual case, where X and y are columns of one frame. Each task checks its pair, and
    raises `UnpairedError` if the guess was wrong.
    """
    given = {"X": X} | {name: data for name, data in vectors.items() if data is not None}
    lazy = {name: whole_rows(data) for name, data in given.items() if is_dask_collection(data)}
    graph, keys = _graph_of(lazy)
    sizes = {name: _known_sizes(collection) for name, collection in lazy.items()}

    def of_blocks(name: str, function: Any) -> list[Any]:
        return DaskBlocks(runner, graph, [(function, key) for key in keys[name]], name).collect()

    def measured(name: str) -> list[int]:
        sizes[name] = sizes[name] or of_blocks(name, _n_rows)
        return sizes[name]

    for name, vector in list(given.items())[1:]:
        is_alike = name in lazy and (len(keys[name]), sizes[name]) == (len(keys["X"]), sizes["X"])
        if is_alike and not measure:
            continue
        if has_index(X) and has_index(vector):
            parts = of_blocks(name, lambda part: part) if name in lazy else [vector]
            pieces = _cut_by_index(parts, of_blocks("X", lambda part: part.index), name)
            keys[name] = _add(graph, name, [*map(constant, pieces)])
        elif name in lazy:
            keys[name] = _add(graph, name, _recut(keys[name], measured(name), measured("X"), name))
        else:
            keys[name] = _add(graph, name, [*map(constant, _cut(vector, measured("X"), name))])
    tasks = [
        (partial(_read, number, list(keys)), *inputs)
        for number, inputs in enumerate(zip(*keys.values(), strict=True))
    ]
    return DaskBlocks(runner, graph, tasks)


def _graph_of(collections: dict[str, Data]) -> tuple[Graph, dict[str, list[Hashable]]]:
    """Frames stay unoptimised: Dask might repartition each differently, or shuffle each anew."""
    arrays = {name: data for name, data in collections.items() if isinstance(data, da.Array)}
    together = optimize(*arrays.values())
    optimized = dict(zip(arrays, together, strict=True))
    graph: Graph = {}
    keys = {}
    for name, data in collections.items():
        if name in optimized:
            keys[name] = [key[0] if isinstance(key, list) else key for key in data.__dask_keys__()]
            # Optimising drops the futures of a persisted array.
            whole, lean = data.__dask_graph__(), dict(optimized[name].__dask_graph__())
            graph.update({key: whole[key] for key in keys[name] if key not in lean} | lean)
        else:
            partitions = data.to_delayed(optimize_graph=False)
            graph.update(partitions[0].__dask_graph__())
            keys[name] = [partition.key for partition in partitions]
    return graph, keys


def _known_sizes(data: Data) -> list[int]:
    """The rows in each block; an empty list if only computing them would tell."""
    is_known = isinstance(data, da.Array) and data.ndim and not np.isnan(data.shape[0])
    return list(data.chunks[0]) if is_known else []


def _n_rows(block: Data) -> int:
    return int(block.shape[0])


def _bounds(sizes: list[int]) -> list[tuple[int, int]]:
    return list(pairwise(np.cumsum([0, *sizes]).tolist()))


def _add(graph: Graph, name: str, tasks: list[tuple[Any, ...]]) -> list[Hashable]:
    label = new_name(name)
    added: Graph = {(label, number): task for number, task in enumerate(tasks)}
    graph.update(added)
    return list(added)


def _cut(vector: Data, sizes: list[int], name: str) -> list[Data]:
    """A vector that is in memory, in pieces of these sizes."""
    check_present(vector, name)
    values = np.asarray(vector)
    values = np.broadcast_to(values, sum(sizes)) if name != "y" and not values.ndim else values
    check_length(len(values), sum(sizes), name)
    return [values[start:stop] for start, stop in _bounds(sizes)]


def _cut_by_index(parts: list[Data], indexes: list[Data], name: str) -> list[Data]:
    """A series in pieces that go with these indexes."""
    import pandas as pd

    vector = in_order_of(indexes[0].append(indexes[1:]), pd.concat(parts), name)
    rows = vector.iloc if has_index(vector) else vector
    return [rows[start:stop] for start, stop in _bounds([len(index) for index in indexes])]


def _recut(
    keys: list[Hashable], old: list[int], new: list[int], name: str
) -> list[tuple[Any, ...]]:
    """Tasks that give a vector's blocks other sizes."""
    check_length(sum(old), sum(new), name)
    tasks = []
    for start, stop in _bounds(new):
        pieces = overlaps(old, start, stop) if start < stop else []
        join = partial(_join, [rows for _, rows in pieces])
        tasks.append((join, *(keys[block] for block, _ in pieces)))
    return tasks


def _join(slices: list[slice], *blocks: Data) -> Any:
    pieces = [np.asarray(block)[rows] for block, rows in zip(blocks, slices, strict=True)]
    return np.concatenate(pieces or [np.empty(0)])


def _read(number: int, names: list[str], X: Data, *vectors: Data) -> Block | None:
    given = {
        name: _paired(X, vector, name) for name, vector in zip(names[1:], vectors, strict=True)
    }
    if not X.shape[0]:
        return None
    if (weights := given.pop("sample_weight", None)) is not None:
        is_idle = weights.ndim == 1 and weights.dtype.kind in "fiub" and not weights.any()
        weights = np.zeros(len(weights)) if is_idle else check_weights(weights, len(weights))
    return Block(number, X, next(iter(given.values()), None), weights)


def _paired(X: Data, vector: Data, name: str) -> Data:
    check_present(vector, name)
    if len(vector) == X.shape[0] and has_index(X) and has_index(vector):
        vector = matched(X.index, vector)
    if vector is None or len(vector) != X.shape[0]:
        raise UnpairedError(
            f"The rows of X and {name} differ from one pass to the next. "
            "Persist the data, or write them to a file first."
        )
    return np.asarray(vector)
