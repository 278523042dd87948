"""t-SNE and UMAP."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from .. import data, shapes
from .neighbors import nearest_of_scored_rows, share_missing
from .race import Entrant, Race, make

SCORED_NEIGHBOURS, SCORED_EDGES = 15, 10
STRETCHED, CELL = 0.25, 0.04  # in units of the map's RMS radius
N_BANDS, LEAST_PIECE, LEAST_CELL = 8, 0.1, 1 / 2000  # the shares are of one class or band


def neighbours_lost(embedding: Any, X: Any, *_: Any) -> float:
    return share_missing(*(nearest_of_scored_rows(A, SCORED_NEIGHBOURS) for A in (X, embedding)))


def distance_correlation(embedding: Any, X: Any, *_: Any) -> float:
    """Global structure: Spearman's correlation between distances in the data and in the map."""
    from scipy.spatial.distance import pdist
    from scipy.stats import spearmanr

    return float(spearmanr(pdist(X[:1000]), pdist(np.asarray(embedding)[:1000])).statistic)


def at_unit_radius(embedding: Any) -> Any:
    return np.asarray(embedding) / np.sqrt(np.var(embedding, axis=0).sum())


def stretched_edges(embedding: Any, X: Any) -> float:
    """The share of the edges to a row's ten nearest neighbours that the map draws long."""
    points, nearest = at_unit_radius(embedding), nearest_of_scored_rows(X, SCORED_EDGES)
    lengths = np.linalg.norm(points[nearest] - points[: len(nearest), None], axis=2)
    return float(np.mean(lengths > STRETCHED))


def tears(embedding: Any, y: Any) -> int:
    """The extra pieces into which the classes fall, or the bands of a continuous y.

    A piece is a patch of touching cells on a grid. Cells with a few stray points join nothing.
    """
    if y.dtype.kind == "f":
        y = np.quantile(y, np.arange(1, N_BANDS) / N_BANDS).searchsorted(y)
    points = at_unit_radius(embedding)
    cells, count = ((points - points.min(axis=0)) / CELL).astype(int), 0
    for label in np.unique(y):
        own, grid = tuple(cells[y == label].T), np.zeros(cells.max(axis=0) + 1)
        np.add.at(grid, own, 1)
        pieces = ndimage.label(grid > LEAST_CELL * grid.sum(), np.ones((3, 3)))[0][own]
        count += max(0, int(np.sum(np.bincount(pieces)[1:] >= LEAST_PIECE * len(pieces))) - 1)
    return count


def flaws(embedding: Any, X: Any, y: Any) -> dict[str, float]:
    return {"tears": tears(embedding, y), "stretched": stretched_edges(embedding, X)}


def mapping(path: str, **parameters: Any) -> Entrant:
    return lambda X, _: lambda: make(path, **parameters).fit_transform(X)


def open_tsne(X: Any, _: Any) -> Callable[[], Any]:
    return lambda: np.asarray(make("openTSNE.TSNE", n_jobs=-1).fit(X))


def first_rows(load: Callable[[], data.Table], count: int) -> Callable[[], data.Table]:
    return lambda: tuple(part[:count] for part in load())


TSNE = {
    "openTSNE": open_tsne,
    "tsne-h2pack": mapping("tsne_h2pack.TSNE"),
    "intelex": mapping("sklearnex.manifold.TSNE"),
}
UMAP = {
    "umap-learn": mapping("umap.UMAP"),
    "umap-learn, new layout": mapping("umap.UMAP", compatibility_layout=False),
}


def tsne_race(name: str, load: Callable[[], data.Table]) -> Race:
    ours = mapping("pyml.RereTSNE")
    return Race(f"t-SNE, {name}", load, ours, TSNE, neighbours_lost, 0.02, 3, flaws, "openTSNE")


def umap_race(name: str, load: Callable[[], data.Table]) -> Race:
    ours = mapping("pyml.RereUMAP")
    return Race(f"UMAP, {name}", load, ours, UMAP, neighbours_lost, 0.01, 4, flaws, "umap-learn")


FASHION_10K, HELIX = first_rows(data.fashion_50, 10_000), partial(shapes.sample, "helix")

RACES = [
    tsne_race("helix", HELIX),
    tsne_race("Fashion-50, 10k", FASHION_10K),
    tsne_race("Fashion-50, 70k", data.fashion_50),
    umap_race("helix", HELIX),
    umap_race("Fashion-50, 10k", FASHION_10K),
    umap_race("Fashion", data.fashion),
]
