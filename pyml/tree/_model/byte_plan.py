"""Lays small trees out for the kernel that sends 128 binned rows through every split at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml.tree._binning.bins import Bins, level_edges
from pyml.tree._model.byte_sets import MAX_LEVELS, byte_sets
from pyml.tree._model.nodes import first_leaves, subtree_sums
from pyml.tree._model.trees import (
    CATEGORICAL,
    CLASS_LEAVES,
    COLUMN_SHIFT,
    LEAF,
    MISSING_RIGHT,
    VECTOR_LEAVES,
    Trees,
)

# A byte numbers a tree's leaves, or a feature's bins, of which one is for missing values.
MAX_LEAVES, MAX_EDGES = 256, 254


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


def plan_bytes(trees: Trees) -> BytePlan | None:
    """None if a tree's leaves do not fit in a byte, or its leaves are of several kinds."""
    nodes, has_vectors = trees.nodes, trees.outputs == VECTOR_LEAVES
    is_small = 1 < np.diff(trees.starts).max() < 2 * MAX_LEAVES
    if not is_small or CLASS_LEAVES in trees.outputs or has_vectors.any() != has_vectors.all():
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
    features, cuts = np.empty(len(rules), np.intp), np.zeros(len(rules), np.intp)
    found: list[Bins] = []
    by_column = np.argsort(rules >> COLUMN_SHIFT)
    for own in np.split(by_column, np.flatnonzero(np.diff(rules[by_column] >> COLUMN_SHIFT)) + 1):
        column, features[own] = rules[own[0]] >> COLUMN_SHIFT, len(found)
        if rules[own[0]] & CATEGORICAL:
            found.append(Bins.of_feature(column, level_edges(MAX_LEVELS), 0))
            continue
        distinct, ranks = np.unique(thresholds[own], return_inverse=True)
        features[own] += ranks // MAX_EDGES
        cuts[own] = ranks % MAX_EDGES
        for edges in np.split(distinct, range(MAX_EDGES, len(distinct), MAX_EDGES)):
            found.append(Bins.of_feature(column, edges[edges < np.inf]))
    return Bins.concatenate(found), features, cuts
