"""Chooses and runs a solver for linear regression, from a sketch or from the rows themselves."""

from dataclasses import dataclass, replace

import numpy as np

from pyml._core.arrays import Floats, Matrix
from pyml._moments import ColumnMoments, column_moments
from pyml._moments.sketch import Sketch, noise_level
from pyml.linear._problem.losses import SquaredLoss
from pyml.linear._problem.objective import DataLoss, Frame, Objective, Solution, Start, UserLoss
from pyml.linear._settings import Settings
from pyml.linear._solvers.descent_loop import Quadratic
from pyml.linear._solvers.iterative import levelled, minimize
from pyml.linear._solvers.l1.lasso_models import ColumnModel, GramModel, GrowingGram
from pyml.linear._solvers.l1.working_set import LocalModel, solve_on_working_sets
from pyml.linear._solvers.wide import solve_wide

ALWAYS_SKETCHED_COLUMNS = 1024
MAX_SPARSE_SKETCH_COLUMNS = 2048
MAX_DENSIFIED_VALUES = 2**22
FINEST_SHARE = 1e-5  # of `tol`


@dataclass(frozen=True)
class RegressionFit:
    """A solution in the user's coordinates, with the mean loss and each target's errors."""

    coef: Floats
    intercept: Floats
    solution: Solution
    mean_loss: float
    squared_errors: Floats
    target_variance: Floats


def prefers_sketch(X: Matrix, settings: Settings) -> bool:
    """Whether one Gram matrix costs less than the passes that other methods would make."""
    n_rows, n_columns = X.shape
    if settings.loss is not None or n_columns >= max(n_rows, 128):
        return False
    if n_columns <= ALWAYS_SKETCHED_COLUMNS:
        return True
    direct = settings.is_standard and not settings.lambda1
    return direct and (isinstance(X, np.ndarray) or n_columns <= MAX_SPARSE_SKETCH_COLUMNS)


def fit_sketch(sketch: Sketch, settings: Settings, start: Start, threads: int) -> RegressionFit:
    """Solve without looking at the rows again."""
    p, mean, centred = sketch.n_features, sketch.mean, settings.fit_intercept
    variance = sketch.gram.diagonal()
    frame = Frame.around(mean[:p], variance[:p], centred)
    targets = Frame.around(mean[p:], variance[p:], centred)
    if settings.is_standard and not settings.lambda1:
        solution = _exact(sketch.factor(centred, settings.lambda2, threads).solve())
    else:
        objective = _squared_objective(_quadratic(sketch, centred), frame, targets, settings)
        theta = start.theta(frame, targets.centre, targets.centre)
        if settings.is_standard:
            gram = sketch.second_moments(centred)
            model = GramModel(
                lambda columns: gram[columns].take(columns, axis=1), settings, threads
            )
            solution = solve_on_working_sets(objective, model, theta, first_size=p)
        else:
            solution = minimize(objective, theta)
        if not settings.is_penalized and settings.learning_rate is None:
            solution.theta[:, :-1] = sketch.factor(centred, 0, threads).shortest(
                solution.theta[:, :-1]
            )
    coef, intercept, solution = _in_user_units(solution, frame, targets.centre)
    errors = (
        sketch.squared_errors(coef, None if centred else intercept) + solution.theta[:, -1] ** 2
    )
    return RegressionFit(coef, intercept, solution, errors.sum() / 2, errors, variance[p:])


def fit_rows(
    X: Matrix, Y: Floats, weights: Floats | None, settings: Settings, start: Start, threads: int
) -> RegressionFit:
    """Solve with passes over the rows: wide data, large sparse data, or a user's loss."""
    n_rows, n_columns = X.shape
    if not isinstance(X, np.ndarray) and n_rows * n_columns <= MAX_DENSIFIED_VALUES:
        X = X.toarray()
    moments, y_moments = column_moments(X, weights, threads), column_moments(Y, weights, threads)
    frame = Frame.around(moments.mean, moments.variance, settings.fit_intercept)
    targets = Frame.around(y_moments.mean, y_moments.variance, settings.fit_intercept)
    y_origin = targets.centre if settings.loss is None else np.zeros(Y.shape[1])
    theta = start.theta(frame, targets.centre, y_origin)
    mean_loss = DataLoss(moments, frame, SquaredLoss(Y, y_origin, weights))
    objective = _squared_objective(mean_loss, frame, targets, settings)

    if settings.loss is not None:
        user_loss = UserLoss(moments, frame, settings.loss, Y, weights)
        unit = user_loss.unit(Start().theta(frame, targets.centre))
        objective = Objective(user_loss, frame, settings, unit)
        solution = minimize(objective, theta)
    elif settings.is_standard and settings.lambda1:
        solution = solve_on_working_sets(
            objective, _lasso_model(X, moments, weights, settings), theta
        )
    elif settings.is_standard and isinstance(X, np.ndarray):
        solution = _exact(_solve_wide(moments, mean_loss.lever, Y - y_origin, weights, settings))
    elif n_columns >= n_rows and not settings.is_penalized:
        # Many answers fit. Steps from zero reach the shortest only if no column is rescaled.
        metric = np.append(np.full(n_columns, objective.diagonal[:-1].mean()), 1.0)
        solution = minimize(objective, theta, metric)
    elif settings.is_standard and n_columns > n_rows:
        solution = _minimize_wide_ridge(objective, theta, n_rows)
    else:
        solution = minimize(objective, theta)

    squares = (mean_loss.scores(solution.theta) - (Y - y_origin)) ** 2
    errors = np.average(squares, axis=0, weights=weights)
    loss = errors.sum() / 2 if settings.loss is None else objective.mean_loss(solution.theta)[0]
    coef, intercept, solution = _in_user_units(solution, frame, y_origin)
    return RegressionFit(coef, intercept, solution, loss, errors, y_moments.variance)


def _minimize_wide_ridge(objective: Objective, theta: Floats, n_rows: int) -> Solution:
    """Only the ridge curves the directions outside the rows' span, so they need more digits."""
    ridge = objective.settings.lambda2
    metric = levelled(objective.frame.spread, n_rows) + ridge
    finer = max(np.sqrt(ridge / metric.min()), FINEST_SHARE)
    return minimize(replace(objective, unit=objective.unit * finer), theta, np.append(metric, 1.0))


def _exact(coef: Floats) -> Solution:
    theta = np.zeros((coef.shape[0], coef.shape[1] + 1))
    theta[:, :-1] = coef
    return Solution(theta)


def _squared_objective(
    mean_loss: Quadratic | DataLoss, frame: Frame, targets: Frame, settings: Settings
) -> Objective:
    unit = np.sqrt(targets.spread)
    return Objective(mean_loss, frame, settings, unit, is_quadratic=settings.penalty is None)


def _quadratic(sketch: Sketch, centred: bool) -> Quadratic:
    """The mean loss: the rows of the root, and one more row for the error at the mean."""
    p = sketch.n_features
    rows = np.vstack([sketch.triangle.root(), sketch.mean * (not centred)])
    intercept_column = np.append(np.zeros(len(rows) - 1), centred)
    design = np.column_stack([rows[:, :p], intercept_column])
    return Quadratic(design, rows[:, p:].copy(), sketch.triangle.unexplained.sum() / 2)


def _lasso_model(
    X: Matrix, moments: ColumnMoments, weights: Floats | None, settings: Settings
) -> LocalModel:
    if isinstance(X, np.ndarray):
        gram_of = GrowingGram(moments, weights, settings.fit_intercept)
        return GramModel(gram_of, settings, moments.design.threads)
    return ColumnModel(moments.design.matrix if settings.fit_intercept else X, weights, settings)


def _solve_wide(
    moments: ColumnMoments, lever: Floats, Y: Floats, weights: Floats | None, settings: Settings
) -> Floats:
    design = moments.design
    roots = np.sqrt((np.ones(len(Y)) if weights is None else weights) / moments.total_weight)
    if not roots.all():
        kept = np.flatnonzero(roots)
        design, Y, roots = design.take_rows(kept), Y[kept], roots[kept]
    columns = design.dense_columns(np.arange(design.n_columns))
    columns -= (moments.offset if settings.fit_intercept else lever)[:, None]
    columns *= roots
    null, noise = roots if settings.fit_intercept else None, noise_level(design.matrix)
    return solve_wide(columns, Y * roots[:, None], null, settings.lambda2, noise, design.threads)


def _in_user_units(
    solution: Solution, frame: Frame, y_origin: Floats
) -> tuple[Floats, Floats, Solution]:
    if solution.history is not None:
        history = replace(solution.history, bias=solution.history.bias + y_origin)
        solution = replace(solution, history=history)
    return solution.theta[:, :-1].copy(), frame.intercept(solution.theta) + y_origin, solution
