"""k-means. Quality is the mean over five seeds."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from .. import data
from .race import Entrant, Race, make

SEEDS = 5


def seeded(fit: Callable[[Any, int], Any]) -> Entrant:
    """Each call takes the next seed. The result is the fits so far, and a way to make the rest."""

    def prepare(X: Any, *_: Any) -> Callable[[], Any]:
        fits, calls = {}, count()

        def call() -> Callable[[], list[Any]]:
            seed = next(calls) % SEEDS
            fits[seed] = fit(X, seed)
            return lambda: [fits[s] if s in fits else fit(X, s) for s in range(SEEDS)]

        return call

    return prepare


def kmeans(path: str, k: int) -> Entrant:
    return seeded(
        lambda X, seed: (
            make(path, n_clusters=k, n_init=1, random_state=seed).fit(X).cluster_centers_
        )
    )


def faiss_kmeans(k: int) -> Entrant:
    def fit(X: Any, seed: int) -> Any:
        model = make(
            "faiss.Kmeans", d=X.shape[1], k=k, niter=25, seed=seed, max_points_per_centroid=len(X)
        )
        model.train(np.asarray(X, np.float32))
        return model.centroids

    return seeded(fit)


def inertia_per_row(fits: Callable[[], list[Any]], X: Any, *_: Any) -> float:
    from sklearn.metrics import pairwise_distances_argmin_min as nearest

    return float(np.mean([np.mean(nearest(X, np.asarray(c, X.dtype))[1] ** 2) for c in fits()]))


def kmeans_race(
    name: str, load: Callable[[], Any], k: int, target: float, peers: list[str]
) -> Race:
    known = {
        "faiss": faiss_kmeans(k),
        "scikit-learn": kmeans("sklearn.cluster.KMeans", k),
        "intelex": kmeans("sklearnex.cluster.KMeans", k),
    }
    chosen = {peer: known[peer] for peer in peers}
    return Race(
        f"k-means, {name}",
        load,
        kmeans("pyml.KMeansPlusPlus", k),
        chosen,
        inertia_per_row,
        0.02,
        target,
    )


def two_columns() -> tuple[Any, Any]:
    X, y = data.blobs()
    return X[:200_000, :2].copy(), y


def iris() -> tuple[Any, Any]:
    from pyml.datasets import load_iris

    return load_iris(return_X_y=True)


def assigning(path: str) -> Entrant:
    def prepare(X: Any, *_: Any) -> Callable[[], Any]:
        model = make(path, n_clusters=64, init=X[:64], n_init=1, max_iter=1).fit(
            X[:64].repeat(4, axis=0)
        )
        return lambda: model.predict(X)

    return prepare


ALL = ["faiss", "scikit-learn", "intelex"]

RACES = [
    kmeans_race("Fashion", data.fashion, 64, 3, ["faiss", "intelex"]),
    kmeans_race("blobs", data.blobs, 64, 3, ALL),
    kmeans_race("Fashion, k = 3", data.fashion, 3, 1, ["faiss", "intelex"]),
    kmeans_race("2 columns, k = 1,024", two_columns, 1024, 1, ["faiss", "intelex"]),
    kmeans_race("iris", iris, 3, 1, ALL),
    Race(
        "k-means predict, Fashion",
        data.fashion,
        assigning("pyml.KMeansPlusPlus"),
        {
            "scikit-learn": assigning("sklearn.cluster.KMeans"),
            "intelex": assigning("sklearnex.cluster.KMeans"),
        },
        lambda labels, X, y: float(np.square(X - X[labels]).sum(axis=1).mean()),
        1e-6,
        1,
    ),
]
