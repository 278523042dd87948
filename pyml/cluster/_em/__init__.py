"""The engine of Gaussian mixtures: their densities, and expectation-maximisation."""

from pyml.cluster._em.iterations import EmSettings, MixtureFit, fit_mixture
from pyml.cluster._em.mixture import COVARIANCE_TYPES, Mixture

__all__ = ["COVARIANCE_TYPES", "EmSettings", "Mixture", "MixtureFit", "fit_mixture"]
