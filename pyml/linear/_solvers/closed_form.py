"""Least squares and ridge in closed form."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._moments.sufficient import SufficientStatistics
from pyml.linear._problem import LeastSquaresProblem, Objective, RowBlock, RowProblem
from pyml.linear._problem.objective import Point
from pyml.linear._solvers.options import Solution
from pyml.linear._solvers.wide import solve_wide


def solve_from_statistics(problem: LeastSquaresProblem, ridge: float) -> Solution:
    """One triangular solve."""
    statistics, fit_intercept, threads = problem
    coef = statistics.factor(fit_intercept, ridge, threads).solve()
    mean, p = statistics.mean * fit_intercept, statistics.n_features
    intercept, theta = mean[p:] - coef @ mean[:p], np.zeros((len(coef), p + 1))
    theta[:, :-1] = coef
    loss = float(statistics.squared_errors(coef, None if fit_intercept else intercept).sum()) / 2
    return Solution(coef, intercept, theta, loss + ridge / 2 * float(np.vdot(coef, coef)), loss)


def shortest_solution(problem: LeastSquaresProblem, rows: RowProblem, found: Solution) -> Solution:
    """The shortest weights that predict as those that a solver found on the problem's `rows`."""
    statistics, fit_intercept, threads = problem
    coef = statistics.factor(fit_intercept, 0, threads).shortest(found.coef)
    theta = np.column_stack([coef, found.theta[:, -1] + (found.coef - coef) @ rows.offset])
    return found._replace(coef=coef, intercept=rows.intercept(theta), theta=theta)


def shortest_point(objective: Objective, point: Point, tol: float) -> Point:
    """The shortest weights with the point's scores, unless rounding makes them worse by `tol`."""
    problem, coef = objective.problem, point.theta[:, :-1]
    statistics = problem.blocks.map(_statistics).reduce(_merged)
    shortest = statistics.factor(problem.fit_intercept, 0, problem.threads).shortest(coef)
    intercept = point.theta[:, -1] + (coef - shortest) @ problem.offset
    found = objective.at(np.column_stack([shortest, intercept]))
    return found if found.value <= point.value + tol * objective.size(point) else point


def _statistics(block: RowBlock) -> SufficientStatistics:
    X, _, weights, _ = block.rows
    return SufficientStatistics.of(X, np.zeros((X.shape[0], 1)), weights, block.design.threads)


def _merged(*parts: SufficientStatistics) -> SufficientStatistics:
    return SufficientStatistics.merged(parts, 1)


def solve_in_row_space(objective: Objective, block: RowBlock) -> Floats:
    """The theta of least length, for data with more columns than rows."""
    problem, design, Y = objective.problem, block.design, block.rows.y - block.origin
    roots = np.sqrt(block.rows.full_weights() / problem.columns.total_weight)
    if not roots.all():
        kept = np.flatnonzero(roots)
        design, Y, roots = design.take_rows(kept), Y[kept], roots[kept]
    columns = design.dense_columns(np.arange(design.n_columns))
    columns -= problem.offset[:, None]
    columns *= roots
    null, ridge = roots if problem.fit_intercept else None, float(objective.penalty.lambda2)
    return problem.theta(
        solve_wide(columns, Y * roots[:, None], null, ridge, problem.noise, problem.threads)
    )
