"""Readable views of single trees."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats, Indices
from pyml._data.dates import MICROSECOND, MONTH_NAMES, readable_date
from pyml._data.kinds import Category, Date, Duration
from pyml.tree._model.ensemble import TreeEnsemble
from pyml.tree._model.trees import (
    CATEGORICAL,
    COLUMN_SHIFT,
    LEAF,
    MISSING_RIGHT,
    VECTOR_LEAVES,
)

# The first value of each calendar part, and the words for the values from there on.
CALENDAR_WORDS: dict[str, tuple[int, Sequence[object]]] = {
    "weekday": (0, ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]),
    "month": (1, MONTH_NAMES.title().split()),
    "day of year": (1, range(1, 367)),
    "hour": (0, range(24)),
}


class TreeView:
    """One tree, as arrays with an entry per node. Node 0 is the root; `print` shows the rules."""

    def __init__(self, ensemble: TreeEnsemble, index: int) -> None:
        self._ensemble, self._trees = ensemble, ensemble.trees
        self._first, self._stop = self._trees.starts[index : index + 2].tolist()
        self._nodes, self._index = self._trees.nodes[self._first : self._stop], index

    @classmethod
    def all_of(cls, ensemble: TreeEnsemble) -> list[Self]:
        return [cls(ensemble, index) for index in range(len(ensemble.trees.outputs))]

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self._nodes["rule"] == LEAF)

    @property
    def feature(self) -> Indices:
        """The column of X that a split tests, or the first that it comes from; -1 at a leaf."""
        features = self._nodes["rule"] >> COLUMN_SHIFT
        return np.where(self.is_leaf, LEAF, self._ensemble.first_sources[features])

    @property
    def feature_name(self) -> list[str | None]:
        """What a split tests: a column, or a value such as "day weekday"; None at a leaf."""
        labels = [*self._ensemble.labels, None]
        return [labels[feature] for feature in self._nodes["rule"] >> COLUMN_SHIFT]

    @property
    def threshold(self) -> Floats:
        """Values up to this go left. NaN at a leaf or a split of a category."""
        features = self._nodes["rule"] >> COLUMN_SHIFT
        has_none = np.isin(features, [LEAF, *self._ensemble.columns.categories])
        return np.where(has_none, np.nan, self._nodes["value"])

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
        threshold, rule, _ = self._nodes[node].tolist()
        kind = self._ensemble.columns.kinds.get(rule >> COLUMN_SHIFT)
        if not isinstance(kind, Category):
            return None
        codes = np.arange(len(kind.levels))
        goes_left = codes <= threshold
        if rule & CATEGORICAL:
            named = self._trees.named_levels(np.array([self._first + node]))[1]
            goes_left = np.isin(codes, named) == rule & MISSING_RIGHT
        return [level for level in compress(kind.levels, goes_left) if level is not None]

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
        feature, levels = rule >> COLUMN_SHIFT, self.left_categories(node)
        test = self._at_most(feature, threshold) if levels is None else f"in {levels}"
        gaps = "" if rule & MISSING_RIGHT else " or missing"
        return f"{self._ensemble.labels[feature]} {test}{gaps}?"

    def _at_most(self, feature: int, threshold: float) -> str:
        """The test of a number, in the terms of what the number stands for."""
        columns = self._ensemble.columns
        if math.isinf(threshold):
            return "is present" if threshold > 0 else "is -inf"
        kind, whole = columns.kinds.get(feature), math.floor(threshold)
        if isinstance(kind, Date):
            return f"<= {readable_date(whole, kind.zone)}"
        if isinstance(kind, Duration):
            return f"<= {'-' * (whole < 0)}{abs(whole) * MICROSECOND}"
        if columns.n_features <= feature < columns.n_encoded:
            first, words = CALENDAR_WORDS[columns.derived[feature - columns.n_features][1]]
            *earlier, last = words[: whole - first + 1]
            return f"is {earlier[0]} to {last}" if earlier else f"is {last}"
        return f"<= {threshold:.15g}"

    def _leaf_text(self, value: Any) -> str:
        return ", ".join(f"{number:.6g}" for number in np.atleast_1d(value))


class RFTree(TreeView):
    """A tree of a forest. A classifier's `value` has a column of shares for each class."""

    @property
    def value(self) -> Floats:
        """What a leaf predicts; NaN at a split."""
        stored, trees, classes = super().value, self._trees, self._ensemble.classes
        if not len(classes):
            return stored
        shares = np.where(self.is_leaf[:, None], stored[:, None] == np.arange(len(classes)), np.nan)
        for node in np.flatnonzero(stored < 0):
            entry = int(-1 - stored[node])
            while trees.mixed_classes[entry] >= 0:
                shares[node, trees.mixed_classes[entry]] = trees.mixed_shares[entry]
                entry += 1
        return shares

    def _leaf_text(self, value: Any) -> str:
        if not len(classes := self._ensemble.classes):
            return super()._leaf_text(value)
        return ", ".join(f"{classes[k]} {value[k]:.0%}" for k in np.flatnonzero(value))


class XGTree(TreeView):
    """A boosted tree. Its leaf values include the learning rate."""

    @property
    def output(self) -> int | None:
        """The raw score, or class, that the tree adds to; None if its leaves add to all."""
        output = int(self._trees.outputs[self._index])
        return None if output == VECTOR_LEAVES else output
