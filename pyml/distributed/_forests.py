"""Forests: the trees are spread over the workers, and each worker holds the whole binned table."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._data import check_random_state
from pyml._progress import progress
from pyml.distributed._blocks import Blocks, DaskBlocks, constant
from pyml.distributed._dataset import Dataset
from pyml.distributed._rows import Gathered
from pyml.distributed._runner import new_name
from pyml.distributed._tables import Sample
from pyml.tree._bagging.bagging import (
    MAX_BINS,
    Bagged,
    ForestSettings,
    draw_seeds,
    grow_trees,
    join_forest,
)
from pyml.tree._bagging.bootstrap import rounded_ratios
from pyml.tree._bagging.out_of_bag import OutOfBag
from pyml.tree._bagging.rank_matrix import RankMatrix
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._forest_base import Forest
from pyml.tree._rows import RowSubset

TASKS_PER_THREAD = 3


class _Ground(NamedTuple):
    """What all the trees have in common, but for the table."""

    bins: Bins
    part: RowSubset
    n_columns: int
    settings: ForestSettings


def fit_forest(model: Forest, data: Dataset, sample_size: int | None = None) -> None:
    source, rng = Gathered.of(data), check_random_state(model.random_state)
    targets, weights, fitted = model._read_targets(source.y, source.n_rows, source.weights)
    settings = model._settings(data.n_columns, fitted)
    part = RowSubset.of(targets, rounded_ratios(weights, settings.bootstrap))
    with model._computing(data.names) as threads:
        sample = Sample.of(source, part, model.categorical_features, data.n_columns, sample_size)
        bins = sample.learn_bins(part, MAX_BINS, MAX_BINS, threads)
        ground = _Ground(bins, part, data.n_columns, settings)
        grown = _grow_all(sample.binned(source, bins, np.uint16), ground, draw_seeds(settings, rng))
        forest = join_forest(grown, threads)
        del grown
        outputs = None
        if settings.has_oob:
            starts = np.cumsum([0, *source.sizes]).tolist()
            parts = sample.tables(source).map(_out_of_bag, each=starts, shared=forest).collect()
            outputs = np.concatenate([part for part in parts if part is not None])
    model._set_forest(sample.data, forest, targets, weights, outputs, fitted)


def _grow_all(binned: Blocks[Matrix], ground: _Ground, seeds: list[list[int]]) -> list[Bagged]:
    runner, (graph, keys) = binned.runner, binned.named()
    table, common = new_name("table"), new_name("ground")
    graph[common] = constant(ground)
    graph[table] = (_join, common, *keys)
    n_tasks = min(len(seeds), TASKS_PER_THREAD * runner.n_threads)
    bounds = pairwise(task * len(seeds) // n_tasks for task in range(n_tasks + 1))
    tasks = [(partial(_grow, seeds[start:stop]), table, common) for start, stop in bounds]
    batches: Blocks[list[Bagged]] = DaskBlocks(runner, graph, tasks, "grow")
    with progress(False, "trees", len(seeds)) as report:
        grown = [tree for batch in batches.collect() for tree in batch or []]
        report(len(grown))
    return grown


def _join(ground: _Ground, *blocks: Matrix | None) -> tuple[Matrix, Matrix]:
    """The table by feature, and by row."""
    by_feature = np.hstack([block for block in blocks if block is not None])
    if ground.part.rows is not None:
        by_feature = by_feature.take(ground.part.rows, axis=1)
    return np.ascontiguousarray(by_feature), by_feature.T.copy()


def _grow(seeds: list[list[int]], layouts: tuple[Matrix, Matrix], ground: _Ground) -> list[Bagged]:
    table = RankMatrix.of_bins(ground.bins, *layouts)
    return grow_trees(table, ground.part, ground.n_columns, ground.settings, seeds, 1)


def _out_of_bag(table: FeatureMatrix, forest: Bagged, start: int) -> Floats:
    stop = start + table.n_rows
    bits = np.unpackbits(forest.in_bag[:, start // 8 : stop // 8 + 1], axis=1, bitorder="little")
    in_bag = np.packbits(bits[:, start % 8 :][:, : table.n_rows], axis=1, bitorder="little")
    return OutOfBag(forest.trees, np.ascontiguousarray(in_bag), table.n_rows).predict(table, 1)
