"""The rows and folds on which designs are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._data import relative_weights
from pyml._folds import Fold
from pyml._loss.base import as_columns
from pyml._sampling import sample_rows
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.metrics import Metric
from pyml.tree._boost.objective import Labelled, Objective
from pyml.tree._boost.task import Task

N_FOLDS = 4  # shares out evenly over two or four threads
ENOUGH_HELD_OUT = 4000  # from here on, two folds rank designs as well as four
FEW_CELLS = 100_000
MAX_ROWS = 40_000  # a search on these takes a fraction of a final fit on a million
# The largest values of heavy tails, such as medical costs, lie within 5 times their 99.9th centile.
WILD_QUANTILE, WILD_FACTOR = 0.999, 20


@dataclass(frozen=True)
class Study:
    """A task whose matrix holds just the rows under study, and its folds."""

    task: Task
    folds: list[Fold]
    positions: Indices  # of its rows among those of the whole task

    @classmethod
    def of(cls, task: Task) -> Self:
        kept, labelled = _tame_rows(task), task.labelled
        if len(kept) > MAX_ROWS:
            # Rare classes are drawn more often, and weigh less in return.
            strata = task.splitter.strata[kept]
            weights = 1.0 if labelled.weights is None else labelled.weights[kept]
            drawn, factors = sample_rows(weights / np.sqrt(np.bincount(strata))[strata], MAX_ROWS)
            kept, factors = kept[drawn], (weights * np.ones(len(strata)))[drawn] * factors
            labelled = labelled.cut(kept)._replace(weights=relative_weights(factors))
        else:
            labelled = labelled.take(kept)
        task = replace(
            task,
            matrix=take_rows(task.matrix, kept if task.rows is None else task.rows[kept]),
            rows=None,
            labelled=labelled,
            splitter=task.splitter.take(kept),
            objective=Objective.of(task.objective.loss, labelled),
        )
        folds = task.folds(N_FOLDS)
        is_users = task.splitter.given is not None or task.splitter.n_folds is not None
        if not is_users and len(kept) >= 8000 and len(kept) * task.matrix.n_columns > FEW_CELLS:
            folds = folds[:2]
        return cls(task, folds, kept)

    @cached_property
    def held_rows(self) -> Indices:
        """The rows that are held out, fold after fold."""
        return np.concatenate([held for _, held in self.folds])

    @cached_property
    def held(self) -> Labelled:
        return self.task.labelled.take(self.held_rows)

    def held_out_loss(self, scores: Floats) -> float:
        """The mean loss of scores for `held_rows`."""
        targets, weights, _ = self.held
        return float(np.average(self.task.objective.loss.value(targets, scores), weights=weights))

    def held_out_metric(self, metric: Metric, scores: Floats) -> float:
        """The user's metric of such scores, with the sign that makes lower better."""
        value = metric(self.held, scores)
        return -value if metric.higher_is_better else value


def take_rows(matrix: FeatureMatrix, rows: Indices) -> FeatureMatrix:
    if matrix.is_sparse:
        return FeatureMatrix(matrix.data[rows])
    return FeatureMatrix(matrix.gather(np.arange(matrix.n_columns), rows).T)


def free_columns(task: Task) -> Indices:
    """The columns that may enter derived features. A monotone one may not: they would bend it."""
    directions = task.settings.directions
    return (
        np.arange(task.matrix.n_columns) if directions is None else np.flatnonzero(directions == 0)
    )


def working_residuals(task: Task, scores: Floats, rows: Indices | slice) -> tuple[Floats, Floats]:
    """Weighted gradients and curvatures at some rows' scores, in the objective's own units."""
    objective, (targets, weights, _) = task.objective, task.labelled.cut(rows)
    gradients, curvatures = objective.loss.derivatives(targets, scores)
    factors = (1.0 if weights is None else weights[:, None]) / objective.curvature_unit
    return gradients / objective.step_unit * factors, curvatures * factors


def _tame_rows(task: Task) -> Indices:
    """All but the rows with a wild target. One such error would drown every other in the loss."""
    if task.objective.loss.n_classes:
        return np.arange(task.labelled.n_rows)
    targets = as_columns(task.labelled.targets)
    distances = np.abs(targets - np.median(targets, axis=0))
    limits = WILD_FACTOR * np.quantile(distances, WILD_QUANTILE, axis=0, method="lower")
    return np.flatnonzero(((distances <= limits) | (limits == 0)).all(axis=1))
