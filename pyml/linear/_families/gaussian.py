"""Errors of constant variance."""

import numpy as np

from pyml._core.arrays import Floats
from pyml._loss import Loss, SquaredError
from pyml.linear._families.base import Family


class Gaussian(Family):
    name = "gaussian"
    links = ("identity", "log", "inverse")
    has_dispersion = True

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def half_deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2 / 2

    def saturated_log_density(self, y: Floats, dispersion: float) -> Floats:
        return np.full_like(y, -np.log(2 * np.pi * dispersion) / 2)

    def likelihood_dispersion(self, pearson: float, n_rows: float, n_terms: int) -> float:
        """The most likely one, as for least squares."""
        return pearson

    def fastest(self) -> Loss:
        return SquaredError() if self.link.name == "identity" else self
