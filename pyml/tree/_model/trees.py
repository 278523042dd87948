"""The fitted trees of a model: plain arrays, the same for boosting and forests."""

from collections.abc import Sequence
from dataclasses import field, replace
from itertools import accumulate
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml._state import Record, Sizes, divides, record, within
from pyml.tree._model.level_sets import unpack_level_sets
from pyml.tree._model.nodes import copy_nodes, subtree_sums

NODE = np.dtype([("value", "f8"), ("rule", "i4"), ("link", "i4")])
LEAF, MISSING_RIGHT, CATEGORICAL, COLUMN_SHIFT = -1, 1, 2, 2
CLASS_LEAVES, VECTOR_LEAVES = -1, -2
MAX_COLUMNS, MAX_NODES, MAX_TREES = 2**29, 2**31, 10**6
NODES_PER_THREAD = 2**19  # 8 MB, whose copy takes far longer than a thread takes to start


@record("trees.nodes")
class Trees(Record):
    """Output k of a row is (base[k] + what its leaves add to k) / divisor.

    Tree t has the nodes from starts[t] on, the root first and children after their parents.

    A split's `rule` is column << 2 | CATEGORICAL | MISSING_RIGHT. Its `link` is its left child, and
    the right child comes next. A number goes right if it exceeds `value`. A level goes the way of
    the missing values, unless it is in the set at offset `value` of `level_sets`.

    A leaf's `rule` is -1 and its `link` holds its training weight, as the bits of a float32. What
    it adds depends on outputs[t]:

    - 0 or more: `value`, to that output.
    - VECTOR_LEAVES: row `value` of `leaf_vectors`.
    - CLASS_LEAVES: 1 to class `value`, if that is 0 or more. Otherwise its classes are listed from
      entry -1 - value of `mixed_classes` up to the next -1, beside their `mixed_shares`.

    That counts times weight / (weight + half_vote_weight), which can give small leaves less say.
    """

    nodes: Annotated[NDArray[Any], "struct[*]"]
    starts: Annotated[Indices, "index[*]"]
    outputs: Annotated[Indices, "index[m]"]
    level_sets: Annotated[Codes, "code[*]"]
    n_columns: int
    base: Annotated[Floats, "finite[k]"]
    divisor: float = 1.0
    mixed_classes: Annotated[Codes, "code[*]"] = field(default_factory=lambda: np.empty(0, "i4"))
    mixed_shares: Annotated[Floats, "finite[*]"] = field(default_factory=lambda: np.empty(0))
    leaf_vectors: Annotated[Floats, "finite[*, *]"] = field(
        default_factory=lambda: np.empty((0, 1))
    )
    half_vote_weight: float = 0.0

    def is_sound(self, sizes: Sizes) -> bool:
        """All but the nodes, which are checked against the columns."""
        return (
            self.nodes.dtype == NODE
            and 1 <= self.divisor < np.inf
            and 0 <= self.half_vote_weight < np.inf
            and len(self.starts) == sizes["m"] + 1
            and divides(self.starts, len(self.nodes), 1)
            and within(self.outputs, sizes["k"], VECTOR_LEAVES)
            and within(self.mixed_classes, sizes["k"], -1)
            and bool((self.mixed_classes[-1:] == -1).all())
            and len(self.mixed_shares) == len(self.mixed_classes)
            and self.leaf_vectors.size == len(self.leaf_vectors) * sizes["k"]
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self], threads: int = 1) -> Self:
        """The sum of some models whose divisor is 1."""
        firsts = [0, *accumulate(len(part.nodes) for part in parts)]
        if firsts[-1] >= MAX_NODES:
            raise ValueError("The trees have 2**31 nodes or more; use fewer or smaller ones.")
        set_shifts = [0, *accumulate(len(part.level_sets) for part in parts)]
        mixed_shifts = [0, *accumulate(len(part.mixed_classes) for part in parts)]
        vector_shifts = [0, *accumulate(len(part.leaf_vectors) for part in parts)]
        nodes = np.empty(firsts[-1], NODE)

        def copy(i: int) -> None:
            shifts = firsts[i], set_shifts[i], mixed_shifts[i], vector_shifts[i]
            copy_nodes(parts[i], nodes, *shifts)

        map_in_threads(copy, range(len(parts)), min(threads, 1 + len(nodes) // NODES_PER_THREAD))
        starts = [part.starts[:-1] + first for part, first in zip(parts, firsts, strict=False)]
        return cls(
            nodes,
            np.concatenate([*starts, firsts[-1:]]),
            np.concatenate([part.outputs for part in parts]),
            np.concatenate([part.level_sets for part in parts]),
            max(part.n_columns for part in parts),
            np.sum([part.base for part in parts], axis=0),
            mixed_classes=np.concatenate([part.mixed_classes for part in parts]),
            mixed_shares=np.concatenate([part.mixed_shares for part in parts]),
            leaf_vectors=np.concatenate(
                [part.leaf_vectors.reshape(-1, len(part.base)) for part in parts]
            ),
        )

    def take(self, numbers: Indices) -> Self:
        """The trees with these numbers, in that order."""
        sizes = np.diff(self.starts)[numbers]
        starts = np.append(0, np.cumsum(sizes))
        shifts = np.repeat(starts[:-1] - self.starts[numbers], sizes)
        nodes = self.nodes[np.arange(starts[-1]) - shifts]
        nodes["link"] += shifts * (nodes["rule"] != LEAF)
        return replace(self, nodes=nodes, starts=starts, outputs=self.outputs[numbers])

    def weights(self, first: int, stop: int) -> Floats:
        """The training weight in each node of some whole trees."""
        nodes = self.nodes[first:stop]
        at_leaves = np.where(nodes["rule"] == LEAF, nodes["link"], 0).view(np.float32)
        return subtree_sums(nodes, first, at_leaves.astype(np.float64))

    def used_columns(self) -> NDArray[np.bool_]:
        """Whether some split tests each column."""
        counts = np.bincount((self.nodes["rule"] >> COLUMN_SHIFT) + 1, minlength=self.n_columns + 1)
        return counts[1:] > 0

    def named_levels(self, splits: Indices) -> tuple[Indices, Codes]:
        """How many levels each of some categorical splits parts from the gaps, and which."""
        return unpack_level_sets(self.nodes["value"][splits], self.level_sets)


def categorical_splits(nodes: NDArray[Any]) -> Indices:
    """The numbers of the nodes that split by a set of levels."""
    return np.flatnonzero((nodes["rule"] != LEAF) & (nodes["rule"] & CATEGORICAL > 0))
