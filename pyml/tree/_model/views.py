"""Readable views of single trees."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._data.tables import Categories
from pyml.tree._model.trees import (
    CATEGORICAL,
    COLUMN_SHIFT,
    LEAF,
    MISSING_RIGHT,
    VECTOR_LEAVES,
    Trees,
)


class TreeView:
    """One tree, as arrays with an entry per node. Node 0 is the root; `print` shows the rules."""

    def __init__(self, trees: Trees, index: int, names: list[str], categories: Categories) -> None:
        self._trees, self._names, self._categories = trees, names, categories
        self._first, self._stop = trees.starts[index : index + 2].tolist()
        self._nodes, self._index = trees.nodes[self._first : self._stop], index

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self._nodes["rule"] == LEAF)

    @property
    def feature(self) -> Indices:
        """The column that a split tests; -1 at a leaf."""
        return self._nodes["rule"].astype(np.intp) >> COLUMN_SHIFT

    @property
    def threshold(self) -> Floats:
        """Values up to this go left. NaN at a leaf or a categorical split."""
        return np.where(self._nodes["rule"] & CATEGORICAL, np.nan, self._nodes["value"])

    @property
    def left(self) -> Indices:
        """The left child; -1 at a leaf."""
        return np.where(self.is_leaf, -1, self._nodes["link"].astype(np.intp) - self._first)

    @property
    def right(self) -> Indices:
        """The right child; -1 at a leaf."""
        return self.left + ~self.is_leaf

    @property
    def missing_goes_left(self) -> NDArray[np.bool_]:
        """Where missing values and unseen categories go."""
        return np.asarray(self._nodes["rule"] & MISSING_RIGHT == 0)

    @property
    def weight(self) -> Floats:
        """The weight of the training rows in each node."""
        return self._trees.weights(self._first, self._stop)

    @property
    def value(self) -> Floats:
        """What a leaf predicts; NaN at a split."""
        values = np.where(self.is_leaf, self._nodes["value"], np.nan)
        if self._trees.outputs[self._index] != VECTOR_LEAVES:
            return values
        vectors = self._trees.leaf_vectors[np.nan_to_num(values).astype(np.intp)]
        return np.where(self.is_leaf[:, None], vectors, np.nan)

    @property
    def depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return max(depth for _, depth, _ in self._walk())

    def left_categories(self, node: int) -> list[Any] | None:
        """The levels that a categorical split sends left; None for any other node."""
        rule = int(self._nodes["rule"][node])
        if rule == LEAF or not rule & CATEGORICAL:
            return None
        levels = self._categories[rule >> COLUMN_SHIFT]
        is_named = np.zeros(len(levels), bool)
        is_named[self._trees.named_levels(np.array([self._first + node]))[1]] = True
        return list(compress(levels, is_named == rule & MISSING_RIGHT))

    def dump(self) -> str:
        """The tree as indented rules."""
        weights, is_leaf, values = self.weight, self.is_leaf, self.value
        lines = []
        for node, depth, label in self._walk():
            text = self._leaf_text(values[node]) if is_leaf[node] else self._question(node)
            lines.append(f"{'  ' * depth}{label}{text}  [weight {weights[node]:g}]")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.dump()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {self.is_leaf.sum()} leaves>"

    def _walk(self) -> Iterator[tuple[int, int, str]]:
        left, stack = self.left.tolist(), [(0, 0, "")]
        while stack:
            node, depth, _ = visit = stack.pop()
            yield visit
            if left[node] >= 0:
                stack += [(left[node] + 1, depth + 1, "no: "), (left[node], depth + 1, "yes: ")]

    def _question(self, node: int) -> str:
        threshold, rule, _ = self._nodes[node].tolist()
        levels = self.left_categories(node)
        test = f"<= {threshold:.15g}" if levels is None else f"in {levels}"
        gaps = "" if rule & MISSING_RIGHT else " or missing"
        return f"{self._names[rule >> COLUMN_SHIFT]} {test}{gaps}?"

    def _leaf_text(self, value: Any) -> str:
        return ", ".join(f"{number:.6g}" for number in np.atleast_1d(value))


class RFTree(TreeView):
    """A tree of a forest. A classifier's `value` has a column of shares for each class."""

    def __init__(
        self, trees: Trees, index: int, names: list[str], categories: Categories, classes: Any
    ) -> None:
        super().__init__(trees, index, names, categories)
        self._classes = classes

    @property
    def value(self) -> Floats:
        """What a leaf predicts; NaN at a split."""
        stored, trees = super().value, self._trees
        if self._classes is None:
            return stored
        shares = np.where(
            self.is_leaf[:, None], stored[:, None] == np.arange(len(self._classes)), np.nan
        )
        for node in np.flatnonzero(stored < 0):
            entry = int(-1 - stored[node])
            while trees.mixed_classes[entry] >= 0:
                shares[node, trees.mixed_classes[entry]] = trees.mixed_shares[entry]
                entry += 1
        return shares

    def _leaf_text(self, value: Any) -> str:
        if self._classes is None:
            return super()._leaf_text(value)
        return ", ".join(f"{self._classes[k]} {value[k]:.0%}" for k in np.flatnonzero(value))


class XGTree(TreeView):
    """A boosted tree. Its leaf values include the learning rate."""

    @property
    def output(self) -> int | None:
        """The raw score, or class, that the tree adds to; None if its leaves add to all."""
        output = int(self._trees.outputs[self._index])
        return None if output == VECTOR_LEAVES else output
