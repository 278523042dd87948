"""Local models of a classifier's loss, for the working-set solver."""

import numpy as np

from pyml._core.arrays import Floats, Indices
from pyml.linear._problem.class_rows import ClassProblem
from pyml.linear._problem.classification import Problem
from pyml.linear._problem.hessian import sampled_hessian
from pyml.linear._problem.objective import Point
from pyml.linear._solvers.l1.column_lasso import SparseColumns
from pyml.linear._solvers.l1.gram_lasso import minimize_on_gram

ROWS_PER_PARAMETER = 60
MIN_SAMPLE = 4000


class HessianModel:
    """Works on the Hessian of the working set, estimated from a sample of rows."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n_calls = problem, 0

    def minimize(self, point: Point, columns: Indices, tol: Floats) -> Floats:
        problem, objective = self.problem, self.problem.objective
        settings = objective.settings
        violations = objective.violations(point.theta, point.gradient)
        chosen = np.zeros(point.theta.shape, bool)
        chosen[:, columns] = ((violations > 0) | (point.theta != 0))[:, columns]
        chosen[:, -1] = settings.fit_intercept
        self.n_calls += 1
        size = max(ROWS_PER_PARAMETER * len(columns), MIN_SAMPLE) << min(self.n_calls // 8, 20)
        matrix = problem.total(sampled_hessian, point.theta, size, chosen)
        position = np.nonzero(chosen)[1]
        is_weight = position < len(objective.diagonal) - 1
        np.fill_diagonal(matrix, matrix.diagonal() + problem.damping(violations.max())[position])

        # The intercepts are free, so they are eliminated first and recovered afterwards.
        theta, gradient = point.theta[chosen], point.gradient[chosen]
        cross = matrix[~is_weight][:, is_weight]
        responses = np.linalg.solve(
            matrix[~is_weight][:, ~is_weight], np.column_stack([cross, gradient[~is_weight]])
        )
        reduced = np.ascontiguousarray(
            matrix[is_weight][:, is_weight] - cross.T @ responses[:, :-1]
        )
        slopes = gradient[is_weight] - cross.T @ responses[:, -1]
        coef = minimize_on_gram(
            reduced, slopes, theta[is_weight], settings.lambda1, tol.min(), problem.threads
        )
        theta[~is_weight] -= responses @ np.append(coef - theta[is_weight], 1)
        theta[is_weight] = coef
        target = point.theta.copy()
        target[chosen] = theta
        return target


class WeightedColumnModel:
    """Works on sparse columns, one output at a time, leaving out the curvature between outputs."""

    def __init__(self, problem: ClassProblem) -> None:
        self.problem, self.settings = problem, problem.objective.settings
        X, self.lever = problem.stored_rows()
        self.solver = SparseColumns(X, self.settings)

    def minimize(self, point: Point, columns: Indices, tol: Floats) -> Floats:
        problem = self.problem
        if len(point.theta) == 1:
            by_output = problem.step.row_curvature[:, None] / problem.moments.total_weight
        else:
            by_output = problem.curvature(point.theta, slice(None)).by_output()
        floor = 1e-6 * problem.rows.counts() / problem.moments.total_weight
        target = point.theta.copy()
        for k, (theta, gradient) in enumerate(zip(point.theta, point.gradient, strict=True)):
            weights = by_output[:, k] + floor
            moments = self.solver.moments(columns, weights)
            # The solver centres the columns on their mean under these weights.
            recentring = moments[0] - self.lever[columns]
            slopes = gradient[columns] - recentring * gradient[-1]
            coef = self.solver.minimize(columns, weights, moments, slopes, theta[columns], tol[k])
            target[k, columns] = coef
            target[k, -1] -= gradient[-1] / weights.sum() + recentring @ (coef - theta[columns])
        return target
