"""The exact local models of least squares, for the working-set solver."""

from collections.abc import Callable

import numpy as np

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._linalg.blas import inner_products
from pyml._moments import ColumnMoments
from pyml.linear._problem.objective import Point
from pyml.linear._settings import Settings
from pyml.linear._solvers.l1.column_lasso import SparseColumns
from pyml.linear._solvers.l1.gram_lasso import minimize_on_gram

GATHERED_VALUES = 2**22


class GramModel:
    """Works on the Gram matrix of the working set, which `gram_of` supplies as a new array."""

    def __init__(self, gram_of: Callable[[Indices], Floats], settings: Settings, threads: int):
        self.gram_of, self.settings, self.threads = gram_of, settings, threads

    def minimize(self, point: Point, columns: Indices, tol: Floats) -> Floats:
        hessian = self.gram_of(columns)
        np.fill_diagonal(hessian, hessian.diagonal() + self.settings.lambda2)
        target = _with_best_intercept(point)
        for k, (theta, gradient) in enumerate(zip(point.theta, point.gradient, strict=True)):
            target[k, columns] = minimize_on_gram(
                hessian,
                gradient[columns],
                theta[columns],
                self.settings.lambda1,
                tol[k],
                self.threads,
            )
        return target


class GrowingGram:
    """Gram matrices of column subsets of dense data. It reuses what the last subset shared."""

    def __init__(self, moments: ColumnMoments, weights: Floats | None, centred: bool) -> None:
        self.moments, self.weights = moments, weights
        self.mean = np.zeros_like(moments.offset) if centred else moments.mean
        self.columns, self.covariance = np.empty(0, np.intp), np.empty((0, 0))

    def __call__(self, columns: Indices) -> Floats:
        is_known = np.isin(columns, self.columns)
        new = np.flatnonzero(~is_known)
        if is_known.any():
            positions = np.minimum(np.searchsorted(self.columns, columns), len(self.columns) - 1)
            covariance = self.covariance.take(positions, axis=0).take(positions, axis=1)
        else:
            covariance = np.empty((len(columns), len(columns)))
        if len(new):
            covariance[new] = block = self._covariances(columns, new)
            covariance[:, new] = block.T
        self.columns, self.covariance = columns, covariance
        mean = self.mean[columns]
        return covariance + np.outer(mean, mean) if mean.any() else covariance.copy()

    def _covariances(self, columns: Indices, new: Indices) -> Floats:
        design, offset = self.moments.design, self.moments.offset[columns]
        products = np.zeros((len(new), len(columns)))
        step = max(GATHERED_VALUES // len(columns), 256)
        for start in range(0, design.n_rows, step):
            rows = slice(start, start + step)
            gathered = design.take_rows(rows).dense_columns(columns)
            left = gathered[new] if self.weights is None else gathered[new] * self.weights[rows]
            products += inner_products(left, gathered, design.threads)
        return products / self.moments.total_weight - np.outer(offset[new], offset)


class ColumnModel:
    """Works on the sparse columns themselves, whose Gram matrix would be far larger."""

    def __init__(self, X: Matrix, weights: Floats | None, settings: Settings) -> None:
        self.solver = SparseColumns(X, settings)
        self.weights = np.ones(X.shape[0]) if weights is None else weights.copy()
        self.weights /= self.weights.sum()

    def minimize(self, point: Point, columns: Indices, tol: Floats) -> Floats:
        moments = self.solver.moments(columns, self.weights)
        target = _with_best_intercept(point)
        for k, (theta, gradient) in enumerate(zip(point.theta, point.gradient, strict=True)):
            target[k, columns] = self.solver.minimize(
                columns, self.weights, moments, gradient[columns], theta[columns], tol[k]
            )
        return target


def _with_best_intercept(point: Point) -> Floats:
    """In least squares, the best score at the centre does not depend on the weights."""
    theta = point.theta.copy()
    theta[:, -1] -= point.gradient[:, -1]
    return theta
