"""The rows and folds on which designs are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml._data import relative_weights
from pyml._folds import Fold
from pyml._sampling import sample_rows
from pyml.tree._binning.feature_matrix import FeatureMatrix
from pyml.tree._boost.metrics import Metric
from pyml.tree._boost.objective import Labelled, Objective, wild_limit
from pyml.tree._boost.task import Task

N_FOLDS = 4  # shares out evenly over two or four threads
# On a table with this many rows and cells, two of the folds rank designs as well as all four.
AMPLE_ROWS, AMPLE_CELLS = 8000, 100_000
MAX_ROWS = 40_000  # a search on these takes a fraction of a final fit on a million


@dataclass(frozen=True)
class Study:
    """A task whose matrix holds just the rows under study, and its folds.

    One wild target or weight would drown every other row in the held-out loss. Such targets are
    left out, and such weights are capped.
    """

    task: Task
    folds: list[Fold]
    positions: Indices  # of its rows among those of the whole task
    has_wild_targets: bool

    @classmethod
    def of(cls, task: Task) -> Self:
        kept = task.labelled.tame_rows(task.objective.loss)
        has_wild_targets = len(kept) < task.labelled.n_rows
        weights = None if task.labelled.weights is None else task.labelled.weights[kept]
        if weights is not None:
            weights = np.minimum(weights, wild_limit(weights))
        if len(kept) > MAX_ROWS:
            drawn, weights = _draw(task.splitter.strata[kept], weights)
            kept = kept[drawn]
        labelled = task.labelled.cut(kept)._replace(weights=relative_weights(weights))
        task = replace(
            task,
            matrix=take_rows(task.matrix, kept if task.rows is None else task.rows[kept]),
            rows=None,
            labelled=labelled,
            splitter=task.splitter.take(kept),
            objective=Objective.of(task.objective.loss, labelled),
        )
        is_users = task.splitter.given is not None or task.splitter.n_folds is not None
        is_ample = len(kept) >= AMPLE_ROWS and len(kept) * task.matrix.n_columns > AMPLE_CELLS
        folds = task.folds(N_FOLDS)
        return cls(task, folds[:2] if is_ample and not is_users else folds, kept, has_wild_targets)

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


def shifted(labelled: Labelled, offsets: Floats) -> Labelled:
    """The rows with more offsets."""
    own = labelled.offsets
    return labelled._replace(offsets=offsets if own is None else own + offsets)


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


def _draw(strata: Indices, weights: Floats | None) -> tuple[Indices, Floats]:
    """About MAX_ROWS rows and their weights. Rare classes are drawn more often, and weigh less."""
    weights = np.ones(len(strata)) if weights is None else weights
    drawn, factors = sample_rows(weights / np.sqrt(np.bincount(strata))[strata], MAX_ROWS)
    return drawn, weights[drawn] * factors
