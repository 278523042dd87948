"""Learns how large a row's error tends to be: its logarithm is a sum of curves, one per signal."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from pyml._core.arrays import Floats
from pyml._state import Record, Sizes, record

# A curve has up to MAX_KNOTS knots, and a category has as many levels of its own as are common.
ROWS_PER_KNOT, MAX_KNOTS = 100, 8
ROWS_PER_LEVEL, MAX_LEVELS = 30, 24
SIGNIFICANCE, MAX_COLUMNS = 0.01, 12  # a column must show an effect, and be among the best
RIDGES = 2.0 ** np.arange(0, 13)  # in rows; the best is chosen by leaving each row out
# An error counts as log(1 + size / floor), where the floor is this many times the typical size:
# neither the many errors near zero nor a few wild ones then rule the fit.
FLOOR = 2
N_STEPS = 3  # each lets the scales spread further; later ones change little
# The slope of a step is about 0.35. Taking it as more damps the steps, which scores better.
SLOPE = 0.5
FEWEST_ON_A_SIDE = 20  # with fewer errors of one sign, those of both give its scale
LARGEST = 1e150  # knots within this bound, and its inverse apart, have finite slopes


@record("uncertainty.curve")
class Curve(Record):
    """Linear between its knots and level beyond them. `values` ends with one more, for gaps."""

    signal: int
    knots: Annotated[Floats, "finite[*]"]
    values: Annotated[Floats, "finite[*]"]

    def __call__(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), self.values[-1], np.interp(x, self.knots, self.values[:-1]))

    def is_sound(self, sizes: Sizes) -> bool:
        return len(self.values) - 1 == len(self.knots) > 0


class Basis(NamedTuple):
    """A hat function for each knot, and an indicator of gaps, at each held-out row."""

    signal: int
    knots: Floats
    design: Floats
    is_category: bool

    @classmethod
    def of(cls, signal: int, x: Floats, is_category: bool) -> Self:
        """A category's codes start at its commonest level. Its rare levels join the gaps."""
        is_gap = np.isnan(x)
        present = x[~is_gap].clip(-LARGEST, LARGEST)
        if is_category:
            counts = np.bincount(present.astype(np.intp))[:MAX_LEVELS]
            knots = np.arange(np.append(counts < ROWS_PER_LEVEL, True).argmax() + 1.0)
            x, is_gap = np.fmin(x, knots[-1]), np.zeros_like(is_gap)
        else:
            levels = np.linspace(0.01, 0.99, np.clip(len(present) // ROWS_PER_KNOT, 2, MAX_KNOTS))
            ordered = np.sort(present) if len(present) else np.zeros(1)
            knots = np.interp(levels * (len(ordered) - 1), np.arange(len(ordered)), ordered)
            knots = knots[np.diff(knots, prepend=-np.inf) > 1 / LARGEST]
        places = np.interp(np.where(is_gap, knots[0], x), knots, np.arange(len(knots)))
        hats = np.maximum(1 - np.abs(places - np.arange(len(knots))[:, None]), 0)
        return cls(signal, knots, np.vstack([hats * ~is_gap, is_gap]), is_category)

    def curve(self, values: Floats) -> Curve:
        gap = values[-2] if self.is_category else values[-1]
        return Curve(self.signal, self.knots, np.append(values[:-1], gap))


def fit_scale(
    errors: Floats,
    weights: Floats,
    is_on_side: NDArray[np.bool_],
    own: list[Basis],
    candidates: list[Basis],
) -> tuple[tuple[Curve, ...], Floats]:
    """Curves for the errors on one side, and each row's log scale as fitted without that row.

    The model's `own` signals always get a curve, and the `candidates` if they add to those.
    """
    rows = np.flatnonzero(is_on_side | (is_on_side.sum() < FEWEST_ON_A_SIDE))
    sizes, weights = np.abs(errors[rows]), weights[rows]
    bases, left_out = own, np.zeros(len(rows))
    for step in range(N_STEPS):
        targets = _working_targets(sizes, left_out, weights)
        if step == 1:
            designs = (basis.design.take(rows, axis=1) for basis in candidates)
            residuals = targets - left_out
            chances = [_chance(design, residuals, weights) for design in designs]
            best = np.argsort(chances, kind="stable")[:MAX_COLUMNS]
            bases = own + [candidates[j] for j in best if chances[j] < SIGNIFICANCE]
        design = np.vstack([basis.design for basis in bases])
        coefficients, left_out = _ridge(design.take(rows, axis=1), targets, weights)
    log_scales = coefficients @ design
    log_scales[rows] = left_out
    parts = np.split(coefficients, np.cumsum([len(basis.design) for basis in bases])[:-1])
    return tuple(map(Basis.curve, bases, parts)), log_scales


def _working_targets(sizes: Floats, log_scales: Floats, weights: Floats) -> Floats:
    """A scoring step: log scale + (psi - its mean) / SLOPE, with psi(u) = log(1 + u)."""
    ratios = sizes / np.exp(log_scales)
    if ratios.any():
        ratios /= FLOOR * np.median(ratios[ratios > 0])
    targets = log_scales + np.log1p(ratios) / SLOPE
    return np.asarray(targets - np.average(targets, weights=weights))


def _ridge(design: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the leave-one-out fits, under the ridge for which those are best."""
    roots = np.sqrt(weights)
    design, scaled = design * roots, targets * roots
    eigenvalues, vectors = np.linalg.eigh(design @ design.T)
    rotated, inverses = vectors.T @ design, 1 / (eigenvalues + RIDGES[:, None])
    coefficients = inverses * (rotated @ scaled)
    # left-out residual = residual / (1 - leverage)
    residuals = (scaled - coefficients @ rotated) / (1 - inverses @ rotated**2)
    best = np.square(residuals).sum(axis=1).argmin()
    return vectors @ coefficients[best], targets - residuals[best] / roots


def _chance(design: Floats, residuals: Floats, weights: Floats) -> float:
    """The p value of the score test that this signal has no effect."""
    design = design * weights
    sums, covariance = design @ residuals, design @ design.T * np.mean(residuals**2)
    solution, _, rank, _ = np.linalg.lstsq(covariance, sums)
    return float(chdtrc(rank - 1, sums @ solution)) if rank > 1 else 1.0
