"""t-SNE and UMAP."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from .neighbors import nearest_of_scored_rows, share_missing
from .race import Entrant, Race, make

SCORED_NEIGHBOURS = 15


def neighbours_lost(embedding: Any, X: Any, *_: Any) -> float:
    return share_missing(*(nearest_of_scored_rows(A, SCORED_NEIGHBOURS) for A in (X, embedding)))


def distance_correlation(embedding: Any, X: Any, *_: Any) -> float:
    """Global structure: Spearman's correlation between distances in the data and in the map."""
    from scipy.spatial.distance import pdist
    from scipy.stats import spearmanr

    return float(spearmanr(pdist(X[:1000]), pdist(np.asarray(embedding)[:1000])).statistic)


def mapping(path: str, **parameters: Any) -> Entrant:
    return lambda X, _: lambda: make(path, **parameters).fit_transform(X)


def open_tsne(X: Any, _: Any) -> Callable[[], Any]:
    return lambda: np.asarray(make("openTSNE.TSNE", n_jobs=-1).fit(X))


def first_rows(load: Callable[[], data.Table], count: int) -> Callable[[], data.Table]:
    return lambda: tuple(part[:count] for part in load())


def map_race(
    name: str, load: Callable[[], data.Table], peers: dict[str, Entrant], target: float
) -> Race:
    ours, slack = ("pyml.RereUMAP", 0.01) if name.startswith("UMAP") else ("pyml.RereTSNE", 0.02)
    return Race(name, load, mapping(ours), peers, neighbours_lost, slack, target)


FAST_TSNE = {
    "tsne-h2pack": mapping("tsne_h2pack.TSNE"),
    "intelex": mapping("sklearnex.manifold.TSNE"),
}
UMAP = {"umap-learn, new layout": mapping("umap.UMAP", compatibility_layout=False)}
FASHION_10K = first_rows(data.fashion_50, 10_000)

RACES = [
    map_race("t-SNE, Fashion-50, 10k", FASHION_10K, FAST_TSNE | {"openTSNE": open_tsne}, 3),
    map_race("t-SNE, Fashion-50, 70k", data.fashion_50, FAST_TSNE, 3),
    map_race("UMAP, Fashion-50, 10k", FASHION_10K, UMAP | {"umap-learn": mapping("umap.UMAP")}, 3),
    map_race("UMAP, Fashion", data.fashion, UMAP, 2),
]
