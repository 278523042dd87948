"""A ridge model under the booster's own loss. Trees fit smooth trends badly, and start from it."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from pyml._core.arrays import Floats, Indices
from pyml._core.parallel import map_in_threads
from pyml._loss.base import residuals
from pyml.tree._boost.task import Task
from pyml.tree._boost.tuning.design import Design
from pyml.tree._boost.tuning.spread import Spread
from pyml.tree._boost.tuning.study import Study, shifted, working_residuals

PENALTIES = np.geomspace(1e4, 1e-4, 17)  # in rows; the greatest comes first, to win ties
MAX_ITERATIONS, TOLERANCE = 12, 0.1  # in standard errors: the trees make up for the rest


class LinearStart(NamedTuple):
    """The coefficients of a design, from all rows and from each fold's training rows."""

    design: Design
    coefficients: Floats
    by_fold: list[Floats]
    held_scores: Floats  # of the study's held-out rows, start and offsets included

    def scaled(self, share: float) -> "LinearStart":
        by_fold = [share * coefficients for coefficients in self.by_fold]
        return self._replace(coefficients=share * self.coefficients, by_fold=by_fold)


class _Ridge(NamedTuple):
    """Least squares on some rows, in the eigenvectors of their Gram matrix."""

    rows: Indices
    eigenvalues: Floats
    axes: Floats
    moments: Floats

    @classmethod
    def of(cls, matrix: Floats, weights: Floats, responses: Floats, rows: Indices) -> "_Ridge":
        roots = np.sqrt(weights[rows, None])
        # Centred on these rows, so that their mean response cannot leak into the slopes.
        own = (matrix[rows] - np.average(matrix[rows], 0, weights[rows])) * roots
        is_wide = own.shape[1] > len(own)
        eigenvalues, axes = linalg.eigh(own @ own.T if is_wide else own.T @ own, driver="evd")
        is_kept = eigenvalues > PENALTIES[-1] / 100
        eigenvalues, axes = eigenvalues[is_kept], axes[:, is_kept]
        axes = own.T @ (axes / np.sqrt(eigenvalues)) if is_wide else axes
        return cls(rows, eigenvalues, axes, axes.T @ (own.T @ (responses[rows] * roots)))

    def solve(self, penalty: float) -> Floats:
        """coefficients = (Z'Z + penalty)^-1 Z'response"""
        return self.axes @ (self.moments / (self.eigenvalues[:, None] + penalty))


def fit_linear_start(study: Study, threads: int) -> LinearStart | None:
    """Least squares on Newton's first step chooses the penalty; the loss itself then refines it."""
    task, design = study.task, Design.of(study.task)
    labelled, loss, matrix = task.labelled, task.objective.loss, design.matrix
    weights = np.ones(labelled.n_rows) if labelled.weights is None else labelled.weights
    responses, curvature = _first_step(task, weights)
    if not (matrix.size and responses.any()):
        return None
    row_sets = [np.arange(labelled.n_rows), *(train for train, _ in study.folds)]
    ridges = map_in_threads(partial(_Ridge.of, matrix, weights, responses), row_sets, threads)
    penalty, unexplained = _choose_penalty(study, matrix, weights, responses, ridges[1:])
    if unexplained >= 1:
        return None
    if loss.is_quadratic or loss.quantiles is not None:
        fits = [_least_squares(task, matrix, penalty, ridge) for ridge in ridges]
    else:
        # Log odds exceed the first step by 1 / unexplained, as in discriminant analysis.
        penalty *= unexplained if loss.n_classes else 1
        refine = partial(_minimise_loss, task, matrix, curvature, penalty)
        fits = map_in_threads(refine, ridges, threads)
    starts = labelled.scores(task.objective.start)
    held_scores = [
        starts[held] + intercept + matrix[held] @ coefficients
        for (_, held), (intercept, coefficients) in zip(study.folds, fits[1:], strict=True)
    ]
    return LinearStart(design, fits[0][1], [fit[1] for fit in fits[1:]], np.vstack(held_scores))


def _first_step(task: Task, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's step, -gradient / mean curvature, in step units; and that mean for each output."""
    objective, scores = task.objective, task.labelled.scores(task.objective.start)
    gradients, curvatures = working_residuals(task, scores, slice(None))
    curvature = np.maximum(curvatures.mean(axis=0), np.finfo(np.float32).tiny)
    if objective.loss.quantiles is None:
        # Classes share one penalty, so that a rare one is not fitted more loosely.
        divisor = curvature.mean() if objective.loss.is_coupled else curvature
        return -gradients / weights[:, None] / divisor, curvature
    # These gradients tell only the side. The residuals tell how far, and must not be wild.
    errors = residuals(task.labelled.targets, scores) / objective.step_unit
    *_, centres, scales = Spread.of(errors.T)
    return np.clip(errors - centres, -3 * scales, 3 * scales), curvature


def _choose_penalty(
    study: Study, matrix: Floats, weights: Floats, responses: Floats, ridges: list[_Ridge]
) -> tuple[float, float]:
    """The best penalty, and the share of the held-out squared error that it leaves."""
    errors, total = np.zeros(len(PENALTIES)), 0.0
    for (_, held), ridge in zip(study.folds, ridges, strict=True):
        own, wanted = matrix[held], responses[held]
        errors += [
            np.sum(weights[held] @ (wanted - own @ ridge.solve(penalty)) ** 2)
            for penalty in PENALTIES
        ]
        total += np.sum(weights[held] @ wanted**2)
    return PENALTIES[errors.argmin()], errors.min() / total if total else 1.0


def _least_squares(
    task: Task, matrix: Floats, penalty: float, ridge: _Ridge
) -> tuple[Floats, Floats]:
    """The ridge's coefficients, after the intercept that is best with them: a quantile's moves."""
    objective, coefficients = task.objective, task.objective.step_unit * ridge.solve(penalty)
    rows = shifted(task.labelled, matrix @ coefficients).take(ridge.rows)
    return objective.loss.start(*rows) - objective.start, coefficients


def _minimise_loss(
    task: Task, matrix: Floats, curvature: Floats, penalty: float, ridge: _Ridge
) -> tuple[Floats, Floats]:
    """The intercept and coefficients that minimise sum(loss) + penalty * curvature * |w|^2 / 2.

    L-BFGS works on variables in which the Hessian at the start is the identity.
    """
    objective, rows = task.objective, task.labelled.cut(ridge.rows)
    loss, starts, own = objective.loss, rows.scores(objective.start), matrix[ridge.rows]
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    curvature = curvature * objective.curvature_unit
    penalties = penalty * (curvature.mean() if loss.is_coupled else curvature)
    # The noise of one row, as a loss, frees the tolerance from the units of y.
    noise = np.mean(weights @ loss.gradient(rows.targets, starts) ** 2 / curvature) / weights.sum()
    stiffness = np.vstack(
        [weights.sum() * curvature, ridge.eigenvalues[:, None] * curvature + penalties]
    )
    errors = np.sqrt((noise or 1.0) / stiffness)

    def evaluate(variables: Floats) -> tuple[float, Floats]:
        steps = variables.reshape(errors.shape) * errors
        scores = starts + steps[0] + own @ (ridge.axes @ steps[1:])
        value = weights @ loss.value(rows.targets, scores) + np.sum(penalties * steps[1:] ** 2) / 2
        gradients = loss.gradient(rows.targets, scores) * weights[:, None]
        slopes = ridge.axes.T @ (own.T @ gradients) + penalties * steps[1:]
        gradient = np.vstack([gradients.sum(axis=0), slopes]) * errors
        return value / (noise or 1.0), gradient.ravel() / (noise or 1.0)

    options = {"maxiter": MAX_ITERATIONS, "gtol": TOLERANCE}
    with np.errstate(all="ignore"):  # the line search backs off from an overflow
        found = optimize.minimize(
            evaluate, np.zeros(errors.size), (), "L-BFGS-B", True, options=options
        )
    steps = found.x.reshape(errors.shape) * errors
    return steps[0], ridge.axes @ steps[1:]
