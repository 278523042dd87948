"""The rounds of gradient boosting, on rows that are binned already."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._core.parallel import map_in_threads
from pyml.tree._boost.gradients import Kind
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.growth.grower import Grower
from pyml.tree._boost.leaves import add_leaf_values
from pyml.tree._boost.losses import RowLosses
from pyml.tree._boost.pooling import Pooled, alone, side_by_side
from pyml.tree._boost.quantiles import group_quantiles

# A sum of all rows' cells must fit 32 bits, with room for the rounding of each.
CELL_RANGE = 2.0**30
FINEST_ROUNDING = 2.0**15  # total weight up to which cells are rounded before they are weighted
WORK_PER_THREAD = 2**16
MAX_TEAM_CELLS = 2**15
MAX_TREES_PER_EXCHANGE = 32
ROWS_PER_LEAF, WORTHWHILE_SHARE, LEAST_SHARE = 2048, 0.6, 0.35
# One class's splits rest on few rows, and varying those rows makes the trees generalise better.
SOFTMAX_SHARE = 0.7


@dataclass(frozen=True)
class BoostSettings:
    """Checked parameters. `directions` holds each column's monotone constraint."""

    n_rounds: int
    learning_rate: float
    max_depth: int
    ridge: float
    lasso: float
    gamma: float
    min_child_weight: float
    row_share: float | None  # None lets each tree choose
    column_share: float
    patience: int | None
    directions: NDArray[np.int8]
    verbose: bool


class GrownTree(NamedTuple):
    """What `Grower.grow` returns, with values, weights and gains in the user's units."""

    records: NDArray[Any]
    sides: list[NDArray[np.uint8]]


class Boosted(NamedTuple):
    """The trees, round by round, and the mean losses after each round."""

    trees: list[GrownTree]
    train_losses: list[float]
    validation_losses: list[float]


def boost(
    table: BinnedTable,
    parts: list[RowLosses],
    settings: BoostSettings,
    rng: np.random.Generator,
    threads: int,
    report: Callable[[int], None],
) -> Pooled[Boosted]:
    """Boost on one shard, whose table holds its training rows and then any validation rows."""
    train = parts[0]
    n_train, n_outputs = len(train.targets), len(train.loss.base)
    scores = np.repeat(train.loss.base[:, None], table.n_rows, axis=1)
    part_scores = scores[:, :n_train], scores[:, n_train:]
    crew = _Crew(table, train, settings, threads)
    result, best_round = Boosted([], [], []), 0
    sums = (yield train.update(part_scores[0]))[None]
    for done in range(1, settings.n_rounds + 1):
        draws = [_draw(table, settings, rng) for _ in range(n_outputs)]
        tasks = [(k, sums[0, k, :3], scores[k], *draws[k]) for k in range(n_outputs)]
        result.trees.extend((yield from crew.add_trees(tasks)))
        sums = yield np.array(list(map(RowLosses.update, parts, part_scores)))
        result.train_losses.append(float(sums[0, 0, 3]))
        report(done)
        if len(parts) == 1:
            continue
        result.validation_losses.append(float(sums[1, 0, 3]))
        if done == 1 or result.validation_losses[-1] < result.validation_losses[best_round - 1]:
            best_round = done
        if settings.patience and done - best_round >= settings.patience:
            break
    if settings.patience:
        del result.trees[best_round * n_outputs :]
    return result


class _Crew:
    """Shares out the trees of a round among teams."""

    def __init__(self, table: BinnedTable, rows: RowLosses, settings: BoostSettings, threads: int):
        n_train, n_outputs = len(rows.targets), len(rows.loss.base)
        work = n_outputs * (n_train * table.n_features + 16 * table.n_cells)
        threads = min(threads, 1 + work // WORK_PER_THREAD)
        self.is_shard = n_train < rows.whole.n_rows
        has_many_classes = n_outputs >= 2 * threads or n_outputs == threads
        if self.is_shard:  # teams take turns, so that their trees can share each exchange
            n_teams = min(n_outputs, MAX_TREES_PER_EXCHANGE)
        elif has_many_classes and table.n_cells <= MAX_TEAM_CELLS:  # a thread grows whole trees
            n_teams, threads = threads, 1
        else:
            n_teams = 1
        self.teams = [_Team(table, rows, settings, threads) for _ in range(n_teams)]

    def add_trees(self, tasks: list[Any]) -> Pooled[list[GrownTree]]:
        """Each task holds the arguments of `_Team.add_tree`."""
        n_teams = len(self.teams)
        if not self.is_shard:
            if n_teams == 1:
                return list(map(self._add_alone, tasks))
            return map_in_threads(self._add_alone, tasks, n_teams)
        trees = []
        for start in range(0, len(tasks), n_teams):
            turn = zip(self.teams, tasks[start:], strict=False)
            trees += yield from side_by_side([team.add_tree(*task) for team, task in turn])
        return trees

    def _add_alone(self, task: Any) -> GrownTree:
        team = self.teams.pop()
        tree = alone(team.add_tree(*task))
        self.teams.append(team)
        return tree


def _draw(
    table: BinnedTable, settings: BoostSettings, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], int]:
    """The features that a tree may use, and the seed of its row sample."""
    allowed = np.ones(table.n_features, np.uint8)
    if settings.column_share < 1:
        columns, feature_column = np.unique(table.bins.columns, return_inverse=True)
        n_kept = max(1, int(settings.column_share * len(columns)))
        allowed[:] = (rng.permutation(len(columns)) < n_kept)[feature_column]
    return allowed, rng.bit_generator.random_raw()


class _Team:
    """Some threads with the workspace for one tree."""

    def __init__(self, table: BinnedTable, rows: RowLosses, settings: BoostSettings, threads: int):
        self.rows, self.settings, self.threads = rows, settings, threads
        n_train = len(rows.targets)
        self.cells = np.zeros(n_train + 16, np.int64)
        self.count_unit, counts = 1.0, None
        if rows.weights is not None:
            self.count_unit = rows.weight_unit * 2.0**-24
            counts = np.ceil(rows.weights / self.count_unit).astype(np.int64)
        directions = settings.directions[table.bins.columns]
        self.grower = Grower(
            table, n_train, rows.whole.n_rows, counts, directions, settings.max_depth, threads
        )

    def add_tree(
        self, output: int, sums: Floats, scores: Floats, allowed: NDArray[np.uint8], seed: int
    ) -> Pooled[GrownTree]:
        """Grow a tree on one output's derivatives, and add it to that output's scores."""
        rows, settings, loss = self.rows, self.settings, self.rows.loss
        gradient_sum, hessian_sum, square_sum = (rows.weight_unit * sums).tolist()
        gradient_scale, hessian_scale = _scale_for(gradient_sum), _scale_for(hessian_sum)
        finer = math.ldexp(1, max(0, math.frexp(rows.whole.total / FINEST_ROUNDING)[1]))
        scales = np.array([gradient_scale * finer, hessian_scale * finer, rows.weight_unit / finer])
        rows.gradients.to_cells(output, scales, self.cells, self.threads)

        gain_scale = gradient_scale / hessian_scale * gradient_scale
        rules = {
            "ridge": min(settings.ridge * hessian_scale, 1e100),
            "lasso": settings.lasso * loss.unit / loss.loss_unit * gradient_scale,
            "least_hessian": max(settings.min_child_weight * hessian_scale, 1),
            "least_gain": 2 * settings.gamma / loss.loss_unit * gain_scale,
            "noise": square_sum / max(hessian_sum, 1e-300) * gain_scale * min(rows.weight_unit, 1),
        }
        share = settings.row_share or self._enough_rows(gradient_sum, square_sum)
        records, sides = yield from self.grower.grow(self.cells, rules, allowed, share, seed)
        if loss.kind == Kind.QUANTILE:
            steps = settings.learning_rate * self._leaf_quantiles(len(records), scores)
        else:
            steps = settings.learning_rate * hessian_scale / gradient_scale * records["value"]
        np.minimum(np.maximum(steps, -loss.max_step, out=steps), loss.max_step, out=steps)
        add_leaf_values(self.grower.leaves, steps, scores, self.threads)
        records["value"] = steps * loss.unit
        records["weight"] *= self.count_unit
        records["gain"] /= gain_scale
        return GrownTree(records, sides)

    def _enough_rows(self, gradient_sum: float, square_sum: float) -> float:
        """The share of the rows that can choose this tree's splits as well as all of them would.

        Rows count by their gradients, so a rare class or a few outliers are never thinned out.
        """
        rows, whole = self.rows, self.rows.whole
        evenness = gradient_sum**2 / (square_sum * whole.total) if square_sum else 0
        needed = ROWS_PER_LEAF * 2.0**self.settings.max_depth / max(evenness * whole.n_even_rows, 1)
        if needed < WORTHWHILE_SHARE:
            return max(needed, LEAST_SHARE)
        return SOFTMAX_SHARE if rows.loss.kind == Kind.SOFTMAX else 1.0

    def _leaf_quantiles(self, n_nodes: int, scores: Floats) -> Floats:
        """The quantile loss has no curvature to size a step by, but its best step is known."""
        rows, leaves, n_train = self.rows, self.grower.leaves, len(self.rows.targets)
        groups, residuals = leaves[:n_train].astype(np.intp), rows.targets - scores[:n_train]
        return group_quantiles(groups, n_nodes, residuals, rows.weights, rows.loss.parameter)


def _scale_for(total: float) -> float:
    """The power of two that brings a sum just under CELL_RANGE."""
    return math.ldexp(CELL_RANGE, -math.frexp(total)[1])
