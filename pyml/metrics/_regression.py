"""Errors of predicted numbers."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml._core.arrays import Data
from pyml._data import check_targets, check_weights
from pyml._report import Report, Table
from pyml._scoring import r_squared
from pyml.metrics._error_sums import error_sums


@dataclass(frozen=True)
class RegressionMetrics(Report):
    """Weighted errors, averaged over the targets.

    Attributes
    ----------
    mse, rmse, mae : float
        Mean squared error, its square root, and mean absolute error.
    mean_percentage_error : float
        The mean of ``|error / y_true|``, as a fraction. It is infinite if a true zero is missed.
    r2 : float
        The share of the variance that the predictions explain. One row has none, and gives NaN.

    Examples
    --------
    >>> print(RegressionMetrics.compute([10, 20, 40], [11, 18, 40]))
    MSE                    1.66667
    RMSE                   1.29099
    MAE                          1
    mean percentage error    6.67%
    R2                      0.9893
    """

    mse: float
    rmse: float
    mae: float
    mean_percentage_error: float
    r2: float

    @classmethod
    def compute(cls, y_true: Data, y_pred: Data, *, sample_weight: Data = None) -> Self:
        """All the metrics, for arrays of shape (n_rows,) or (n_rows, n_targets)."""
        actual = check_targets(y_true, None, "y_true")
        n_rows = len(actual)
        actual = actual.reshape(n_rows, -1)
        predicted = check_targets(y_pred, n_rows, "y_pred").reshape(n_rows, -1)
        n_targets = actual.shape[1]
        if predicted.shape[1] != n_targets:
            raise ValueError(
                f"y_true has {n_targets} columns, but y_pred has {predicted.shape[1]}."
            )
        weights = check_weights(sample_weight, n_rows)
        per_target = []
        for target in range(n_targets):
            total, squared, absolute, relative, spread = error_sums(
                actual[:, target], predicted[:, target], weights
            )
            per_target.append(
                (squared / total, absolute / total, relative / total, r_squared(squared, spread))
            )
        mse, mae, percentage, r2 = (sum(v) / n_targets for v in zip(*per_target, strict=True))
        n_counted = n_rows if weights is None else np.count_nonzero(weights)
        return cls(mse, math.sqrt(mse), mae, percentage, r2 if n_counted > 1 else math.nan)

    def _parts(self) -> list[Table | str]:
        rows = [
            ("MSE", f"{self.mse:.6g}"),
            ("RMSE", f"{self.rmse:.6g}"),
            ("MAE", f"{self.mae:.6g}"),
            ("mean percentage error", f"{self.mean_percentage_error:.2%}"),
            ("R2", f"{self.r2:.4f}"),
        ]
        return [Table(rows)]
