"""Lines up X, y and the weights, block by block."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import is_dask_collection, optimize

from pyml._core.arrays import Data
from pyml._data import check_features, check_weights
from pyml._data.features import column_names
from pyml._data.vectors import check_length, check_present
from pyml._source import Block, overlaps
from pyml.distributed._blocks import DaskBlocks
from pyml.distributed._runner import Graph, Runner, new_name


@dataclass(frozen=True)
class Dataset:
    """The input of one fit."""

    blocks: DaskBlocks[Block]
    n_columns: int
    names: list[str] | None
    dense_form: tuple[float, np.dtype[Any]] | None = None

    @classmethod
    def of(cls, runner: Runner, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        X = check_collection(X)
        vectors = {"y": y, "sample_weight": sample_weight}
        vectors = {name: vector for name, vector in vectors.items() if vector is not None}
        lazy = {"X": X} | {
            name: _whole_rows(vector)
            for name, vector in vectors.items()
            if is_dask_collection(vector)
        }
        graph, keys = _graph_of(lazy)
        sizes = {name: _known_sizes(collection) for name, collection in lazy.items()}
        for name, vector in vectors.items():
            if name in lazy and (len(keys[name]), sizes[name]) == (len(keys["X"]), sizes["X"]):
                continue
            for needed in {"X", name} & set(lazy):
                sizes[needed] = sizes[needed] or _measure(runner, graph, keys[needed])
            if name in lazy:
                keys[name] = _recut(graph, keys[name], sizes[name], sizes["X"], name)
            else:
                keys[name] = _cut(graph, vector, sizes["X"], name)
        tasks = [
            (partial(_read, number, list(keys)), *inputs)
            for number, inputs in enumerate(zip(*keys.values(), strict=True))
        ]
        data = cls(DaskBlocks(runner, graph, tasks), *columns_of(X))
        if isinstance(X, da.Array) and isinstance(meta_from_array(X), np.ndarray):
            return replace(data, dense_form=(X.shape[0], X.dtype))
        return data

    def numeric(self) -> Self:
        """With X as a checked matrix."""
        return replace(self, blocks=self.blocks.map(_numeric))


def check_collection(X: Data) -> Data:
    """X as a Dask DataFrame, or as a Dask array with whole rows in each block."""
    if not isinstance(X, da.Array) and not (is_dask_collection(X) and hasattr(X, "ndim")):
        raise TypeError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. "
            "For data in memory, call the model's own methods."
        )
    if X.ndim != 2 or not columns_of(X)[0] > 0:
        raise ValueError("X must have 2 dimensions and a known, positive number of columns.")
    return _whole_rows(X)


def columns_of(X: Data) -> tuple[int, list[str] | None]:
    """The number and the names of a collection's columns."""
    return (
        (X.shape[1], None) if isinstance(X, da.Array) else (len(X.columns), column_names(X.columns))
    )


def _whole_rows(data: Data) -> Data:
    if isinstance(data, da.Array) and data.ndim == 2 and data.numblocks[1] > 1:
        return data.rechunk({1: -1})
    return data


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


def _measure(runner: Runner, graph: Graph, keys: list[Hashable]) -> list[int]:
    blocks: DaskBlocks[int] = DaskBlocks(runner, graph, [(_n_rows, key) for key in keys], "count")
    return [size or 0 for size in blocks.collect()]


def _n_rows(block: Data) -> int:
    return int(block.shape[0])


def _bounds(sizes: list[int]) -> list[tuple[int, int]]:
    return list(pairwise(np.cumsum([0, *sizes]).tolist()))


def _cut(graph: Graph, vector: Data, sizes: list[int], name: str) -> list[Hashable]:
    """Add the blocks of a vector that is in memory to the graph."""
    check_present(vector, name)
    values = np.asarray(vector)
    values = np.broadcast_to(values, sum(sizes)) if name != "y" and not values.ndim else values
    check_length(len(values), sum(sizes), name)
    label = new_name(name)
    added = {(label, i): values[start:stop] for i, (start, stop) in enumerate(_bounds(sizes))}
    graph.update(added.items())
    return list(added)


def _recut(
    graph: Graph, keys: list[Hashable], old: list[int], new: list[int], name: str
) -> list[Hashable]:
    """Add a vector's blocks to the graph in the sizes of X's."""
    check_length(sum(old), sum(new), name)
    label, added = new_name(name), {}
    for i, (start, stop) in enumerate(_bounds(new)):
        pieces = overlaps(old, start, stop) if start < stop else []
        join = partial(_join, [rows for _, rows in pieces])
        added[label, i] = (join, *(keys[block] for block, _ in pieces))
    graph.update(added.items())
    return list(added)


def _join(slices: list[slice], *blocks: Data) -> Any:
    pieces = [np.asarray(block)[rows] for block, rows in zip(blocks, slices, strict=True)]
    return np.concatenate(pieces or [np.empty(0)])


def _read(number: int, names: list[str], *inputs: Data) -> Block | None:
    given = dict(zip(names, inputs, strict=True))
    X = given.pop("X")
    for name, vector in given.items():
        check_present(vector, name)
        check_length(len(vector), X.shape[0], name)
    if not X.shape[0]:
        return None
    y, weights = (
        np.asarray(given[name]) if name in given else None for name in ("y", "sample_weight")
    )
    if weights is not None:
        is_idle = weights.ndim == 1 and weights.dtype.kind in "fiub" and not weights.any()
        weights = np.zeros(len(weights)) if is_idle else check_weights(weights, len(weights))
    return Block(number, X, y, weights)


def _numeric(block: Block) -> Block:
    return block._replace(X=check_features(block.X)[0])
