"""Counts and amounts, whose variance is a power of their mean: 1 for Poisson, 2 for gamma."""

from typing import cast

import numpy as np
from scipy.special import gammaln, xlogy

from pyml._core.arrays import Floats
from pyml._loss import Loss
from pyml._loss import Tweedie as CompiledTweedie
from pyml.linear._families.base import Family

N_TERMS = 32  # of a series, at most one standard deviation apart: good to 1e-8


class Tweedie(Family):
    """Between the powers 1 and 2, a Poisson number of gamma amounts."""

    name = "tweedie"
    links: tuple[str, ...] = ("log", "identity", "sqrt", "inverse")
    has_dispersion = True
    lowest_target = 0.0
    power: float

    def __init__(self, link: str, power: float | None = None, /) -> None:
        super().__init__(link, power)
        self.power = self.power if power is None else power
        self.takes_lowest_target = self.power < 2

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def half_deviance(self, y: Floats, mean: Floats) -> Floats:
        p, mean = self.power, np.where(mean >= 0, mean, np.nan)
        if p == 1:
            return cast(Floats, xlogy(y, y) - xlogy(y, mean) - y + mean)
        if p == 2:
            return np.log(mean / y) + y / mean - 1
        observed = np.where(y > 0, y * mean ** (1 - p), 0)
        return y ** (2 - p) / ((1 - p) * (2 - p)) - observed / (1 - p) + mean ** (2 - p) / (2 - p)

    def saturated_log_density(self, y: Floats, dispersion: float) -> Floats:
        if self.power == 1:
            counts = y / dispersion
            return cast(Floats, xlogy(counts, counts) - counts - gammaln(counts + 1))
        if self.power == 2:
            shape = 1 / dispersion
            return float(shape * np.log(shape) - shape - gammaln(shape)) - np.log(y)
        densities = np.full(y.shape, 0 if self.power < 2 else np.nan, np.float64)
        if self.power < 2:
            densities[y > 0] = _compound_log_density(y[y > 0], self.power, dispersion)
        return densities

    def fastest(self) -> Loss:
        return CompiledTweedie(self.power) if self.link.name == "log" and self.power <= 2 else self


class Poisson(Tweedie):
    name = "poisson"
    links = ("log", "identity", "sqrt")
    has_dispersion = False
    power = 1.0


class Gamma(Tweedie):
    name = "gamma"
    links = ("log", "inverse", "identity")
    power = 2.0


def _compound_log_density(y: Floats, power: float, dispersion: float) -> Floats:
    """The sum over j of P(j events) * (the density of j amounts), as in Dunn and Smyth (2005).

    With mean y, there are `rate` events, and y is j * shape units of y / (rate * shape).
    """
    rate, shape = y ** (2 - power) / ((2 - power) * dispersion), (2 - power) / (power - 1)
    # The terms form a bell around j = rate, so a few evenly spaced ones give their sum.
    stride = np.maximum(np.floor(np.sqrt(rate / (1 + shape))), 1)
    first = np.maximum(np.round(rate) - N_TERMS // 2 * stride, 1)
    log_total = np.full(len(y), -np.inf)
    for step in range(N_TERMS):
        j = first + step * stride
        log_term = j * (np.log(rate) + shape * np.log(rate * shape))
        log_total = np.logaddexp(log_total, log_term - gammaln(j + 1) - gammaln(j * shape))
    return cast(Floats, log_total + np.log(stride / y) - rate * (1 + shape))
