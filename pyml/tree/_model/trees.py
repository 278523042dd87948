"""The fitted state of a tree model: plain arrays, the same for boosting and forests."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats, Indices
from pyml.tree._model.nodes import subtree_sums

NODE = np.dtype([("value", "f8"), ("rule", "i4"), ("link", "i4")])
LEAF, MISSING_RIGHT, CATEGORICAL, COLUMN_SHIFT = -1, 1, 2, 2
MAX_COLUMNS, MAX_TREES = 2**29, 10**6


@dataclass(frozen=True)
class Trees:
    """Output k of a row is (base[k] + what its leaves add to k) / divisor.

    Tree t has the nodes from starts[t] on, the root first and children after their parents.

    A split's `rule` is column << 2 | CATEGORICAL | MISSING_RIGHT. Its `link` is its left child, and
    the right child comes next. A number goes right if it exceeds `value`. A category goes right if
    its bit is set, counting from byte `value` of `level_sets`.

    A leaf's `rule` is -1 and its `link` holds its training weight, as the bits of a float32. It
    adds `value` to outputs[t]. Where that is -1 the leaf holds classes: a `value` of 0 or more is
    the only one, and otherwise they are listed from entry -1 - value of `mixed_classes` up to the
    next -1, beside their `mixed_shares`.
    """

    nodes: NDArray[Any]
    starts: Indices
    outputs: Indices
    level_sets: NDArray[np.uint8]
    n_columns: int
    base: Floats
    divisor: float = 1.0
    mixed_classes: Codes = field(default_factory=lambda: np.empty(0, np.int32))
    mixed_shares: Floats = field(default_factory=lambda: np.empty(0))

    def weights(self, first: int, stop: int) -> Floats:
        """The training weight in each node of some whole trees."""
        nodes = self.nodes[first:stop]
        at_leaves = np.where(nodes["rule"] == LEAF, nodes["link"], 0).view(np.float32)
        return subtree_sums(nodes, first, at_leaves.astype(np.float64))

    def right_levels(self, node: int, n_levels: int) -> NDArray[np.uint8]:
        """For a categorical split, 1 for each level that goes right."""
        start = int(self.nodes["value"][node])
        return np.unpackbits(
            self.level_sets[start : start + n_levels // 8 + 1], count=n_levels, bitorder="little"
        )
