"""Grows the trees of a forest in parallel, each on its own draw of the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Floats
from pyml._core.parallel import map_in_threads
from pyml.tree._bagging.grower import DeepGrower, draw_bootstrap
from pyml.tree._bagging.impurity import Impurity
from pyml.tree._bagging.rank_matrix import RankMatrix
from pyml.tree._binning.bins import Bins
from pyml.tree._model.trees import CATEGORICAL, COLUMN_SHIFT, LEAF, NODE, Trees
from pyml.tree._rows import RowSubset

MAX_BINS, MAX_LEVELS = 2**16 - 1, 255
MAX_TOTAL_WEIGHT = 2**30


@dataclass(frozen=True)
class ForestSettings:
    """Checked parameters. `n_classes` is 0 for regression."""

    n_trees: int
    n_classes: int
    is_entropy: bool
    n_tried_features: int
    max_depth: int
    min_leaf: int
    bootstrap: bool
    has_oob: bool
    hard_votes: bool
    verbose: bool


class Bagged(NamedTuple):
    """The forest, the mean fall in impurity by column, and a bit for each row that a tree saw."""

    trees: Trees
    impurity_decrease: Floats
    in_bag: NDArray[np.uint8]


class Grown(NamedTuple):
    """One tree. `decrease` is the fall in impurity by feature."""

    nodes: NDArray[Any]
    mixed_classes: Codes
    mixed_shares: Floats
    level_sets: NDArray[np.uint8]
    in_bag: NDArray[np.uint8]
    decrease: Floats


class _RowWeights:
    """Each tree's integer weights, where 1 stands for `unit`."""

    def __init__(self, weights: Floats | None, n_rows: int, bootstrap: bool) -> None:
        self.weights, self.n_rows, self.bootstrap = weights, n_rows, bootstrap
        total = float(n_rows if weights is None else weights.sum())
        if bootstrap:
            # Weights are counts, so they set the number of draws as well as their chances.
            self.total, self.unit = min(max(n_rows, round(total)), MAX_TOTAL_WEIGHT), 1.0
            self.chances = None if weights is None else weights / total
            return
        self.unit = (
            1.0 if weights is None else math.ldexp(1 / MAX_TOTAL_WEIGHT, math.frexp(total)[1])
        )
        self.fixed = np.ceil((np.ones(n_rows) if weights is None else weights) / self.unit).astype(
            np.int32
        )
        self.total = int(self.fixed.sum())

    def draw(self, seed: int) -> NDArray[np.int32]:
        if not self.bootstrap:
            return self.fixed
        if self.chances is None:
            return draw_bootstrap(self.n_rows, seed)
        return np.random.default_rng(seed).multinomial(self.total, self.chances).astype(np.int32)


def draw_seeds(settings: ForestSettings, rng: np.random.Generator) -> list[list[int]]:
    """For each tree, the seeds of its rows and of its features."""
    seeds: list[list[int]] = rng.integers(2**63, size=(settings.n_trees, 2)).tolist()
    return seeds


def grow_trees(
    table: RankMatrix,
    part: RowSubset,
    n_levels: dict[int, int],
    settings: ForestSettings,
    seeds: list[list[int]],
    threads: int,
    report: Callable[[int], None] | None = None,
) -> list[Grown]:
    """A tree depends only on its own seeds, so it is the same wherever it grows."""
    n_rows, targets = table.n_rows, np.ascontiguousarray(part.targets)
    weights = _RowWeights(part.weights, n_rows, settings.bootstrap)
    least_weight = (
        1 if settings.min_leaf == 1 else int(min(settings.min_leaf / weights.unit, 2**31 - 1))
    )
    order = (
        np.argsort(targets.astype(np.int16), kind="stable")
        if settings.n_classes
        else np.arange(n_rows)
    )
    threads = min(threads, len(seeds))
    growers = [
        DeepGrower(
            table,
            targets,
            order,
            Impurity(n_rows, settings.n_classes, settings.is_entropy, max(least_weight, 1)),
            settings.n_tried_features,
            settings.max_depth,
            settings.hard_votes,
            weights.unit,
        )
        for _ in range(threads)
    ]
    finished = []

    def grow(tree: int) -> Grown:
        counts, grower = weights.draw(seeds[tree][0]), growers.pop()
        nodes, classes, shares, sets, gains = grower.grow(counts, seeds[tree][1])
        decrease = gains / weights.total
        growers.append(grower)
        seen = counts > 0
        if part.rows is not None:
            seen = np.bincount(part.rows[seen], minlength=part.n_table_rows) > 0
        finished.append(tree)
        if report is not None:
            report(len(finished))
        level_sets = _name_columns(nodes, sets, table.bins, n_levels)
        in_bag = np.packbits(seen, bitorder="little")
        return Grown(nodes, classes, shares, level_sets, in_bag, decrease)

    return map_in_threads(grow, range(len(seeds)), threads)


def join_forest(
    grown: list[Grown], bins: Bins, n_classes: int, n_columns: int, threads: int
) -> Bagged:
    """The trees as one forest."""
    decrease = np.zeros(n_columns)
    np.add.at(decrease, bins.columns, np.mean([tree.decrease for tree in grown], axis=0))
    in_bag = np.array([tree.in_bag for tree in grown])
    return Bagged(_join(grown, n_classes, n_columns, threads), decrease, in_bag)


def _name_columns(
    nodes: NDArray[Any], sets: NDArray[np.uint8], bins: Bins, n_levels: dict[int, int]
) -> NDArray[np.uint8]:
    """Restate a tree's splits by column and level, not feature and bin; return its level sets."""
    rules, level_sets = nodes["rule"], np.empty(0, np.uint8)
    if len(sets):
        at = np.flatnonzero((rules != LEAF) & (rules & CATEGORICAL > 0))
        sides = np.unpackbits(sets[nodes["value"][at].astype(np.intp)], axis=1, bitorder="little")
        nodes["value"][at], level_sets = bins.level_sets(rules[at] >> COLUMN_SHIFT, sides, n_levels)
    if not np.array_equal(bins.columns, np.arange(len(bins.columns))):
        rules[:] = np.append(bins.columns, LEAF)[rules >> COLUMN_SHIFT] << COLUMN_SHIFT | rules & 3
    return level_sets


def _join(grown: list[Grown], n_classes: int, n_columns: int, threads: int) -> Trees:
    sizes = [(len(tree.nodes), len(tree.mixed_classes), len(tree.level_sets)) for tree in grown]
    starts, mixed_starts, set_starts = np.cumsum([(0, 0, 0), *sizes], axis=0).T.copy()
    if starts[-1] >= 2**31:
        raise ValueError("The forest has 2**31 nodes or more; raise min_samples_leaf.")
    nodes = np.empty(starts[-1], NODE)

    def place(tree: int) -> None:
        own = nodes[starts[tree] : starts[tree + 1]]
        own.view(np.int64)[:] = grown[tree].nodes.view(np.int64)
        is_split, values = own["rule"] != LEAF, own["value"]
        own["link"] += is_split * np.int32(starts[tree])
        if len(grown[tree].mixed_classes):
            values -= (~is_split & (values < 0)) * mixed_starts[tree]
        if len(grown[tree].level_sets):
            values += (is_split & (own["rule"] & CATEGORICAL > 0)) * set_starts[tree]

    map_in_threads(place, range(len(grown)), threads if len(nodes) > 2**20 else 1)
    return Trees(
        nodes,
        starts,
        np.full(len(grown), -1 if n_classes else 0, np.intp),
        np.concatenate([tree.level_sets for tree in grown]),
        n_columns,
        np.zeros(max(n_classes, 1)),
        float(len(grown)),
        np.concatenate([tree.mixed_classes for tree in grown]),
        np.concatenate([tree.mixed_shares for tree in grown]),
    )
