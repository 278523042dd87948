"""Prediction intervals from held-out errors, by normalised split conformal prediction.

Each end of an interval is the prediction plus a quantile of error / scale, times the row's scale.
The two ends have scales of their own, so skewed errors give skewed intervals.
"""

from itertools import product
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyml._core.arrays import Floats, Indices, Matrix
from pyml._core.parallel import map_in_threads
from pyml._data import Columns
from pyml._state import Record, Sizes, record, within
from pyml._uncertainty.quantiles import (
    LEVELS,
    effective_rows,
    quantile_at,
    quantile_table,
    tail_share,
)
from pyml._uncertainty.sampling import calibration_sample
from pyml._uncertainty.scale import ROWS_PER_KNOT, Basis, Curve, fit_scale

PREDICTION, SPREAD = -1, -2  # the signals that are not encoded columns
MAX_CANDIDATES = 40  # columns that may shape the scale; testing more costs more than it gains
# Quantiles are taken in ranges of the prediction, and shrunk toward those of all rows.
ROWS_PER_RANGE, MAX_RANGES = 150, 8
FEWEST_THREADED_ROWS = 2000  # with fewer, threads would mostly wait for the interpreter
FEWEST_TIES = 3  # rows at the least or greatest target that show it to be a limit


class Estimate(NamedTuple):
    """What a model says of some rows, with a column for each target.

    `encoded` is X as `Columns.encode` gives it. `spreads` is any measure of the model's own doubt.
    """

    encoded: Matrix
    predictions: Floats
    spreads: Floats | None = None

    def signal(self, number: int, target: int) -> Floats:
        if number >= 0:
            if isinstance(self.encoded, list):
                return np.asarray(self.encoded[number], np.float64)
            column = self.encoded[:, [number]]
            return np.ravel(column.toarray() if sparse.issparse(column) else column).astype(float)
        if number == SPREAD and self.spreads is not None:
            return self.spreads[:, target]
        return self.predictions[:, target]


@record("uncertainty.end")
class End(Record):
    """One end's scale, and its quantiles of error / scale for predictions near each centre."""

    curves: tuple[Curve, ...]
    centres: Annotated[Floats, "finite[*]"]
    quantiles: Annotated[Floats, "finite[*, *]"]

    @classmethod
    def fit(
        cls, curves: tuple[Curve, ...], ratios: Floats, predictions: Floats, weights: Floats
    ) -> Self:
        order = np.argsort(ratios, kind="stable")  # once, for all the tables
        ratios, weights = ratios[order], weights[order]
        n_ranges = min(max(int(effective_rows(weights) // ROWS_PER_RANGE), 1), MAX_RANGES)
        centres, members = _ranges(predictions[order], n_ranges)
        overall = quantile_table(ratios, weights)
        tables = np.array([quantile_table(ratios[own], weights[own]) for own in members])
        n_rows = np.array([[effective_rows(weights[own])] for own in members])
        tables += (overall - tables) * (ROWS_PER_RANGE / (ROWS_PER_RANGE + n_rows))
        # A range has too few rows to see the far tails, which all rows together may.
        is_far = np.minimum(LEVELS, 1 - LEVELS) * n_rows < 2
        tables = np.where(is_far & (np.abs(overall) > np.abs(tables)), overall, tables)
        return cls(curves, centres, np.sort(tables))

    def at(self, level: float, estimate: Estimate, target: int) -> Floats:
        predictions = estimate.predictions[:, target]
        log_scales = sum(curve(estimate.signal(curve.signal, target)) for curve in self.curves)
        quantiles = [quantile_at(table, level) for table in self.quantiles]
        return np.asarray(
            predictions + np.exp(log_scales) * np.interp(predictions, self.centres, quantiles)
        )

    def is_sound(self, sizes: Sizes) -> bool:
        return len(self.centres) > 0 and self.quantiles.shape == (len(self.centres), len(LEVELS))


@record("uncertainty.intervals")
class Intervals(Record):
    """For each target its two ends, and the `limits` that no held-out target went beyond."""

    lower: tuple[End, ...]
    upper: tuple[End, ...]
    limits: Annotated[Floats, "float[*, 2]"]
    n_rows: float

    @classmethod
    def fit(
        cls,
        columns: Columns,
        estimate: Estimate,
        targets: Floats,
        weights: Floats | None,
        importances: Floats | None = None,
        threads: int = 1,
    ) -> Self:
        """From rows that the model has not learned from. Weights may be zero.

        In a wide table, `importances` says which of the user's columns may shape the width.
        """
        rows, weights = calibration_sample(len(targets), weights)
        weights = weights * (effective_rows(weights) / weights.sum())
        targets = targets.reshape(len(targets), -1)[rows]
        categories = columns.n_levels.keys() - columns.ordered
        threads = threads if len(rows) > FEWEST_THREADED_ROWS else 1
        candidates = map_in_threads(
            lambda j: Basis.of(j, estimate.signal(j, 0)[rows], j in categories),
            _candidates(columns, importances) if len(rows) >= ROWS_PER_KNOT else [],
            threads,
        )
        own_signals = [PREDICTION] if estimate.spreads is None else [PREDICTION, SPREAD]
        own = [
            [Basis.of(j, estimate.signal(j, k)[rows], False) for j in own_signals]
            for k in range(targets.shape[1])
        ]

        def fit_end(end: tuple[int, int]) -> End:
            k, sign = end
            predictions = estimate.predictions[rows, k]
            errors = targets[:, k] - predictions
            curves, log_scales = fit_scale(errors, weights, sign * errors >= 0, own[k], candidates)
            return End.fit(curves, errors / np.exp(log_scales), predictions, weights)

        ends = map_in_threads(fit_end, list(product(range(targets.shape[1]), (-1, 1))), threads)
        limits = np.array([_limits(target) for target in targets.T])
        return cls(tuple(ends[::2]), tuple(ends[1::2]), limits, effective_rows(weights))

    def bounds(self, estimate: Estimate, coverage: float) -> Floats:
        """Shape (n_rows, n_targets, 2)."""
        tail = tail_share(coverage, self.n_rows, 2)
        ends = [
            [lower.at(tail, estimate, k), upper.at(1 - tail, estimate, k)]
            for k, (lower, upper) in enumerate(zip(self.lower, self.upper, strict=True))
        ]
        # Where a model predicts beyond a limit, the limit is no longer taken for granted.
        least = np.where(estimate.predictions < self.limits[:, 0], -np.inf, self.limits[:, 0])
        most = np.where(estimate.predictions > self.limits[:, 1], np.inf, self.limits[:, 1])
        return np.sort(np.transpose(ends, (2, 0, 1)).clip(least[..., None], most[..., None]))

    def needed_levels(self, column: int, n_levels: int) -> NDArray[np.bool_]:
        """Which levels of a category give another width than a gap does."""
        codes, curves = np.arange(float(n_levels)), self._curves()
        differ = [curve(codes) != curve.values[-1] for curve in curves if curve.signal == column]
        return np.asarray(np.any([np.zeros(n_levels, bool), *differ], axis=0))

    def agrees_with(self, columns: Columns) -> bool:
        signals = [curve.signal for curve in self._curves()]
        return within(signals, columns.n_encoded, SPREAD)

    def is_sound(self, sizes: Sizes) -> bool:
        return len(self.lower) == len(self.upper) == len(self.limits)

    def _curves(self) -> list[Curve]:
        return [curve for end in self.lower + self.upper for curve in end.curves]


def _ranges(values: Floats, n_ranges: int) -> tuple[Floats, list[Indices]]:
    """The median and the rising rows of each range. They are equally full, but for ties."""
    ordered = np.sort(values)
    tops = np.unique(ordered[np.arange(1, n_ranges + 1) * (len(values) - 1) // n_ranges])
    stops = ordered.searchsorted(tops, "right")
    starts = np.append(0, stops[:-1])
    medians = (ordered[(starts + stops - 1) // 2] + ordered[(starts + stops) // 2]) / 2
    bounds = zip(ordered[starts], tops, strict=True)
    return medians, [np.flatnonzero((low <= values) & (values <= top)) for low, top in bounds]


def _candidates(columns: Columns, importances: Floats | None) -> list[int]:
    ranks = np.zeros(columns.n_encoded) if importances is None else -importances[columns.sources]
    chosen: Indices = np.sort(np.argsort(ranks, kind="stable")[:MAX_CANDIDATES])
    return list(chosen.tolist())


def _limits(targets: Floats) -> tuple[float, float]:
    """An extreme that several rows share, such as 0 or full marks; or 0 if none is below it."""
    least, most = targets.min(), targets.max()
    floor = 0 if least >= 0 else -np.inf
    return (
        least if np.count_nonzero(targets == least) >= FEWEST_TIES else floor,
        most if np.count_nonzero(targets == most) >= FEWEST_TIES else np.inf,
    )
