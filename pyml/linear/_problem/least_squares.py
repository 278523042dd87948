"""Least squares from sufficient statistics, without another look at the rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyml._loss import SquaredError
from pyml._moments.sufficient import SufficientStatistics
from pyml.linear._problem.row_block import Rows
from pyml.linear._problem.row_problem import RowProblem


class LeastSquaresProblem(NamedTuple):
    """Half the mean squared error, summed over the targets."""

    statistics: SufficientStatistics
    fit_intercept: bool
    threads: int

    def as_rows(self) -> RowProblem:
        """The same mean loss, on about twice as many rows as X has columns.

        The rows of the covariance's root, taken with both signs, have that covariance and no mean.
        """
        statistics, p = self.statistics, self.statistics.n_features
        unexplained = np.append(np.zeros(p), np.sqrt(statistics.triangle.unexplained))
        origin = statistics.mean * self.fit_intercept
        root = np.vstack([statistics.triangle.root(), unexplained, statistics.mean - origin])
        both = np.sqrt(len(root)) * np.vstack([root, -root])
        rows, loss = Rows(both[:, :p], both[:, p:], None), SquaredError(both.shape[1] - p)
        problem = RowProblem.of_rows(rows, loss, self.fit_intercept, self.threads)
        return replace(
            problem,
            centre=problem.centre + origin[:p],
            origin=problem.origin + origin[p:],
            null=problem.null._replace(scores=problem.null.scores + origin[p:]),
        )
