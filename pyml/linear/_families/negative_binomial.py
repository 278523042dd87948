"""Counts that vary more than Poisson counts do."""

import numpy as np
from scipy.special import betaln, digamma, xlog1py, xlogy

from pyml._core.arrays import Floats
from pyml.linear._families.base import Family


class NegativeBinomial(Family):
    """The variance is mean + overdispersion * mean^2."""

    name = "negative_binomial"
    links = ("log", "identity", "sqrt")
    lowest_target = 0.0

    def __init__(self, link: str, overdispersion: float, /) -> None:
        super().__init__(link, overdispersion)
        self.shape = 1 / overdispersion

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.shape

    def half_deviance(self, y: Floats, mean: Floats) -> Floats:
        # y log(y / mean) - (y + shape) log((y + shape) / (mean + shape))
        mean = np.where(mean >= 0, mean, np.nan)
        excess = xlog1py(y + self.shape, (y - mean) / (mean + self.shape))
        deviance: Floats = xlogy(y, y) - xlogy(y, mean) - excess
        return deviance

    def saturated_log_density(self, y: Floats, dispersion: float) -> Floats:
        shape = self.shape
        arrangements = -betaln(y + 1, shape) - np.log(y + shape)
        density: Floats = arrangements + xlogy(y, y / (y + shape)) - shape * np.log1p(y / shape)
        return density

    def shape_slope(self, y: Floats, mean: Floats) -> Floats:
        """The derivative of each row's log likelihood by 1 / overdispersion."""
        shape = self.shape
        slope: Floats = digamma(y + shape) - digamma(shape) - np.log1p(mean / shape)
        return slope + (mean - y) / (mean + shape)
