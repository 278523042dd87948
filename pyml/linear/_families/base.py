"""A distribution of the target and a link, as the loss of a linear model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._loss import Loss
from pyml._loss.base import as_columns
from pyml.linear._families.links import LINKS, SLOPES


class Family(Loss):
    """Half the deviance, with Fisher's expected curvature. `parameter` is the family's own, if any.

    A subclass gives its variance, its deviance and its density. Outside the range of the mean,
    the deviance is not finite, and so a solver turns back.
    """

    links: tuple[str, ...]  # the first is the default
    has_dispersion = False  # else the variance is `variance(mean)` exactly
    is_compiled = False

    def __init__(self, link: str, parameter: float | None = None, /) -> None:
        self.link, self.parameter = LINKS[link], parameter

    def variance(self, mean: Floats) -> Floats:
        raise NotImplementedError

    def half_deviance(self, y: Floats, mean: Floats) -> Floats:
        raise NotImplementedError

    def saturated_log_density(self, y: Floats, dispersion: float) -> Floats:
        """At y, of the distribution whose mean is y."""
        raise NotImplementedError

    def likelihood_dispersion(self, pearson: float, n_rows: float, n_terms: int) -> float:
        """The dispersion at which the likelihood is reported, given the mean Pearson square."""
        if not self.has_dispersion:
            return 1.0
        return pearson * n_rows / (n_rows - n_terms) if n_rows > n_terms else np.nan

    def fastest(self) -> Loss:
        """The same loss in compiled form, if there is one."""
        return self

    def value(self, targets: NDArray[Any], scores: Floats) -> Floats:
        return self.half_deviance(as_columns(targets), self.link.inverse(scores))[:, 0]

    def derivatives(self, targets: NDArray[Any], scores: Floats) -> tuple[Floats, Floats]:
        # gradient = (mean - y) mean' / variance,  curvature = mean'^2 / variance
        mean = self.link.inverse(scores)
        slope = SLOPES[self.link.name](mean)
        ratio = slope / self.variance(mean)
        ratio[slope == 0] = 0  # where the mean has underflowed
        return (mean - as_columns(targets)) * ratio, slope * ratio

    def start(
        self, targets: NDArray[Any], weights: Floats | None = None, offsets: Floats | None = None
    ) -> Floats:
        """Exact without offsets."""
        mean = np.average(as_columns(targets), 0, weights)
        with np.errstate(all="ignore"):
            scores = self.link.forward(mean)
        if not np.isfinite(scores).all():
            raise ValueError(f"The {self.link.name} link cannot reach y's mean, {mean[0]:g}.")
        return scores if offsets is None else scores - np.average(offsets, 0, weights)
