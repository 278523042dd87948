"""The search for a default booster's design.

A pilot fit on the columns and their levels' effects shows which columns matter, and what they leave
unexplained. That gives pairs of columns. With those and a linear start, a few shapes of tree are
tried on the same folds. The best is fitted once more, at a lower rate, on all rows.
"""

import math
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.task import Task
from pyml.tree._boost.tuning.levels import LevelEncoder
from pyml.tree._boost.tuning.linear_start import LinearStart, fit_linear_start
from pyml.tree._boost.tuning.pairs import find_crosses, find_pairs
from pyml.tree._boost.tuning.schedule import (
    EXACT_LENGTH,
    PILOT,
    SHAPES,
    final_settings,
    plain_settings,
    trial_settings,
)
from pyml.tree._boost.tuning.study import Study
from pyml.tree._boost.tuning.trials import Extras, Outcome, Trials, with_features
from pyml.tree._features import DerivedFeatures

MIN_ROWS = 20  # folds of fewer rows say nothing, so those get a plain fit
# A target has no noise if the pilot all but erases these quantiles of the rows' losses. The mean
# would not show it, since a row beside a step is always missed.
EXACT_QUANTILES, EXACT_SHARE = (0.5, 0.9), 1e-4
# The share of the linear model where it is as good as the pilot, and its least share.
EVEN_SHARE, LEAST_SHARE = 0.55, 0.25


class HeldOutScores(NamedTuple):
    """The chosen design's scores of rows that it did not fit. `rows` are positions in the task."""

    rows: Indices
    scores: Floats
    weights: Floats | None


class Choice(NamedTuple):
    """`training_matrix` is the task's matrix, with the derived features as training sees them."""

    settings: BoostSettings
    derived: DerivedFeatures | None = None
    training_matrix: FeatureMatrix | None = None
    held_out: HeldOutScores | None = None


def choose(task: Task, threads: int) -> Choice:
    """Complete the settings, and derive the features that held-out rows favour."""
    if task.labelled.n_rows < MIN_ROWS or not (study := Study.of(task)).folds:
        return Choice(task.settings)
    plain = Trials(study, Extras(), threads)
    best = pilot = plain.run([trial_settings(task, PILOT, plain.n_features)])[0]
    if _is_exact(study, pilot):
        settings = plain_settings(task, pilot.settings, EXACT_LENGTH)
    else:
        extras = Extras(
            find_crosses(study, pilot.gains, pilot.best_scores),
            find_pairs(study, pilot.gains, pilot.best_scores),
            _partial_start(study, pilot, threads),
        )
        rich = Trials(study, extras, threads) if any(extras) else plain
        outcomes = rich.run([trial_settings(task, shape, rich.n_features) for shape in SHAPES])
        best = min(outcomes, key=lambda outcome: outcome.error)
        # The pilot seldom is the better design, so it must lead by about a standard error.
        if pilot.error < best.error - abs(best.error) / math.sqrt(study.held.n_rows):
            best = pilot
        n_trial_rows = float(np.mean([len(train) for train, _ in study.folds]))
        settings = final_settings(task, best.settings, n_trial_rows)
        if study.has_wild_targets and task.objective.loss.quantiles is None:
            settings = plain_settings(task, best.settings)
    held_out = HeldOutScores(study.positions[study.held_rows], best.best_scores, study.held.weights)
    derived, matrix = _derive(task, best.extras, threads)
    return Choice(
        with_features(settings, derived.sources if derived else []), derived, matrix, held_out
    )


def _is_exact(study: Study, pilot: Outcome) -> bool:
    objective, held = study.task.objective, study.held
    before, after = (
        np.quantile(objective.loss.value(held.targets, scores), EXACT_QUANTILES, method="lower")
        for scores in (held.scores(objective.start), pilot.last_scores)
    )
    return not objective.loss.n_classes and bool(np.all(np.abs(after) <= EXACT_SHARE * before))


def _partial_start(study: Study, pilot: Outcome, threads: int) -> LinearStart | None:
    """Part of the linear model, so that the final model errs as little as a blend of both kinds.

    share = EVEN_SHARE + 2 log(the pilot's loss / the linear model's loss)
    """
    if (linear := fit_linear_start(study, threads)) is None:
        return None
    of_trees, of_line = map(study.held_out_loss, (pilot.best_scores, linear.held_scores))
    lead = math.log(of_trees / of_line) if min(of_trees, of_line) > 0 else 0.0
    return linear.scaled(min(max(EVEN_SHARE + 2 * lead, LEAST_SHARE), 1.0))


def _derive(
    task: Task, extras: Extras, threads: int
) -> tuple[DerivedFeatures | None, FeatureMatrix | None]:
    """A trial's features and the training matrix. The levels' effects now come from all rows."""
    lookups, for_training = LevelEncoder.of(task, extras.crosses).encode(
        np.arange(task.labelled.n_rows)
    )
    if not (lookups or extras.pairs or extras.linear):
        return None, None
    linear = extras.linear.design.term(extras.linear.coefficients) if extras.linear else None
    derived = DerivedFeatures(lookups, extras.pairs, linear)
    features = derived.values(task.matrix, threads)
    for feature, values in zip(features.T, for_training, strict=False):
        feature[slice(None) if task.rows is None else task.rows] = values
    return derived, task.matrix.with_columns([features]) if features.size else task.matrix
