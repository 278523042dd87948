"""Turns boosted trees on bins into the node format, whose splits are on the users' own values."""

import numpy as np

from pyml._core.arrays import Floats
from pyml.tree._binning.bins import Bins
from pyml.tree._boost.rounds import GrownTree
from pyml.tree._model.trees import CATEGORICAL, COLUMN_SHIFT, LEAF, NODE, Trees


def assemble(
    grown: list[GrownTree], bins: Bins, n_levels: dict[int, int], n_columns: int, base: Floats
) -> tuple[Trees, Floats]:
    """The trees, and each column's total gain."""
    records = np.frombuffer(
        b"".join([tree.records.tobytes() for tree in grown]), grown[0].records.dtype
    )
    sizes = [len(tree.records) for tree in grown]
    starts = np.cumsum([0, *sizes])
    is_split, features = records["child"] > 0, records["feature"]
    columns, is_set = bins.columns[features], is_split & bins.is_categorical[features]

    nodes = np.empty(len(records), NODE)
    rules = columns << COLUMN_SHIFT | is_set * CATEGORICAL | records["missing_right"]
    nodes["rule"] = np.where(is_split, rules, LEAF)
    weight_bits = np.clip(records["weight"], 1e-37, 1e37).astype(np.float32).view(np.int32)
    nodes["link"] = np.where(
        is_split, records["child"] + np.repeat(starts[:-1], sizes), weight_bits
    )
    nodes["value"] = records["value"]
    edges, edge_starts = bins.search_table
    is_cut = is_split & ~is_set
    nodes["value"][is_cut] = edges[edge_starts[features[is_cut]] + records["bin"][is_cut] - 1]

    sides = np.array([sides for tree in grown for sides in tree.sides], np.uint8).reshape(-1, 256)
    nodes["value"][is_set], level_sets = bins.level_sets(features[is_set], sides, n_levels)
    outputs = np.arange(len(grown)) % len(base)
    gains = np.bincount(columns, records["gain"], n_columns).astype(np.float64)
    return Trees(nodes, starts, outputs, level_sets, n_columns, base), gains
