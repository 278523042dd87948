"""Adds up the leaves of trees."""

from typing import Any

import numpy as np

from pyml.export._converters.tree_walk import TreeWalk
from pyml.export._graph.protobuf import require_room
from pyml.export._graph.table import Table
from pyml.export._graph.values import Value, groups, node, take, zeros
from pyml.tree import UnpackedTrees

# Two doubles, a mode, and seven integers of two bytes or more, for a split and one of its leaves.
LEAST_BYTES_PER_SPLIT = 31


def leaf_sums(features: Table, trees: Any) -> Value:
    """For each row and output, what the leaves add.

    A leaf of ONNX adds to one output. Where ours add to several, the walk only tells which leaf a
    row reaches in each tree, and tables tell what that adds.
    """
    require_room(len(trees.nodes) // 2 * LEAST_BYTES_PER_SPLIT)  # before any time is spent
    whole, n_outputs = UnpackedTrees(trees), len(trees.base)
    walk = TreeWalk(features, whole)
    if not (whole.has_vectors or whole.has_shares):
        return walk.sums(whole, *whole.single_leaves(), n_outputs)
    sums = zeros(walk.matrix, n_outputs)
    for group in groups(whole.n_trees, n_outputs):
        part = UnpackedTrees(trees.take(np.arange(whole.n_trees)[group]))
        if whole.has_vectors:
            vectors = part.vector_leaves()
            sums += take(vectors, walk.reached(part, np.arange(len(vectors)))).reduce("Sum")
        else:
            rows, classes, shares = part.class_leaves()
            reached = walk.reached(part, rows)
            # This adds tree after tree, as pyml does, so that the votes tie in the same rows.
            votes = (node("Flatten", take(table, reached)) for table in (classes, shares))
            sums = node("ScatterElements", sums, *votes, axis=1, reduction="add")
    return sums
