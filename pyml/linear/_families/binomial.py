"""Shares of successes, from 0 to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_ndtr, xlogy

from pyml._core.arrays import Floats, Indices
from pyml._loss import Logistic, Loss
from pyml._loss.base import as_columns
from pyml.linear._families.base import Family


class Binomial(Family):
    """Works with the logs of both probabilities, which stay exact however near one is to 1."""

    name = "binomial"
    links = ("logit", "probit", "cloglog", "log")
    lowest_target = 0.0

    def value(self, targets: NDArray[Any], scores: Floats) -> Floats:
        y, (success, failure, _) = as_columns(targets), self._logs(scores)
        cross_entropy = -np.where(y > 0, y * success, 0) - np.where(y < 1, (1 - y) * failure, 0)
        return (np.where(np.isnan(failure), np.nan, cross_entropy) - _entropy(y))[:, 0]

    def derivatives(self, targets: NDArray[Any], scores: Floats) -> tuple[Floats, Floats]:
        # gradient = (1 - y) p' / (1 - p) - y p' / p,  curvature = p'^2 / (p (1 - p))
        y, (success, failure, slope) = as_columns(targets), self._logs(scores)
        by_success, by_failure = np.exp(slope - success), np.exp(slope - failure)
        return (1 - y) * by_failure - y * by_success, by_success * by_failure

    def saturated_log_density(self, y: Floats, dispersion: float) -> Floats:
        """Per trial, with each trial as an observation of its own."""
        return -_entropy(y)

    def check_targets(self, targets: Floats, name: str = "y", rows: Indices | None = None) -> None:
        super().check_targets(targets, name, rows)
        if len(above := np.argwhere(targets > 1)):
            row = above[0, 0] if rows is None else rows[above[0, 0]]
            raise ValueError(
                f"The binomial loss needs {name} to be at most 1, but row {row} has "
                f"{targets[tuple(above[0])]:g}. Pass shares, with the trials as sample_weight."
            )

    def fastest(self) -> Loss:
        return _LogisticOfShares() if self.link.name == "logit" else self

    def _logs(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """log p, log(1 - p) and log p'."""
        if self.link.name == "logit":
            return log_expit(scores), log_expit(-scores), log_expit(scores) + log_expit(-scores)
        if self.link.name == "probit":
            scores = np.clip(
                scores, -1e4, 1e4
            )  # beyond which the logs' differences lose all digits
            return log_ndtr(scores), log_ndtr(-scores), -(scores**2 + np.log(2 * np.pi)) / 2
        if self.link.name == "cloglog":
            scores = np.clip(scores, -700, 20)  # likewise
            return np.log(-np.expm1(-np.exp(scores))), -np.exp(scores), scores - np.exp(scores)
        return scores, np.log(-np.expm1(scores)), scores


class _LogisticOfShares(Logistic):
    """Its targets are numbers, and not class codes."""

    n_classes = 0

    def least_value(self, targets: NDArray[Any]) -> Floats:
        return _entropy(as_columns(targets))[:, 0]

    def start(
        self, targets: NDArray[Any], weights: Floats | None = None, offsets: Floats | None = None
    ) -> Floats:
        return Binomial("logit").start(targets, weights, offsets)


def _entropy(y: Floats) -> Floats:
    entropy: Floats = -xlogy(y, y) - xlogy(1 - y, 1 - y)
    return entropy
