"""k-means. Quality is the mean over five seeds, unless a race says otherwise."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from .. import data
from .race import Entrant, Race, make

SEEDS = 5


def seeded(fit: Callable[[Any, int], Any], n_seeds: int = SEEDS) -> Entrant:
    """Each call takes the next seed. The result is the fits so far, and a way to make the rest."""

    def prepare(X: Any, *_: Any) -> Callable[[], Any]:
        fits, calls = {}, count()

        def call() -> Callable[[], list[Any]]:
            seed = next(calls) % n_seeds
            fits[seed] = fit(X, seed)
            return lambda: [fits[s] if s in fits else fit(X, s) for s in range(n_seeds)]

        return call

    return prepare


def kmeans(path: str, X: Any, k: int, seed: int) -> Any:
    return make(path, n_clusters=k, n_init=1, random_state=seed).fit(X).cluster_centers_


def faiss_kmeans(X: Any, k: int, seed: int) -> Any:
    every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}
    model = make("faiss.Kmeans", d=X.shape[1], k=k, niter=25, seed=seed, **every_row)
    model.train(np.asarray(X, np.float32))
    return model.centroids


def super_kmeans(X: Any, k: int, seed: int) -> Any:
    """Ten steps on all rows."""
    options = {"hierarchical": False, "sampling_fraction": 1.0, "early_termination": False}
    model = make(
        "superkmeans.SuperKMeans", n_clusters=k, dimensionality=X.shape[1], seed=seed, **options
    )
    return model.train(X)


FITS: dict[str, Callable[[Any, int, int], Any]] = {
    "pyml": partial(kmeans, "pyml.KMeansPlusPlus"),
    "faiss": faiss_kmeans,
    "scikit-learn": partial(kmeans, "sklearn.cluster.KMeans"),
    "intelex": partial(kmeans, "sklearnex.cluster.KMeans"),
    "superkmeans": super_kmeans,
}


def inertia_per_row(fits: Callable[[], list[Any]], X: Any, *_: Any) -> float:
    from sklearn.metrics import pairwise_distances_argmin_min as nearest

    return float(np.mean([np.mean(nearest(X, np.asarray(c, X.dtype))[1] ** 2) for c in fits()]))


def kmeans_race(
    name: str,
    load: Callable[[], Any],
    k: int,
    target: float,
    peers: list[str],
    slack: float = 0.02,
    n_seeds: int = SEEDS,
) -> Race:
    def entrant(library: str) -> Entrant:
        return seeded(lambda X, seed: FITS[library](X, k, seed), n_seeds)

    chosen = {peer: entrant(peer) for peer in peers}
    return Race(f"k-means, {name}", load, entrant("pyml"), chosen, inertia_per_row, slack, target)


def separate_blobs() -> tuple[Any, Any]:
    """64 unit Gaussians in 20 columns, far enough apart that each needs its own centre."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 64, 300_000)
    X = rng.normal(0, 2, (64, 20))[labels] + rng.standard_normal((len(labels), 20))
    return X.astype(np.float32), labels


@data.cached
def embeddings() -> tuple[Any, Any]:
    """Made to resemble those of sentences: 100,000 unit vectors of 384 columns.

    They lie around 3,000 unevenly used topics in 100 themes, and their spectrum falls slowly.
    """
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(100, 384))[rng.integers(0, 100, 3000)] + rng.normal(size=(3000, 384))
    shares = rng.lognormal(size=3000)
    labels = rng.choice(3000, 100_000, p=shares / shares.sum())
    X = (topics[labels] + rng.normal(0, 1.5, (len(labels), 384))) / np.sqrt(np.arange(384) + 10)
    X = X @ np.linalg.qr(rng.normal(size=(384, 384)))[0]
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), labels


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
    kmeans_race("64 separate blobs", separate_blobs, 64, 3, ALL, slack=0.01, n_seeds=10),
    kmeans_race("Fashion, k = 1,024", data.fashion, 1024, 2, ["superkmeans"], slack=0, n_seeds=2),
    kmeans_race(
        "embedding-like, k = 10,000", embeddings, 10_000, 1, ["superkmeans"], slack=0, n_seeds=1
    ),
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
