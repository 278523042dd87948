"""Boosts on all folds in step, and stops when their joint held-out score no longer improves."""

from dataclasses import replace
from operator import methodcaller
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

    def run(self, settings: BoostSettings) -> Outcome:
        """`settings.n_rounds` is the most to try. The outcome's settings have the best number."""
        fits, curve = self._start(with_features(settings, self.sources)), np.empty(0)
        best, best_scores = 1, np.empty(0)
        longest = 1 + MAX_STRIDE_CELLS // (self.study.task.matrix.n_rows * self.n_features)
        while len(curve) < min(settings.n_rounds, best * (1 + PATIENCE_SHARE) + MIN_PATIENCE):
            done = len(curve)
            stride = min(
                max(MIN_STRIDE, int(STRIDE_SHARE * done)), longest, settings.n_rounds - done
            )
            map_in_threads(methodcaller("advance", stride), fits, self.threads)
            scores = np.vstack([fit.validation_scores for fit in fits])
            if self.study.task.metric is None:
                curve = np.average([fit.validation_losses for fit in fits], 0, self.fold_weights)
                best = 1 + int(np.argmax(curve <= curve.min() + NEGLIGIBLE * abs(curve[0])))
            else:  # of all folds at once, since one alone may lack a class
                value = self.study.held_out_metric(self.study.task.metric, scores)
                curve = np.append(curve, [np.inf] * (stride - 1) + [value])
                best = 1 + int(curve.argmin())
            best_scores = scores if best > done else best_scores
        gains = np.zeros(self.n_features)
        for store in (store for fit in fits for store in fit.stage.trees):
            nodes = store.first(best)[0]
            gains += np.bincount(self.bins.columns[nodes["feature"]], nodes["gain"], len(gains))
        for feature, sources in enumerate(self.sources, self.study.task.matrix.n_columns):
            gains[sources[0]] += gains[feature] * (len(sources) == 1)
        error = float(curve[best - 1])
        if self.study.task.metric is None:
            best = 1 + int(np.flatnonzero(curve <= error + abs(error) * TIE)[-1])
        settings = replace(settings, n_rounds=best)
        return Outcome(settings, self.extras, error, best_scores, scores, gains)

    def _start(self, settings: BoostSettings) -> list[Rounds]:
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


def with_features(settings: BoostSettings, sources: list[tuple[int, ...]]) -> BoostSettings:
    """Extend the constraints to derived features: each joins the groups that hold its sources."""
    directions, groups = settings.directions, settings.interactions
    if directions is not None:
        directions = np.pad(directions, (0, len(sources)))
    if groups is not None:
        groups = np.column_stack([groups, *(groups[:, own].all(axis=1) for own in sources)])
    return replace(settings, directions=directions, interactions=groups)
