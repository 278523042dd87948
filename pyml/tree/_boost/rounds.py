"""The rounds of gradient boosting, on rows that are binned already."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml.tree._boost.gradients import Kind
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.growth.grower import Grower
from pyml.tree._boost.growth.grown import GrownTrees
from pyml.tree._boost.growth.settings import TreeSettings
from pyml.tree._boost.losses import RowLosses
from pyml.tree._boost.pooling import Pooled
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


class Boosted(NamedTuple):
    """The trees, round by round, and the mean losses after each round."""

    trees: list[GrownTrees]
    kept: list[int]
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
    loss, unit = train.loss, train.weight_unit
    shape = TreeSettings(
        max_depth=settings.max_depth,
        min_child_weight=settings.min_child_weight / unit,
        reg_lambda=settings.ridge / unit,
        reg_alpha=settings.lasso * loss.unit / loss.loss_unit / unit,
        gamma=settings.gamma / loss.loss_unit / unit,
        subsample=settings.row_share or (SOFTMAX_SHARE if loss.kind == Kind.SOFTMAX else 1.0),
        thin_large_tables=settings.row_share is None,
        colsample=settings.column_share,
        directions=settings.directions,
    )
    weights = None if train.weights is None else train.weights / unit
    threads = min(threads, 1 + n_train * table.n_features // WORK_PER_THREAD)
    grower = Grower(table, shape, n_train, weights, threads, 0, train.whole.n_rows)
    result, best_round = Boosted([GrownTrees() for _ in range(n_outputs)], [], [], []), 0
    sums = (yield train.update(part_scores[0]))[None]
    for done in range(1, settings.n_rounds + 1):
        for k, store in enumerate(result.trees):
            derivatives = train.gradients.gradients[k], train.gradients.hessians[k]
            yield from grower.grow(*derivatives, sums[0, k], rng.bit_generator.random_raw())
            store.add(grower)
            records, starts, _ = store.first(done)
            values, leaves = records["value"][starts[-2] :], grower.leaves()
            if loss.kind == Kind.QUANTILE:
                residuals = train.targets - scores[k, :n_train]
                values[:] = group_quantiles(
                    leaves[:n_train], len(values), residuals, train.weights, loss.parameter
                )
            values[:] = np.clip(settings.learning_rate * values, -loss.max_step, loss.max_step)
            scores[k] += values[leaves]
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
    result.kept.append(best_round if settings.patience else settings.n_rounds)
    return result
