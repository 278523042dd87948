"""Walks trees with ONNX's TreeEnsemble operator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml.export._graph.table import Table
from pyml.export._graph.values import Value, is_gap, node, where
from pyml.tree import UnpackedTrees

AT_MOST, MEMBER = 0, 6  # the operator's modes of a split
# Levels count from 1 here. Gaps are 0, since a runtime may cast what it looks up to an integer.
GAP_LEVEL, FIRST_LEVEL, NO_LEVEL = 0.0, 1.0, 2.0**31 - 1


class TreeWalk:
    """The matrix that some trees test: the features of their numbers, then twice those of sets.

    onnxruntime merges a split by a set with its child if both test one column and their subtrees
    look alike, even where the leaves add to different outputs. So the two copies take turns.
    """

    def __init__(self, features: Table, trees: UnpackedTrees) -> None:
        self._with_sets = np.unique(trees.features[trees.is_set])
        self._with_numbers = np.unique(trees.features[~trees.is_set])
        tested = np.concatenate([self._with_numbers, self._with_sets, self._with_sets])
        self.matrix = features.select(tested if len(tested) else [0]).numbers()
        if len(self._with_sets):
            is_level = np.arange(len(tested)) >= len(self._with_numbers)
            gaps = np.where(is_level, GAP_LEVEL, np.nan)
            self.matrix = where(is_gap(self.matrix), gaps, self.matrix + FIRST_LEVEL * is_level)

    def reached(self, trees: UnpackedTrees, entries: Indices) -> Value:
        """For each row and tree, the entry of the leaf that it reaches."""
        sums = self.sums(trees, trees.leaf_trees, entries.astype(np.float64), trees.n_trees)
        return sums.astype(np.int64)

    def sums(self, trees: UnpackedTrees, targets: Indices, amounts: Floats, width: int) -> Value:
        """A matrix in which each leaf that a row reaches adds its amount to its target column."""
        is_leaf, is_set = trees.is_leaf, trees.is_set
        # A tree that is one leaf is written as one more split, with that leaf on both sides.
        is_lone = is_leaf[trees.roots]
        lone = trees.roots[is_lone]
        # A number passes its test if it goes left, and a level if it parts from the gaps.
        passes_right = is_set & ~trees.gaps_go_right
        passed = np.append(trees.left + passes_right, lone)
        failed = np.append(trees.left + ~passes_right, lone)
        # Splits and leaves are numbered apart.
        places = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
        roots = places[trees.roots]
        roots[is_lone] = len(trees.left) + np.arange(len(lone))

        def padded(of_splits: NDArray[Any]) -> NDArray[Any]:
            return np.pad(of_splits, (0, len(lone)))

        sets = {"membership_values": _members(trees)} if is_set.any() else {}
        return node(
            "TreeEnsemble",
            self.matrix,
            n_targets=width,
            tree_roots=roots,
            nodes_featureids=padded(self._columns(trees)),
            nodes_modes=padded(np.where(is_set, MEMBER, AT_MOST).astype(np.uint8)),
            nodes_splits=padded(np.where(is_set, 0.0, trees.thresholds)),
            nodes_missing_value_tracks_true=padded(~is_set & ~trees.gaps_go_right),
            nodes_truenodeids=places[passed],
            nodes_trueleafs=is_leaf[passed],
            nodes_falsenodeids=places[failed],
            nodes_falseleafs=is_leaf[failed],
            leaf_targetids=targets,
            leaf_weights=amounts,
            **sets,
        )

    def _columns(self, trees: UnpackedTrees) -> Indices:
        """The column of the matrix that each split tests."""
        columns = self._with_numbers.searchsorted(trees.features)
        if (is_set := trees.is_set).any():
            first = len(self._with_numbers) + trees.split_depths()[is_set] % 2 * len(
                self._with_sets
            )
            columns[is_set] = first + self._with_sets.searchsorted(trees.features[is_set])
        return columns


def _members(trees: UnpackedTrees) -> Floats:
    """The levels of each set, followed by NaN. An empty set gets a level that no row has."""
    counts, levels = trees.named_levels()
    ends, empty = np.cumsum(counts), np.flatnonzero(counts == 0)
    members = np.insert(levels + FIRST_LEVEL, ends, np.nan)
    return np.insert(members, ends[empty] + empty, NO_LEVEL)
