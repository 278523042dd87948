"""Turns boosted trees on bins into the node format, whose splits are on the users' own values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyml._core.arrays import Floats
from pyml.tree._binning.bins import Bins
from pyml.tree._boost.growth.grown import GrownTrees
from pyml.tree._model.trees import CATEGORICAL, COLUMN_SHIFT, LEAF, NODE, Trees


def assemble(
    stores: Sequence[GrownTrees],
    n_rounds: int,
    bins: Bins,
    n_columns: int,
    base: Floats,
    unit: float = 1.0,
) -> tuple[Trees, Floats]:
    """The first trees of each output's store, round by round, and each column's total gain."""
    parts, gains = zip(
        *[_convert(store, n_rounds, bins, n_columns, unit) for store in stores], strict=True
    )
    trees = parts[0]
    if len(parts) > 1:
        by_round = np.arange(len(parts) * n_rounds).reshape(len(parts), n_rounds).T.ravel()
        trees = Trees.concatenate(parts).take(by_round)
    outputs = np.arange(len(parts) * n_rounds) % len(parts)
    return replace(trees, outputs=outputs, base=base), np.sum(gains, axis=0, dtype=np.float64)


def _convert(
    store: GrownTrees, n_trees: int, bins: Bins, n_columns: int, unit: float
) -> tuple[Trees, Floats]:
    records, starts, level_sets = store.first(n_trees)
    is_split, features = records["child"] > 0, records["feature"]
    columns, is_set = bins.columns[features], is_split & bins.is_categorical[features]

    nodes = np.empty(len(records), NODE)
    rules = columns << COLUMN_SHIFT | is_set * CATEGORICAL | records["missing_right"]
    nodes["rule"] = np.where(is_split, rules, LEAF)
    weight_bits = np.clip(records["weight"], 1e-37, 1e37).astype(np.float32).view(np.int32)
    nodes["link"] = np.where(
        is_split, records["child"] + np.repeat(starts[:-1], np.diff(starts)), weight_bits
    )
    nodes["value"] = np.where(is_set, records["bin"], records["value"] * unit)
    edges, edge_starts = bins.search_table
    is_cut = is_split & ~is_set
    nodes["value"][is_cut] = edges[edge_starts[features[is_cut]] + records["bin"][is_cut] - 1]
    trees = Trees(nodes, starts, np.zeros(n_trees, np.intp), level_sets, n_columns, np.zeros(1))
    return trees, np.bincount(columns, records["gain"], n_columns).astype(np.float64)
