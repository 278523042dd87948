"""Factories for dimensionality reduction."""

from typing import Any

from pyml.decomposition import RerePCA, RereSVD
from pyml.manifold import RereTSNE, RereUMAP


def pca(n_components: int | float | None = None, **parameters: Any) -> RerePCA:
    """Principal component analysis."""
    return RerePCA(n_components, **parameters)


def svd(n_components: int = 2, **parameters: Any) -> RereSVD:
    """The truncated singular value decomposition."""
    return RereSVD(n_components, **parameters)


def tsne(n_components: int = 2, **parameters: Any) -> RereTSNE:
    """A t-SNE map."""
    return RereTSNE(n_components, **parameters)


def umap(n_components: int = 2, **parameters: Any) -> RereUMAP:
    """A UMAP map."""
    return RereUMAP(n_components, **parameters)
