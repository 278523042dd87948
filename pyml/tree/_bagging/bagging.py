"""Grows the trees of a forest in parallel, each on its own draw of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Codes, Floats, Matrix
from pyml._core.parallel import map_in_threads
from pyml._source import Report, Source
from pyml.tree._bagging.bootstrap import RowSampler
from pyml.tree._bagging.dense_grower import DenseGrower
from pyml.tree._bagging.draws import sum_by_group
from pyml.tree._bagging.equal_rows import find_equal_rows
from pyml.tree._bagging.impurity import Impurity
from pyml.tree._bagging.out_of_bag import OutOfBag
from pyml.tree._bagging.rank_matrix import RankMatrix
from pyml.tree._bagging.sparse.grower import SparseGrower
from pyml.tree._binning.bins import Bins
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._model.level_sets import pack_level_sets
from pyml.tree._model.trees import (
    CLASS_LEAVES,
    COLUMN_SHIFT,
    LEAF,
    VECTOR_LEAVES,
    Trees,
    categorical_splits,
)
from pyml.tree._rows import RowSubset
from pyml.tree._training import TrainingData

MAX_BINS = 2**16 - 1  # of a feature, besides that for missing values
BATCH_ROWS = 2**15  # small trees grow in batches of about so many rows, with no Python between
MAX_ROWS = 2**29  # their weights must sum to under 2**31
# A sparse tree looks at each tried feature once for about every twenty rows. At this many rows
# times tried features, that takes it minutes.
MAX_SPARSE_CELLS = 2**42


@dataclass(frozen=True)
class ForestSettings:
    """Checked parameters. `n_classes` is 0 for regression."""

    n_trees: int
    n_classes: int
    is_entropy: bool
    n_tried_features: int
    max_depth: int
    min_leaf: int
    bootstrap: bool
    has_oob: bool
    hard_votes: bool
    is_calibrated: bool | None  # None: if there are enough out-of-bag rows


class Bagged(NamedTuple):
    """Some trees, their fall in impurity, and for each tree a bit for each row that it drew.

    A forest has the mean fall by encoded column. A batch has each tree's, by feature of the bins.
    """

    trees: Trees
    impurity_decrease: Floats
    in_bag: NDArray[np.uint8]


class _Plan(NamedTuple):
    """What all the trees have in common, but for the ranks."""

    bins: Bins
    train: RowSubset
    n_columns: int
    settings: ForestSettings


def grow_forest(
    source: Source,
    data: TrainingData,
    train: RowSubset,
    settings: ForestSettings,
    rng: np.random.Generator,
    threads: int,
    report: Report,
) -> Bagged:
    _check_size(data.sample, len(train.targets), settings)
    bins = data.learn_bins(train._replace(weights=None), MAX_BINS, MAX_BINS, threads)
    seeds = rng.integers(2**63, size=(settings.n_trees, 2)).tolist()  # for rows, and for features
    grown = source.spread(
        data.binned(bins, train, np.uint16, threads),
        _join_blocks,
        _Plan(bins, train, data.columns.n_encoded, settings),
        _grow_trees,
        seeds,
        report,
    )
    return _mean_of(grown, bins, threads)


def out_of_bag_outputs(data: TrainingData, forest: Bagged, threads: int) -> Floats:
    """Those of every row, block by block."""
    starts, threads = [0, *accumulate(data.block_sizes[:-1])], data.block_threads(threads)
    outputs = data.blocks.map(_out_of_bag, threads, shared=forest, each=starts)
    return outputs.concatenate()


def _check_size(matrix: FeatureMatrix, n_rows: int, settings: ForestSettings) -> None:
    if n_rows >= MAX_ROWS:
        raise ValueError(f"A forest takes fewer than 2**29 rows, not {n_rows:,}.")
    if not matrix.is_sparse:
        return
    if matrix.data.nnz >= 2**31:
        raise ValueError(f"A forest takes fewer than 2**31 stored values, not {matrix.data.nnz:,}.")
    n_tried = min(settings.n_tried_features, matrix.data.nnz)
    if n_rows * n_tried > MAX_SPARSE_CELLS:
        raise ValueError(
            f"A forest takes up to 2**42 rows times tried features, not {n_rows:,} x {n_tried:,}. "
            "Lower max_features."
        )


def _join_blocks(blocks: list[Matrix | None], plan: _Plan) -> tuple[Matrix | None, Matrix, _Plan]:
    """The ranks of all rows as a `RankMatrix` takes them.

    Their values alone decide whether they are sparse, so every form of a table gives one forest.
    """
    parts = [block for block in blocks if block is not None]
    by_feature = parts[0] if len(parts) == 1 else np.hstack(parts)
    stored = by_feature.T if sparse.issparse(by_feature) else plan.bins.compress(by_feature)
    return (by_feature, by_feature.T.copy(), plan) if stored is None else (None, stored, plan)


def _out_of_bag(matrix: FeatureMatrix, forest: Bagged, start: int, threads: int) -> Floats:
    rows = np.arange(start, start + matrix.n_rows)
    return OutOfBag(forest.trees, forest.in_bag, rows).predict(matrix, threads)


def _grow_trees(
    joined: tuple[Matrix | None, Matrix, _Plan],
    seeds: Sequence[list[int]],
    threads: int,
    report: Report,
) -> list[Bagged]:
    """A tree depends only on its own seeds, so it is the same wherever it grows."""
    by_feature, by_row, (bins, train, n_columns, settings) = joined
    n_rows, n_classes = by_row.shape[0], settings.n_classes
    targets = np.ascontiguousarray(train.targets).reshape(n_rows, -1)
    sampler = RowSampler(targets[:, 0], train.weights, n_classes > 0, settings.bootstrap)
    threads, scales = min(threads, len(seeds)), _target_scales(targets, train.weights)
    size = max(1, min(BATCH_ROWS // n_rows, len(seeds) // (2 * threads)))
    n_merged = None
    if (equal := find_equal_rows(by_row, targets)) is not None:
        by_row, targets = by_row[equal.first_rows], targets[equal.first_rows]
        by_feature, n_merged = by_row.T.copy(), equal.n_drawn(sampler.chances_of_use)
    table, order = RankMatrix(bins, by_feature, by_row), np.arange(len(targets))
    if n_classes:
        order = np.argsort(targets[:, 0].astype(np.int16), kind="stable")
    idle_growers = [
        (SparseGrower if table.is_sparse else DenseGrower)(
            table,
            order,
            Impurity(targets, scales, n_classes, settings.is_entropy, n_merged),
            settings.n_tried_features,
            settings.max_depth,
            settings.hard_votes,
            size,
        )
        for _ in range(threads)
    ]
    output = CLASS_LEAVES if n_classes else VECTOR_LEAVES if len(scales) > 1 else 0
    base, finished = np.zeros(n_classes or len(scales)), []

    def grow(first: int) -> Bagged:
        row_seeds, feature_seeds = np.array(seeds[first : first + size], np.uint64).T
        (weights, units, in_bag), grower = sampler.draw(row_seeds), idle_growers.pop()
        if equal is not None:
            weights = sum_by_group(weights, equal.groups, table.n_rows)
        least_weights = units * settings.min_leaf if settings.min_leaf > 1 else 0 * units
        nodes, starts, named_bins, gains, leaves = grower.grow(
            weights, units, least_weights.clip(1, 2**31 - 1).astype(np.int32), feature_seeds
        )
        idle_growers.append(grower)
        level_sets = _restate_splits(nodes, named_bins, bins)
        if train.rows is not None:
            in_bag, drawn = np.zeros((len(units), train.n_table_rows), bool), in_bag
            in_bag[:, train.rows] = drawn
        finished.extend(row_seeds)
        report(len(finished))
        outputs = np.full(len(units), output, np.intp)
        grown = Trees(nodes, starts, outputs, level_sets, n_columns, base, 1.0, *leaves)
        return Bagged(grown, gains, np.packbits(in_bag, axis=1, bitorder="little"))

    return map_in_threads(grow, range(0, len(seeds), size), threads)


def _mean_of(grown: list[Bagged], bins: Bins, threads: int) -> Bagged:
    trees, decreases, in_bag = zip(*grown, strict=True)
    forest = Trees.concatenate(trees, threads=threads)
    n_trees, decrease = len(forest.outputs), np.zeros(len(bins.columns))
    for own in chain.from_iterable(decreases):  # tree by tree, however they were batched
        decrease += own
    by_column = np.bincount(bins.columns, decrease / n_trees, forest.n_columns).astype(np.float64)
    return Bagged(replace(forest, divisor=float(n_trees)), by_column, np.vstack(in_bag))


def _target_scales(targets: Floats, weights: Floats | None) -> Floats:
    """Several targets count in standard deviations, so their units do not choose the splits."""
    if targets.shape[1] == 1:
        return np.ones(1)
    centred = targets - targets[0]
    centred -= np.average(centred, axis=0, weights=weights)
    variances = np.average(centred**2, axis=0, weights=weights)
    return np.asarray(np.where(variances > 0, variances, 1) ** -0.5)


def _restate_splits(nodes: NDArray[Any], named_bins: NDArray[np.int64], bins: Bins) -> Codes:
    """Make the splits name columns and levels, not features and bins; return the level sets."""
    rules, level_sets = nodes["rule"], np.empty(0, np.int32)
    if len(named_bins):
        splits, found = np.divmod(np.sort(named_bins), MAX_BINS + 1)
        levels = bins.first_levels[rules[splits] >> COLUMN_SHIFT] + found - 1
        at = categorical_splits(nodes)
        nodes["value"][at], level_sets = pack_level_sets(np.bincount(splits)[at], levels)
    if not bins.features_are_columns:
        rules[:] = np.append(bins.columns, LEAF)[rules >> COLUMN_SHIFT] << COLUMN_SHIFT | rules & 3
    return level_sets
