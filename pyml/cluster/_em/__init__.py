"""The engine of Gaussian mixtures: their densities, and expectation-maximisation."""

from pyml.cluster._em.iterations import EmSettings, MixtureFit, best_of, fit_mixture
from pyml.cluster._em.mixture import COVARIANCE_TYPES, Mixture

__all__ = ["COVARIANCE_TYPES", "EmSettings", "Mixture", "MixtureFit", "best_of", "fit_mixture"]
