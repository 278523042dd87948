"""Boosts on all folds in step, and stops when their joint held-out score no longer improves."""

from dataclasses import replace
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from pyml._core.arrays import Floats
from pyml._core.parallel import map_in_threads
from pyml.tree._binning.bins import Bins
from pyml.tree._boost.growth.binned import BinnedTable
from pyml.tree._boost.objective import Objective
from pyml.tree._boost.rounds import Rounds
from pyml.tree._boost.settings import BoostSettings
from pyml.tree._boost.shards import MAX_LEVELS
from pyml.tree._boost.tuning.levels import Cross, LevelEncoder
from pyml.tree._boost.tuning.linear_start import LinearStart
from pyml.tree._boost.tuning.study import Study, shifted
from pyml.tree._features import ColumnPair, DerivedFeatures

MIN_STRIDE, STRIDE_SHARE = 6, 0.1  # rounds between two looks at the joint score
MAX_STRIDE_CELLS = 2**28  # visited in a stride; Ctrl-C must wait for the other threads' strides
MIN_PATIENCE, PATIENCE_SHARE = 10, 0.15
NEGLIGIBLE = 1e-7  # of the first round's loss; a noiseless target would otherwise never stop
# Among rounds within this share of the least loss, the last is taken: it serves rare groups best.
TIE = 3e-4


class Extras(NamedTuple):
    """What a design adds to the columns and the effects of their levels."""

    crosses: tuple[Cross, ...] = ()
    pairs: tuple[ColumnPair, ...] = ()
    linear: LinearStart | None = None


class Outcome(NamedTuple):
    """A trial at its best round. The scores are those of the study's held-out rows."""

    settings: BoostSettings
    extras: Extras
    error: float  # the loss or the user's metric; lower is better
    best_scores: Floats
    last_scores: Floats
    gains: Floats  # by column, with those of the features that come from it alone


class Trials:
    """The folds of a study with some derived features, binned once for any number of settings."""

    def __init__(self, study: Study, extras: Extras, threads: int) -> None:
        task, (crosses, pairs, linear) = study.task, extras
        self.study, self.extras, self.threads = study, extras, threads
        encoder = LevelEncoder.of(task, crosses)
        combined = list(DerivedFeatures((), pairs, None).values(task.matrix).T)
        matrices = []
        for train, _ in study.folds:
            lookups, features = encoder.encode(train)
            added = features + combined
            matrices.append(task.matrix.with_columns(added) if added else task.matrix)
        self.sources = DerivedFeatures(lookups, pairs, None).sources
        self.n_features = matrices[0].n_columns
        weights = task.labelled.weights
        self.bins = Bins.learn(
            matrices[0], None, weights, task.n_levels, task.max_bins, MAX_LEVELS, threads
        )
        self.tables = [
            BinnedTable(self.bins, [(matrix, rows) for rows in fold], threads)
            for matrix, fold in zip(matrices, study.folds, strict=True)
        ]
        self.objective, by_fold = task.objective, [task.labelled] * len(study.folds)
        if linear is not None:
            whole, *by_fold = (
                shifted(task.labelled, linear.design.matrix @ coefficients)
                for coefficients in (linear.coefficients, *linear.by_fold)
            )
            self.objective = Objective.of(task.objective.loss, whole)
        self.parts = [
            [labelled.take(rows) for rows in fold]
            for labelled, fold in zip(by_fold, study.folds, strict=True)
        ]
        self.fold_weights = [
            len(held) if weights is None else weights[held].sum() for _, held in study.folds
        ]

    def run(self, candidates: list[BoostSettings]) -> list[Outcome]:
        """Try some settings side by side, so that more threads have a fold to work on."""
        trials = [_Trial(self, settings) for settings in candidates]
        n_cells = self.study.task.matrix.n_rows * (self.n_features + self.objective.loss.n_outputs)
        while running := [trial for trial in trials if trial.goes_on()]:
            strides = [min(trial.stride(), 1 + MAX_STRIDE_CELLS // n_cells) for trial in running]
            steps = [
                partial(fit.advance, stride)
                for trial, stride in zip(running, strides, strict=True)
                for fit in trial.fits
            ]
            # A lone fold has all the threads to itself.
            map_in_threads(call, steps, self.threads if len(self.tables) > 1 else 1)
            for trial, stride in zip(running, strides, strict=True):
                trial.score(stride)
        return [trial.outcome() for trial in trials]

    def start(self, settings: BoostSettings) -> list[Rounds]:
        settings = with_features(settings, self.sources)
        threads = self.threads if len(self.tables) == 1 else 1
        return [
            Rounds(
                table,
                parts,
                self.objective,
                replace(settings, seed=settings.seed ^ (fold + 1)),
                threads,
            )
            for fold, (table, parts) in enumerate(zip(self.tables, self.parts, strict=True))
        ]


class _Trial:
    """One setting on all folds. `settings.n_rounds` is the most to try."""

    def __init__(self, trials: Trials, settings: BoostSettings) -> None:
        self.trials, self.study, self.settings = trials, trials.study, settings
        self.fits, self.best = trials.start(settings), 1
        self.curve = self.scores = self.best_scores = np.empty(0)

    def goes_on(self) -> bool:
        patient_until = self.best * (1 + PATIENCE_SHARE) + MIN_PATIENCE
        return len(self.curve) < min(self.settings.n_rounds, patient_until)

    def stride(self) -> int:
        done = len(self.curve)
        return min(max(MIN_STRIDE, int(STRIDE_SHARE * done)), self.settings.n_rounds - done)

    def score(self, stride: int) -> None:
        """After so many more rounds."""
        done, metric = len(self.curve), self.study.task.metric
        self.scores = np.vstack([fit.validation_scores for fit in self.fits])
        for fit in self.fits:
            fit.stage.drop_leaf_vectors()
        if metric is None:
            losses = [fit.validation_losses for fit in self.fits]
            self.curve = curve = np.average(losses, 0, self.trials.fold_weights)
            self.best = 1 + int(np.argmax(curve <= curve.min() + NEGLIGIBLE * abs(curve[0])))
        else:  # of all folds at once, since one alone may lack a class
            value = self.study.held_out_metric(metric, self.scores)
            self.curve = np.append(self.curve, [np.inf] * (stride - 1) + [value])
            self.best = 1 + int(self.curve.argmin())
        if self.best > done:
            self.best_scores = self.scores

    def outcome(self) -> Outcome:
        """Its settings have the best number of rounds."""
        trials, best, gains = self.trials, self.best, np.zeros(self.trials.n_features)
        for store in (store for fit in self.fits for store in fit.stage.trees):
            nodes = store.first(best)[0]
            gains += np.bincount(trials.bins.columns[nodes["feature"]], nodes["gain"], len(gains))
        for feature, sources in enumerate(trials.sources, self.study.task.matrix.n_columns):
            gains[sources[0]] += gains[feature] * (len(sources) == 1)
        error = float(self.curve[best - 1])
        if self.study.task.metric is None:
            best = 1 + int(np.flatnonzero(self.curve <= error + abs(error) * TIE)[-1])
        settings = replace(self.settings, n_rounds=best)
        return Outcome(settings, trials.extras, error, self.best_scores, self.scores, gains)


def with_features(settings: BoostSettings, sources: list[tuple[int, ...]]) -> BoostSettings:
    """Extend the constraints to derived features: each joins the groups that hold its sources."""
    directions, groups = settings.directions, settings.interactions
    if directions is not None:
        directions = np.pad(directions, (0, len(sources)))
    if groups is not None:
        groups = np.column_stack([groups, *(groups[:, own].all(axis=1) for own in sources)])
    return replace(settings, directions=directions, interactions=groups)
