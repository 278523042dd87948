"""Walks trees with ONNX's TreeEnsemble operator."""

from typing import Any, NamedTuple, Self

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
        is_set, layout = trees.is_set, _Layout.of(trees)

        def padded(of_splits: NDArray[Any]) -> NDArray[Any]:
            return np.pad(of_splits, (0, layout.children.shape[1] - len(of_splits)))

        sets = {"membership_values": _members(trees)} if is_set.any() else {}
        return node(
            "TreeEnsemble",
            self.matrix,
            n_targets=width,
            tree_roots=layout.roots,
            nodes_featureids=padded(self._columns(trees)),
            nodes_modes=padded(np.where(is_set, MEMBER, AT_MOST).astype(np.uint8)),
            nodes_splits=padded(np.where(is_set, 0.0, trees.thresholds)),
            nodes_missing_value_tracks_true=padded(~is_set & ~trees.gaps_go_right),
            nodes_truenodeids=layout.children[0],
            nodes_trueleafs=layout.are_leaves[0],
            nodes_falsenodeids=layout.children[1],
            nodes_falseleafs=layout.are_leaves[1],
            leaf_targetids=np.append(targets, targets[layout.repeated]),
            leaf_weights=np.append(amounts, amounts[layout.repeated]),
            **sets,
        )

    def _columns(self, trees: UnpackedTrees) -> Indices:
        """The column of the matrix that each split tests."""
        columns: Indices = self._with_numbers.searchsorted(trees.features)
        if (is_set := trees.is_set).any():
            first = len(self._with_numbers) + trees.split_depths()[is_set] % 2 * len(
                self._with_sets
            )
            columns[is_set] = first + self._with_sets.searchsorted(trees.features[is_set])
        return columns


class _Layout(NamedTuple):
    """Trees with their splits and their leaves numbered apart.

    `children` has a row for the side that passes each split's test, and one for the side that fails
    it. A tree that is one leaf gets a split after the others. The `repeated` leaves come once more.
    """

    roots: Indices
    children: Indices
    are_leaves: NDArray[np.bool_]
    repeated: Indices

    @classmethod
    def of(cls, trees: UnpackedTrees) -> Self:
        is_leaf = trees.is_leaf
        numbers = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
        roots, is_lone = numbers[trees.roots], is_leaf[trees.roots]
        roots[is_lone] = len(trees.left) + np.arange(is_lone.sum())
        # A number passes if it goes left, and a level if it parts from the gaps.
        passes_right = trees.is_set & ~trees.gaps_go_right
        sides = trees.left + np.stack([passes_right, ~passes_right])
        nodes = np.hstack([sides, np.tile(trees.roots[is_lone], (2, 1))])
        children, are_leaves = numbers[nodes], is_leaf[nodes]
        # onnxruntime 1.24 misreads a root whose children have one number, so a leaf takes another.
        clashing = roots[children[0, roots] == children[1, roots]]
        repeated, leaf_sides = children[0, clashing], are_leaves[:, clashing].argmax(axis=0)
        children[leaf_sides, clashing] = is_leaf.sum() + np.arange(len(clashing))
        return cls(roots, children, are_leaves, repeated)


def _members(trees: UnpackedTrees) -> Floats:
    """The levels of each set, followed by NaN. An empty set gets a level that no row has."""
    counts, levels = trees.named_levels()
    ends, empty = np.cumsum(counts), np.flatnonzero(counts == 0)
    members = np.insert(levels + FIRST_LEVEL, ends, np.nan)
    return np.insert(members, ends[empty] + empty, NO_LEVEL)
