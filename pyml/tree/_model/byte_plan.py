"""Lays small trees out for the kernel that sends 128 binned rows through every split at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml.tree._binning.bins import Bins
from pyml.tree._model.nodes import first_leaves, subtree_sums
from pyml.tree._model.trees import CATEGORICAL, COLUMN_SHIFT, LEAF, MISSING_RIGHT, Trees

MAX_LEAVES, MAX_EDGES = 256, 254


@dataclass(frozen=True)
class BytePlan:
    """Tree t has the splits from split_starts[t] on, and its leaves from leaf_starts[t] on."""

    bins: Bins
    splits: NDArray[np.uint32]  # one ByteNode, as in table.h, to a row
    split_starts: Indices
    sets: NDArray[np.uint8]
    leaf_values: Floats
    leaf_starts: Indices


def plan_bytes(trees: Trees, n_levels: dict[int, int]) -> BytePlan | None:
    """None if a tree's leaves, or a column's thresholds or levels, do not fit in a byte."""
    nodes = trees.nodes
    if np.diff(trees.starts).max() >= 2 * MAX_LEAVES or (trees.outputs < 0).any():
        return None
    is_leaf = nodes["rule"] == LEAF
    at = np.flatnonzero(~is_leaf)
    rules, values = nodes["rule"][at], nodes["value"][at]
    columns, slots = np.unique(rules >> COLUMN_SHIFT, return_inverse=True)
    edges, cuts = [], np.zeros(len(at), np.intp)
    members = np.split(np.argsort(slots), np.cumsum(np.bincount(slots))[:-1])
    for column, own in zip(columns.tolist(), members, strict=False):
        if column in n_levels:
            edges.append(np.arange(0.5, n_levels[column] - 1, dtype=np.float64))
        else:
            distinct, cuts[own] = np.unique(values[own], return_inverse=True)
            edges.append(distinct[distinct < np.inf])
    if not edges or max(map(len, edges)) > MAX_EDGES:
        return None

    n_leaves = subtree_sums(nodes, 0, is_leaf.astype(np.float64))
    first = first_leaves(nodes, n_leaves)
    missing_right, is_set = rules & MISSING_RIGHT, rules & CATEGORICAL > 0
    # The kernel sees each column twice, as bin + 128 and as bin + 127. That makes bin 0, for
    # missing values, the least signed byte in the first and the greatest in the second.
    copies = np.where(is_set, 0, missing_right)
    fields = first[at], first[nodes["link"][at] + 1], (cuts + 129 - missing_right) % 256
    set_numbers = np.where(is_set, np.cumsum(is_set) - 1, -1)
    waits = (first[at] < np.roll((first + n_leaves)[at], 1)) | (is_set != np.roll(is_set, 1))
    splits = np.column_stack(
        [
            2 * slots + copies,
            set_numbers,
            waits,
            *(field.astype(np.int64) * 0x01010101 for field in fields),
        ]
    )
    sets = np.zeros((int(is_set.sum()) + 1, 256), np.uint8)
    for bits, node, rule in zip(sets, at[is_set], rules[is_set].tolist(), strict=False):
        count = n_levels[rule >> COLUMN_SHIFT]
        bits[0], bits[1 : count + 1] = rule & MISSING_RIGHT, trees.right_levels(node, count)

    split_starts = np.searchsorted(at, trees.starts)
    leaf_starts: Any = trees.starts - split_starts
    leaf_values = np.empty(leaf_starts[-1])
    leaf_values[np.repeat(leaf_starts[:-1], np.diff(leaf_starts)) + first[is_leaf]] = nodes[
        "value"
    ][is_leaf]
    bins = Bins(columns.astype(np.intp), edges, np.isin(columns, list(n_levels)))
    packed_sets = np.packbits(np.roll(sets, 128, axis=1), bitorder="little")
    return BytePlan(
        bins, splits.astype(np.uint32), split_starts, packed_sets, leaf_values, leaf_starts
    )
