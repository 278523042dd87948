"""Maps that keep neighbours together."""

from pyml.manifold._tsne import RereTSNE
from pyml.manifold._umap import RereUMAP

__all__ = ["RereTSNE", "RereUMAP"]
