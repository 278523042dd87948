"""Trees as plain arrays, for other packages, which need not know how nodes are packed."""

import numpy as np

from pyml._core.arrays import Codes, Floats, Indices
from pyml.tree._model.trees import (
    CATEGORICAL,
    CLASS_LEAVES,
    COLUMN_SHIFT,
    LEAF,
    MISSING_RIGHT,
    VECTOR_LEAVES,
    Trees,
    categorical_splits,
)


class UnpackedTrees:
    """`is_leaf` has an entry for each node, and `roots` and `left` are numbers of nodes.

    `left`, `features`, `thresholds`, `is_set` and `gaps_go_right` have an entry for each split. The
    right child follows the left. What leaves add includes their say in the vote.
    """

    def __init__(self, trees: Trees) -> None:
        self._trees, self.n_trees, self.roots = trees, len(trees.outputs), trees.starts[:-1]
        self.is_leaf = trees.nodes["rule"] == LEAF
        splits, self._leaves = trees.nodes[~self.is_leaf], trees.nodes[self.is_leaf]
        self.left, self.thresholds = splits["link"], splits["value"]
        self.features = splits["rule"] >> COLUMN_SHIFT
        self.is_set = splits["rule"] & CATEGORICAL > 0
        self.gaps_go_right = splits["rule"] & MISSING_RIGHT > 0
        self.leaf_trees = np.repeat(np.arange(self.n_trees), np.diff(trees.starts))[self.is_leaf]
        self.has_vectors = VECTOR_LEAVES in trees.outputs
        self.has_shares = len(trees.mixed_classes) > 0  # whether some leaf has several classes

    def split_depths(self) -> Indices:
        """The number of splits above each."""
        split_numbers, depths = np.cumsum(~self.is_leaf) - 1, np.empty(len(self.left), np.intp)
        nodes, depth = self.roots, 0
        while len(splits := split_numbers[nodes[~self.is_leaf[nodes]]]):
            depths[splits], left = depth, self.left[splits]
            nodes, depth = np.append(left, left + 1), depth + 1
        return depths

    def named_levels(self) -> tuple[Indices, Codes]:
        """How many levels each split by a set parts from the gaps, and which."""
        return self._trees.named_levels(categorical_splits(self._trees.nodes))

    def single_leaves(self) -> tuple[Indices, Floats]:
        """Without vectors or shares: the output that each leaf adds to, and how much."""
        outputs, values = self._trees.outputs[self.leaf_trees], self._leaves["value"]
        if CLASS_LEAVES in self._trees.outputs:
            return values.astype(np.intp), self._says()
        return outputs, self._says() * values

    def vector_leaves(self) -> Floats:
        """What each leaf adds to each output."""
        outputs, values = self._trees.outputs[self.leaf_trees], self._leaves["value"]
        vectors = np.zeros((len(values), len(self._trees.base)))
        is_vector = outputs == VECTOR_LEAVES
        vectors[is_vector] = self._trees.leaf_vectors[values[is_vector].astype(np.intp)]
        vectors[~is_vector, outputs[~is_vector]] = values[~is_vector]
        return self._says()[:, None] * vectors

    def class_leaves(self) -> tuple[Indices, Codes, Floats]:
        """Each leaf's row in two tables: of its classes, and of what it adds to each of those.

        Leaves that vote alike share a row, and rows are padded with votes of zero.
        """
        votes, rows = np.unique(self._leaves["value"] + 1j * self._says(), return_inverse=True)
        listed, is_mixed = self._trees.mixed_classes, votes.real < 0
        firsts = (-1 - votes.real[is_mixed]).astype(np.intp)
        terminators = np.flatnonzero(listed < 0)
        ends = terminators[terminators.searchsorted(firsts)]
        entries = np.minimum(
            firsts[:, None] + np.arange((ends - firsts).max(initial=1)), ends[:, None]
        )
        classes = np.zeros((len(votes), entries.shape[1]), np.int32)
        shares = np.zeros(classes.shape)
        classes[~is_mixed, 0], shares[~is_mixed, 0] = votes.real[~is_mixed], 1
        classes[is_mixed] = np.maximum(listed[entries], 0)
        shares[is_mixed] = np.where(listed[entries] < 0, 0, self._trees.mixed_shares[entries])
        return rows, classes, votes.imag[:, None] * shares

    def _says(self) -> Floats:
        weights: Floats = self._leaves["link"].view(np.float32).astype(np.float64)
        return weights / (weights + self._trees.half_vote_weight)
