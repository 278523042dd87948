"""Summarises held-out scores by a fixed table of quantiles, which tells of no single row."""

import numpy as np
from scipy.special import expit, logit

from pyml._core.arrays import Floats
from pyml._data import check_number

# Evenly spaced in log odds, so that the tails are fine: from 1 in 22,000 to its complement.
LOG_ODDS = np.linspace(-10, 10, 81)
LEVELS = expit(LOG_ODDS)


def quantile_table(scores: Floats, weights: Floats) -> Floats:
    """The weighted quantiles at LEVELS.

    A new score falls below the i-th of n with chance i / (n + 1), so that is the i-th's level.
    """
    order = np.argsort(scores, kind="stable")
    shares, n_rows = weights[order] / weights.sum(), effective_rows(weights)
    levels = (n_rows * (np.cumsum(shares) - shares / 2) + 0.5) / (n_rows + 1)
    return np.asarray(np.interp(LEVELS, levels, scores[order]))


def quantile_at(table: Floats, level: float) -> float:
    return float(np.interp(logit(level), LOG_ODDS, table))


def effective_rows(weights: Floats) -> float:
    """Kish's (sum w)^2 / sum w^2."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def tail_share(coverage: float, n_rows: float, n_tails: int) -> float:
    """The share to leave in each tail, if so many held-out rows can show where it begins."""
    if check_number("coverage", coverage, 0, 1, above=True) == 1:
        raise ValueError("coverage must be below 1.")
    if (tail := (1 - coverage) / n_tails) * (n_rows + 1) < 1 - 1e-9:
        raise ValueError(
            f"coverage={coverage:g} needs {n_tails / (1 - coverage) - 1:.0f} held-out rows, but "
            f"this model was calibrated on the equal of {n_rows:.0f}; ask for less, or give "
            "calibrate(X, y) more rows."
        )
    return tail
