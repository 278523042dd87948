"""Linear dimensionality reduction."""

from pyml.decomposition._estimators import RerePCA, RereSVD

__all__ = ["RerePCA", "RereSVD"]
