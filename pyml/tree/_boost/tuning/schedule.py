"""The settings of the trials, and how the best of them carry over to the final fit.

A fit's path length is its rounds times its learning rate. At small rates, fits of one length are
equally far along, so a length found at a quick rate serves a slower and smoother final fit.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.task import Task


class Shape(NamedTuple):
    """A kind of tree, in fields of `BoostSettings`, and the most rounds to try it for."""

    n_rounds: int
    max_depth: int
    reg_lambda: float
    symmetric_share: float  # such trees are steadier on noisy tables, and err differently
    max_thresholds: int = 32  # trees that see different thresholds add up to a smoother function


# Ordinary trees, so that the pilot also stands for the choice to do without all the rest.
PILOT = Shape(150, max_depth=6, reg_lambda=3, max_thresholds=255, symmetric_share=0)
# One for noisy or additive targets, one for clean and intricate ones. A third gained under 0.1%.
SHAPES = (
    Shape(400, max_depth=4, reg_lambda=6, symmetric_share=0.8),
    Shape(400, max_depth=8, reg_lambda=1, symmetric_share=0.4),
)

TRIAL_RATE = 0.15  # half of it chose no better
SUBSAMPLE, LEAST_SUBSAMPLE = 0.5, 0.2  # from MANY_ROWS on, fewer choose splits as well
MANY_ROWS = 100_000
COLSAMPLE, FEW_FEATURES = 0.6, 6  # a tree sees at least that many, or it would miss interactions
LAMBDA_PER_ROW = 0.02  # a greater penalty would outweigh the leaves of a tiny table
SLOWDOWN = 5  # of the final fit: 0.2% better than 3, and as good as 10
MIN_ROUNDS, MAX_ROUNDS = 200, 1500
MAX_ROW_ROUNDS, LARGE_TABLE_ROUNDS = 5e8, 600  # rows times rounds: some seconds on two cores
MAX_LEAF_VALUES = 2**27  # 1 GB, which trees with a value for each of a thousand classes would pass
MAX_DEPTH, DEPTH_WORTH = 10, 1.35  # a level more shortens the best path by about this factor
MAX_RATE = 0.5  # beyond it, steps of noisy trees overshoot
GROWTH, FAR_GROWTH = 0.6, 0.45  # path length grows as this power of the rows; less past twice
EXACT_LENGTH = 10  # leaves exp(-10) of an error that trees can fit exactly
MAX_SLOW_ROUNDS = 20_000  # for a tiny learning_rate of the user's
STOPPING_ROOM, PATIENCE_SHARE = 4, 0.25  # of the expected rounds, where validation rows decide


def trial_settings(task: Task, shape: Shape, n_features: int) -> BoostSettings:
    """The user's settings, completed by a shape."""
    given = task.settings
    open_to_choice = {
        "max_depth": shape.max_depth,
        "reg_lambda": min(shape.reg_lambda, LAMBDA_PER_ROW * task.n_rows_in_all),
        "subsample": SUBSAMPLE,
        "colsample": min(1.0, max(COLSAMPLE, FEW_FEATURES / n_features)),
    }
    chosen = {name: value for name, value in open_to_choice.items() if name in task.unset}
    rate, n_rounds = TRIAL_RATE, shape.n_rounds
    if "learning_rate" not in task.unset:
        rate = max(rate, given.learning_rate)
    if "n_rounds" not in task.unset:  # a longer path would be out of the final fit's reach
        n_rounds = min(n_rounds, math.ceil(given.n_rounds * MAX_RATE / rate))
    return replace(
        given,
        n_rounds=n_rounds,
        learning_rate=rate,
        max_thresholds=shape.max_thresholds,
        symmetric_share=shape.symmetric_share,
        sample_by_gradient="subsample" in task.unset,
        thin_large_tables=given.thin_large_tables and "subsample" not in task.unset,
        vector_leaves=task.objective.loss.is_coupled,
        **chosen,  # type: ignore[arg-type]
    )


def final_settings(task: Task, best: BoostSettings, n_trial_rows: float) -> BoostSettings:
    """Those of the best trial, which learned from `n_trial_rows`, for a fit on all rows."""
    n_rows, depth = task.n_rows_in_all, best.max_depth
    ratio = n_rows / n_trial_rows
    growth = min(ratio**GROWTH, 2**GROWTH * (ratio / 2) ** FAR_GROWTH)
    length = best.n_rounds * best.learning_rate * growth
    if "max_depth" in task.unset:  # deeper trees get as far in fewer rounds
        while length > _most_rounds(task) * TRIAL_RATE and depth < MAX_DEPTH:
            length, depth = length / DEPTH_WORTH, depth + 1
    if "reg_lambda" in task.unset:  # or leaves of the deeper trees would be as noisy as few rows
        best = replace(best, reg_lambda=best.reg_lambda * 2 ** ((depth - best.max_depth) / 2))
    if "subsample" in task.unset and n_rows > MANY_ROWS:
        share = max(SUBSAMPLE * math.sqrt(MANY_ROWS / n_rows), LEAST_SUBSAMPLE)
        best = replace(best, subsample=share)
    return _with_length(task, replace(best, max_depth=depth), length)


def plain_settings(task: Task, best: BoostSettings, least_length: float = 0) -> BoostSettings:
    """Ordinary trees on all rows, for a target without noise or one with wild values.

    Sampling and shrinkage would blur the first. They would spread a wild value over its neighbours,
    where ordinary trees cut it out.
    """
    length = max(best.n_rounds * best.learning_rate, least_length)
    thins = task.settings.thin_large_tables and "subsample" not in task.unset
    return _with_length(task, replace(task.settings, thin_large_tables=thins), length)


def _most_rounds(task: Task) -> int:
    return min(max(int(MAX_ROW_ROUNDS / task.n_rows_in_all), LARGE_TABLE_ROUNDS), MAX_ROUNDS)


def _with_length(task: Task, settings: BoostSettings, length: float) -> BoostSettings:
    given = task.settings
    n_rounds, rate, patience = given.n_rounds, given.learning_rate, given.patience
    if "learning_rate" not in task.unset:
        n_rounds = min(math.ceil(length / rate), MAX_SLOW_ROUNDS)
    else:
        if "n_rounds" in task.unset:
            n_leaves = min(settings.max_leaves or 2**settings.max_depth, task.n_rows_in_all)
            affordable = MAX_LEAF_VALUES // (n_leaves * task.objective.loss.n_outputs)
            wanted = min(round(length * SLOWDOWN / TRIAL_RATE), _most_rounds(task))
            n_rounds = max(
                min(wanted, affordable) if settings.vector_leaves else wanted, MIN_ROUNDS
            )
        rate = min(length / n_rounds, MAX_RATE)
    if task.validation is not None and "n_rounds" in task.unset:
        patience = patience or math.ceil(PATIENCE_SHARE * max(n_rounds, MIN_ROUNDS))
        n_rounds = STOPPING_ROOM * n_rounds + patience
    return replace(settings, n_rounds=n_rounds, learning_rate=rate, patience=patience)
