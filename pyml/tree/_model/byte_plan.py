"""Lays small trees out for the kernel that sends 128 binned rows through every split at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml.tree._binning.bins import NUMERIC, Bins, level_edges
from pyml.tree._model.byte_sets import MAX_LEVELS, byte_sets
from pyml.tree._model.nodes import Nodes, copy_crowns, first_leaves, subtree_sums
from pyml.tree._model.router import Router
from pyml.tree._model.trees import (
    CATEGORICAL,
    CLASS_LEAVES,
    COLUMN_SHIFT,
    LEAF,
    MISSING_RIGHT,
    NODE,
    VECTOR_LEAVES,
    Trees,
)

# A byte numbers a tree's leaves, or a feature's bins, of which one is for missing values.
MAX_LEAVES, MAX_EDGES = 256, 254
BYTES_PER_TREE = 24  # of a row, two for each feature; binning more costs more than routing saves


@dataclass(frozen=True)
class BytePlan:
    """Tree t has the splits from split_starts[t] on, and its leaves from leaf_starts[t] on."""

    bins: Bins
    splits: NDArray[np.uint32]  # one ByteNode, as in table.h, to a row
    split_starts: Indices
    sets: NDArray[np.uint8]
    leaf_values: Floats  # a row for each leaf: one number, or a vector
    leaf_starts: Indices
    wide_columns: Indices  # as in ByteSets
    level_bits: NDArray[np.uint8]


def make_router(trees: Trees, nodes: Nodes, has_crowns: bool) -> Router | None:
    """None where rows have so many columns to bin that walking is faster."""
    most_bytes = BYTES_PER_TREE * len(trees.outputs)
    if 2 * len(nodes.columns) > most_bytes:
        return None
    routed = crowns(trees) if has_crowns else trees
    router = Router(routed, plan, has_crowns) if (plan := plan_bytes(routed)) else None
    return None if router is None or (has_crowns and router.n_bytes > most_bytes) else router


def fit_in_bytes(trees: Trees) -> bool:
    """Whether each tree has few enough leaves, and all of them hold numbers or all hold vectors."""
    has_vectors = trees.outputs == VECTOR_LEAVES
    is_small = np.diff(trees.starts).max() < 2 * MAX_LEAVES
    return is_small and CLASS_LEAVES not in trees.outputs and has_vectors.any() == has_vectors.all()


def crowns(trees: Trees) -> Trees:
    """The tops of any trees, which fit in bytes. Each predicts the node to go on from."""
    nodes = np.empty(min(len(trees.nodes), 2 * MAX_LEAVES * len(trees.outputs)), NODE)
    starts, outputs = copy_crowns(trees, nodes, 2 * MAX_LEAVES - 1), np.zeros_like(trees.outputs)
    nodes = nodes[: starts[-1]]
    return Trees(nodes, starts, outputs, trees.level_sets, trees.n_columns, np.zeros(1))


def plan_bytes(trees: Trees) -> BytePlan | None:
    """For trees that fit in bytes. None if they have no split, or too many wide sets."""
    nodes, has_vectors = trees.nodes, trees.outputs == VECTOR_LEAVES
    if len(nodes) == len(trees.outputs):
        return None
    is_leaf = nodes["rule"] == LEAF
    at = np.flatnonzero(~is_leaf)
    rules = nodes["rule"][at]
    missing_right, is_set = rules & MISSING_RIGHT, rules & CATEGORICAL > 0
    sets = byte_sets(rules[is_set] >> COLUMN_SHIFT, *trees.named_levels(at[is_set]))
    if sets is None:
        return None
    bins, features, cuts = _bins_of_splits(rules, nodes["value"][at])

    n_leaves = subtree_sums(nodes, 0, is_leaf.astype(np.float64))
    first = first_leaves(nodes, n_leaves)
    # The kernel sees each feature twice, as bin + 128 and as bin + 127. That makes bin 0, for
    # missing values, the least signed byte in the first and the greatest in the second.
    # The bytes that are looked up for wide sets come after those.
    read = 2 * features + np.where(is_set, 0, missing_right)
    read[is_set] = np.where(
        sets.looked_up < 0, read[is_set], 2 * len(bins.columns) + sets.looked_up
    )
    fields = first[at], first[nodes["link"][at] + 1], (cuts + 129 - missing_right) % 256
    set_numbers = np.where(is_set, np.cumsum(is_set) - 1, -1)
    waits = (first[at] < np.roll((first + n_leaves)[at], 1)) | (is_set != np.roll(is_set, 1))
    repeated_bytes = [field.astype(np.int64) * 0x01010101 for field in fields]
    splits = np.column_stack([read, set_numbers, waits, *repeated_bytes])

    split_starts = np.searchsorted(at, trees.starts)
    leaf_starts: Any = trees.starts - split_starts
    values = np.empty(leaf_starts[-1])
    from_the_left = np.repeat(leaf_starts[:-1], np.diff(leaf_starts)) + first[is_leaf]
    values[from_the_left] = nodes["value"][is_leaf]
    leaf_values = trees.leaf_vectors[values.astype(np.intp)] if has_vectors[0] else values[:, None]
    return BytePlan(
        bins,
        splits.astype(np.uint32),
        split_starts,
        np.packbits(sets.is_member != missing_right[is_set, None], bitorder="little"),
        leaf_values,
        leaf_starts,
        sets.wide_columns,
        sets.level_bits,
    )


def _bins_of_splits(rules: NDArray[Any], thresholds: Floats) -> tuple[Bins, Indices, Indices]:
    """Bins whose edges are the thresholds, and each split's feature and edge among them.

    A column with more thresholds than a byte can tell apart becomes several features.
    """
    columns, is_set = rules >> COLUMN_SHIFT, rules & CATEGORICAL > 0
    # A category is one feature, which has an edge between any two levels.
    categories, between = np.unique(columns[is_set]), level_edges(MAX_LEVELS)
    columns = np.append(columns, categories.repeat(len(between))).astype(np.intp)
    thresholds = np.append(
        np.where(is_set, between[0], thresholds), np.tile(between, len(categories))
    )
    order = np.argsort(thresholds)
    order = order[np.argsort(columns[order], kind="stable")]
    columns, thresholds = columns[order], thresholds[order]
    starts_column = np.diff(columns, prepend=-1) > 0
    is_new = starts_column | (thresholds != np.roll(thresholds, 1))
    ranks = np.cumsum(is_new)
    places = (ranks - np.maximum.accumulate(ranks * starts_column)) % MAX_EDGES
    starts_feature, is_edge = is_new & (places == 0), is_new & (thresholds < np.inf)
    features, cuts = np.empty((2, len(order)), np.intp)
    features[order], cuts[order] = np.cumsum(starts_feature) - 1, places
    bins = Bins(
        columns[starts_feature],
        np.where(np.isin(columns[starts_feature], categories), 0, NUMERIC).astype(np.intp),
        np.add.reduceat(is_edge, np.flatnonzero(starts_feature), dtype=np.intp),
        thresholds[is_edge],
    )
    return bins, features[: len(rules)], cuts[: len(rules)]
