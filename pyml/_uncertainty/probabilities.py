"""Turns the shares of a vote into probabilities that hold on new rows."""

from typing import Annotated

import numpy as np
from scipy.optimize import minimize

from pyml._attribution import through_log, through_softmax
from pyml._core.arrays import Floats, Indices
from pyml._state import Record, Sizes, record
from pyml._uncertainty.quantiles import effective_rows
from pyml._uncertainty.shares import log_loss

# Normal priors keep a few rows, or rows without an error, from pushing the fit to extremes. They
# centre on the shares themselves, with the floor of about one vote in a hundred.
USUAL_FLOOR, FLOOR_PRECISION, POWER_PRECISION, BIAS_PRECISION = 0.01, 0.3, 1, 2
MAX_LOG = 12  # of the power and the floor: far outside the priors, and safe to exponentiate
TOLERANCE = 1e-5  # of the loss; its sampling error is a thousand times that


@record("uncertainty.share_calibration")
class ShareCalibration(Record):
    """probabilities = softmax(power * log(shares + floor) + biases)"""

    power: float
    floor: float
    biases: Annotated[Floats, "finite[k]"]

    @staticmethod
    def fit(shares: Floats, codes: Indices, weights: Floats) -> tuple["ShareCalibration", float]:
        """The likeliest calibration for held-out rows, and its loss, which includes the priors."""
        weights = weights * (effective_rows(weights) / weights.sum())
        shares, totals = np.ascontiguousarray(shares), np.bincount(codes, weights, shares.shape[1])
        centres = np.append([0, np.log(USUAL_FLOOR)], np.zeros(len(totals)))
        precisions = np.append([POWER_PRECISION, FLOOR_PRECISION], [BIAS_PRECISION] * len(totals))
        # Steps of these sizes change the loss about equally, which halves the iterations.
        units = (
            precisions + np.append([0.3, 0.01] * totals.sum(keepdims=True), totals / 8)
        ) ** -0.5

        def unpack(steps: Floats) -> ShareCalibration:
            point = centres + units * steps
            power, floor = np.exp(point[:2].clip(-MAX_LOG, MAX_LOG)).tolist()
            return ShareCalibration(power, floor, point[2:])

        def loss_and_gradient(steps: Floats) -> tuple[float, Floats]:
            loss, gradient = log_loss(shares, codes, weights, unpack(steps))
            offsets = units * steps
            return loss + precisions @ offsets**2 / 2, units * (gradient + precisions * offsets)

        start, options = np.zeros(len(units)), {"ftol": TOLERANCE}
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        return unpack(best.x), float(best.fun)

    def odds(self) -> Floats:
        """The likeliest class has the most of odds * (share + floor)."""
        return np.asarray(np.exp((self.biases - self.biases.max()) / self.power))

    def __call__(self, shares: Floats) -> Floats:
        odds = shares + self.floor  # the one copy, since classes and rows may be many
        np.log(odds, out=odds)
        odds *= self.power
        odds += self.biases
        odds -= odds.max(axis=-1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=-1, keepdims=True)
        return np.asarray(odds)

    def carry(self, effects: Floats) -> Floats:
        """From effects[row, class, column] that sum to shares, ones that sum to probabilities."""
        scores = self.power * through_log(effects, self.floor)
        scores[..., -1] += self.biases
        return through_softmax(scores)

    def is_sound(self, sizes: Sizes) -> bool:
        return all(0 < number <= np.exp(MAX_LOG) for number in (self.power, self.floor))
