"""PCA, truncated SVD, the neighbour graph, t-SNE and UMAP."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from .race import Entrant, Race, fitting, make, predicting

SCORED_ROWS, SCORED_NEIGHBOURS = 3000, 15


def residual_variance(model: Any, X: Any, *_: Any) -> float:
    centred = X - X.mean(axis=0, dtype=np.float64)
    basis = np.linalg.qr(np.asarray(model.components_, np.float64).T)[0]
    return float(1 - np.square(centred @ basis).sum() / np.square(centred).sum())


def minus_captured_share(model: Any, X: Any, *_: Any) -> float:
    return float(-np.square(X @ model.components_.T).sum() / np.square(X.data).sum())


def nearest_of_scored_rows(X: Any, k: int) -> Any:
    from sklearn.neighbors import NearestNeighbors

    X = np.asarray(X, np.float64)
    return NearestNeighbors().fit(X).kneighbors(X[:SCORED_ROWS], k + 1)[1][:, 1:]


def share_missing(true: Any, found: Any) -> float:
    return float(1 - (true[:, :, None] == found[: len(true), None, :]).any(axis=2).mean())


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


def descending(path: str, **options: Any) -> Entrant:
    """These peers list each row as its own first neighbour."""
    return lambda X, _: (
        lambda: make(path, data=X, n_neighbors=16, **options).neighbor_graph[0][:, 1:]
    )


def first_rows(load: Callable[[], data.Table], count: int) -> Callable[[], data.Table]:
    return lambda: tuple(part[:count] for part in load())


def pca_race(name: str, load: Callable[[], data.Table], k: int, target: float) -> Race:
    peers = {
        "scikit-learn": fitting("sklearn.decomposition.PCA", n_components=k),
        "intelex": fitting("sklearnex.decomposition.PCA", n_components=k),
        "aoclda": fitting("aoclda.sklearn._pca.PCA", n_components=k),
    }
    ours = fitting("pyml.RerePCA", n_components=k)
    return Race(f"PCA, {name}", load, ours, peers, residual_variance, 1e-3, target)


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
    pca_race("Fashion", data.fashion, 50, 1.3),
    pca_race("tall", data.tall, 10, 1.3),
    pca_race("wide", data.wide, 10, 1.3),
    Race(
        "PCA transform, Fashion",
        data.fashion,
        predicting(fitting("pyml.RerePCA", n_components=50), "transform"),
        {
            name: predicting(fitting(f"{module}.decomposition.PCA", n_components=50), "transform")
            for name, module in (("scikit-learn", "sklearn"), ("intelex", "sklearnex"))
        },
        lambda scores, *_: float(-np.square(scores, dtype=np.float64).mean()),
        1e-3,
        1,
    ),
    Race(
        "Truncated SVD, sparse text",
        data.text,
        fitting("pyml.RereSVD", n_components=50),
        {
            f"scikit-learn {algorithm}": fitting(
                "sklearn.decomposition.TruncatedSVD", n_components=50, algorithm=algorithm
            )
            for algorithm in ("randomized", "arpack")
        },
        minus_captured_share,
        1e-3,
        3,
    ),
    Race(
        "Neighbour graph, Fashion-50",
        data.fashion_50,
        lambda X, _: lambda: make("pyml.neighbor_graph", X=X).indices,
        {
            "pynndescent": descending("pynndescent.NNDescent"),
            "rinnd": descending("rinnd.RINND", graph_only=True),
        },
        lambda found, X, _: share_missing(nearest_of_scored_rows(X, 15), found) - 1,
        0.02,
        1,
    ),
    map_race("t-SNE, Fashion-50, 10k", FASHION_10K, FAST_TSNE | {"openTSNE": open_tsne}, 3),
    map_race("t-SNE, Fashion-50, 70k", data.fashion_50, FAST_TSNE, 3),
    map_race("UMAP, Fashion-50, 10k", FASHION_10K, UMAP | {"umap-learn": mapping("umap.UMAP")}, 3),
    map_race("UMAP, Fashion", data.fashion, UMAP, 2),
]
