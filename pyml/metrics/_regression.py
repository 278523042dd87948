"""Errors of predicted numbers."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from pyml._core.arrays import Data, Floats
from pyml._data import check_number, check_targets, check_weights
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
    poisson_deviance, gamma_deviance, tweedie_deviance : float or None
        Mean deviances, the last for the `power` given. They need predictions above 0, and no
        target below 0, or for gamma at 0.
    pinball_loss : float or None
        The loss of the predictions as the `quantile` given.
    interval_coverage, interval_width, interval_score : float or None
        The share of the targets inside the `interval` given, and its mean width. The score, where
        lower is better, adds ``2 / (1 - coverage)`` times the distance to each target outside.

    Examples
    --------
    >>> print(RegressionMetrics.compute([10, 20, 40], [11, 18, 40]))
    MSE                       1.66667
    RMSE                      1.29099
    MAE                             1
    mean percentage error       6.67%
    R2                         0.9893
    Poisson deviance         0.102739
    gamma deviance         0.00676779
    """

    mse: float
    rmse: float
    mae: float
    mean_percentage_error: float
    r2: float
    poisson_deviance: float | None = None
    gamma_deviance: float | None = None
    tweedie_deviance: float | None = None
    pinball_loss: float | None = None
    interval_coverage: float | None = None
    interval_width: float | None = None
    interval_score: float | None = None

    @classmethod
    def compute(
        cls,
        y_true: Data,
        y_pred: Data,
        *,
        sample_weight: Data = None,
        power: float | None = None,
        quantile: Data = None,
        interval: Data = None,
        coverage: float | None = None,
    ) -> Self:
        """All the metrics, for arrays of shape (n_rows,) or (n_rows, n_targets).

        With several quantiles, `y_pred` has a column for each, and the figures other than the
        pinball loss are of that nearest the median. `interval` has shape (n_rows, 2), and
        `coverage`, 0.9 by default, is the share that it is meant to hold.
        """
        actual = _columns(y_true, None, "y_true")
        predicted = _columns(y_pred, len(actual), "y_pred")
        weights = check_weights(sample_weight, len(actual))
        more: dict[str, Any] = {}
        if quantile is not None:
            shares = np.array([check_number("quantile", q, 0, 1) for q in np.ravel(quantile)])
            more["pinball_loss"] = _pinball_loss(actual, predicted, shares, weights)
            if len(shares) > 1:
                predicted = predicted[:, [np.abs(shares - 0.5).argmin()]]
        if interval is not None:
            more |= _interval_figures(actual, interval, coverage, weights)
        elif coverage is not None:
            raise ValueError("coverage has no effect without interval.")
        errors = _mean_errors(actual, predicted, weights)
        powers = {"poisson": 1.0, "gamma": 2.0}
        if power is not None:
            powers["tweedie"] = check_number("power", power, 1, 10)
        for name, exponent in powers.items():
            more[f"{name}_deviance"] = _deviance(actual, predicted, exponent, weights)
        return cls(*errors, **more)

    def _parts(self) -> list[Table | str]:
        figures = [
            ("MSE", self.mse, ".6g"),
            ("RMSE", self.rmse, ".6g"),
            ("MAE", self.mae, ".6g"),
            ("mean percentage error", self.mean_percentage_error, ".2%"),
            ("R2", self.r2, ".4f"),
            ("Poisson deviance", self.poisson_deviance, ".6g"),
            ("gamma deviance", self.gamma_deviance, ".6g"),
            ("Tweedie deviance", self.tweedie_deviance, ".6g"),
            ("pinball loss", self.pinball_loss, ".6g"),
            ("interval coverage", self.interval_coverage, ".2%"),
            ("interval width", self.interval_width, ".6g"),
            ("interval score", self.interval_score, ".6g"),
        ]
        return [Table([(name, format(x, style)) for name, x, style in figures if x is not None])]


def r2_score(y_true: Data, y_pred: Data, *, sample_weight: Data = None) -> float:
    """The `r2` of `RegressionMetrics` alone, which is quicker."""
    actual = _columns(y_true, None, "y_true")
    weights = check_weights(sample_weight, len(actual))
    return _mean_errors(actual, _columns(y_pred, len(actual), "y_pred"), weights)[-1]


def _columns(values: Data, n_rows: int | None, name: str) -> Floats:
    checked = check_targets(values, n_rows, name)
    return checked.reshape(len(checked), -1)


def _mean_errors(
    actual: Floats, predicted: Floats, weights: Floats | None
) -> tuple[float, float, float, float, float]:
    n_rows, n_targets = actual.shape
    if predicted.shape[1] != n_targets:
        raise ValueError(f"y_true has {n_targets} columns, but y_pred has {predicted.shape[1]}.")
    per_target = []
    for pair in zip(actual.T, predicted.T, strict=True):
        total, squared, absolute, relative, spread = error_sums(*pair, weights)
        r2 = r_squared(squared, spread)
        per_target.append((squared / total, absolute / total, relative / total, r2))
    mse, mae, percentage, r2 = (sum(v) / n_targets for v in zip(*per_target, strict=True))
    n_counted = n_rows if weights is None else np.count_nonzero(weights)
    return mse, math.sqrt(mse), mae, percentage, r2 if n_counted > 1 else math.nan


def _mean(values: Floats, weights: Floats | None) -> float:
    return float(np.average(values, axis=0, weights=weights).mean())


def _deviance(y: Floats, mean: Floats, p: float, weights: Floats | None) -> float | None:
    """Twice the integral of (y - t) / t**p, for t from the predicted mean to y."""
    if weights is not None and not weights.all():
        y, mean, weights = y[weights > 0], mean[weights > 0], weights[weights > 0]
    if mean.min() <= 0 or y.min() < 0 or (y.min() == 0 and p >= 2):
        return None
    with np.errstate(all="ignore"):
        ratio = y / mean
        if p == 1:
            halves = xlogy(y, ratio) - y + mean
        elif p == 2:
            halves = ratio - 1 - np.log(ratio)
        else:
            shape = ratio ** (2 - p) - (2 - p) * ratio + (1 - p)
            halves = mean ** (2 - p) * shape / ((1 - p) * (2 - p))
        return 2 * _mean(halves, weights)


def _pinball_loss(y: Floats, predicted: Floats, shares: Floats, weights: Floats | None) -> float:
    if predicted.shape[1] != y.shape[1] * len(shares) or min(y.shape[1], len(shares)) > 1:
        raise ValueError("y_pred needs a column for each quantile of one target, or each target.")
    errors = y - predicted
    return _mean(np.maximum(shares * errors, (shares - 1) * errors), weights)


def _interval_figures(
    y: Floats, interval: Data, coverage: float | None, weights: Floats | None
) -> dict[str, float]:
    """The interval score is that of Gneiting and Raftery (2007)."""
    missed = 1 - check_number("coverage", 0.9 if coverage is None else coverage, 0, 1 - 1e-12)
    ends = np.asarray(interval, np.float64)  # an end may be infinite
    if ends.shape not in ((*y.shape, 2), (y.size, 2)) or not (ends[..., 0] <= ends[..., 1]).all():
        raise ValueError(f"interval must have shape ({len(y)}, 2), with each lower end first.")
    low, high = ends[..., 0].reshape(y.shape), ends[..., 1].reshape(y.shape)
    outside = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    width = _mean(high - low, weights)
    return {
        "interval_coverage": _mean(outside == 0, weights),
        "interval_width": width,
        "interval_score": width + 2 / missed * _mean(outside, weights),
    }
