"""Lays small trees out for the kernel that sends 128 binned rows through every split at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices
from pyml.tree._binning.bins import NUMERIC, Bins, level_edges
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
MAX_LEAVES, MAX_LEVELS, MAX_EDGES = 256, 255, 254
MAX_LEVEL_BYTES = 2**28  # a cache must not dwarf the model; larger ones are walked


@dataclass(frozen=True)
class BytePlan:
    """Tree t has the splits from split_starts[t] on, and its leaves from leaf_starts[t] on.

    A set that names levels beyond a byte is looked up instead. `wide_columns` has for each column
    with such sets its number, its levels and a width. In its stretch of `level_bits`, each level
    has that many bytes, with a bit for each set, and a last row of zeros serves all other values.
    """

    bins: Bins
    splits: NDArray[np.uint32]  # one ByteNode, as in table.h, to a row
    split_starts: Indices
    sets: NDArray[np.uint8]
    leaf_values: Floats  # a row for each leaf: one number, or a vector
    leaf_starts: Indices
    wide_columns: Indices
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
    counts, levels = trees.named_levels(at[is_set])
    owners = np.repeat(np.arange(len(counts)), counts)
    is_wide = np.bincount(owners[levels >= MAX_LEVELS], minlength=len(counts)) > 0
    if is_wide.sum() * (int(levels.max(initial=0)) // 8) > MAX_LEVEL_BYTES:
        return None
    columns = np.where(is_wide, rules[is_set] >> COLUMN_SHIFT, -1)
    wide_columns, level_bits, positions = _tabulate_levels(columns, owners, levels)
    bins, features, cuts = _bins_of_splits(rules, nodes["value"][at])

    n_leaves = subtree_sums(nodes, 0, is_leaf.astype(np.float64))
    first = first_leaves(nodes, n_leaves)
    # The kernel sees each feature twice, as bin + 128 and as bin + 127. That makes bin 0, for
    # missing values, the least signed byte in the first and the greatest in the second.
    # The bytes that are looked up for wide sets come after those.
    read = 2 * features + np.where(is_set, 0, missing_right)
    read[np.flatnonzero(is_set)[is_wide]] = 2 * len(bins.columns) + positions[is_wide] // 8
    fields = first[at], first[nodes["link"][at] + 1], (cuts + 129 - missing_right) % 256
    set_numbers = np.where(is_set, np.cumsum(is_set) - 1, -1)
    waits = (first[at] < np.roll((first + n_leaves)[at], 1)) | (is_set != np.roll(is_set, 1))
    repeated_bytes = [field.astype(np.int64) * 0x01010101 for field in fields]
    splits = np.column_stack([read, set_numbers, waits, *repeated_bytes])

    is_named = np.zeros((len(counts), 256), np.uint8)
    is_named[owners, (levels + 129) % 256] = 1
    is_named[is_wide] = (
        np.arange(256, dtype=np.uint8) >> (positions[is_wide, None] % 8).astype(np.uint8) & 1
    )
    sets = np.packbits(is_named != missing_right[is_set, None], bitorder="little")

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
        sets,
        leaf_values,
        leaf_starts,
        wide_columns,
        level_bits,
    )


def _tabulate_levels(
    columns: Indices, owners: Indices, levels: Codes
) -> tuple[Indices, NDArray[np.uint8], Indices]:
    """`wide_columns`, `level_bits`, and each set's bit among all those that a row looks up.

    Set owners[i] names levels[i]. `columns` has each set's column, or -1 to leave it out.
    """
    shapes, tables, positions = [], [np.empty(0, np.uint8)], np.zeros(len(columns), np.intp)
    n_bytes = 0
    for column in np.unique(columns[columns >= 0]):
        is_own = columns == column
        bits, named = (np.cumsum(is_own) - 1)[owners[is_own[owners]]], levels[is_own[owners]]
        table = np.zeros((named.max() + 2, bits.max() // 8 + 1), np.uint8)
        np.add.at(
            table.ravel(),
            named * np.intp(table.shape[1]) + bits // 8,
            (1 << bits % 8).astype(np.uint8),
        )
        positions[is_own] = 8 * n_bytes + np.arange(is_own.sum())
        n_bytes += table.shape[1]
        shapes.append((column, len(table) - 1, table.shape[1]))
        tables.append(table.ravel())
    return np.array(shapes, np.intp).reshape(-1, 3), np.concatenate(tables), positions


def _bins_of_splits(rules: NDArray[Any], thresholds: Floats) -> tuple[Bins, Indices, Indices]:
    """Bins whose edges are the thresholds, and each split's feature and edge among them.

    A column with more thresholds than a byte can tell apart becomes several features.
    """
    features, cuts = np.empty(len(rules), np.intp), np.zeros(len(rules), np.intp)
    found: list[tuple[int, Floats, int]] = []
    by_column = np.argsort(rules >> COLUMN_SHIFT)
    for own in np.split(by_column, np.flatnonzero(np.diff(rules[by_column] >> COLUMN_SHIFT)) + 1):
        column, features[own] = rules[own[0]] >> COLUMN_SHIFT, len(found)
        if rules[own[0]] & CATEGORICAL:
            found.append((column, level_edges(MAX_LEVELS), 0))
            continue
        distinct, ranks = np.unique(thresholds[own], return_inverse=True)
        features[own] += ranks // MAX_EDGES
        cuts[own] = ranks % MAX_EDGES
        for edges in np.split(distinct, range(MAX_EDGES, len(distinct), MAX_EDGES)):
            found.append((column, edges[edges < np.inf], NUMERIC))
    return Bins.of(found), features, cuts
