"""Gaussian mixtures and the scores of clusters. A mixture's quality is the mean over five seeds."""

import numpy as np

from .. import data
from .clustering import seeded
from .race import Entrant, Race, make


def mixture(path: str) -> Entrant:
    return seeded(lambda X, seed: make(path, n_components=10, random_state=seed).fit(X))


def silhouette(module: str) -> Entrant:
    return lambda X, y: lambda: make(f"{module}.silhouette_score", X=X, labels=y)


def wide_rows() -> data.Table:
    X, y = data.wide()
    return X[:1000, :5000].copy(), np.digitize(y[:1000], np.quantile(y, [1 / 3, 2 / 3]))


def two_partitions() -> data.Table:
    """The 64 blobs, and the cells of a grid over two of their columns."""
    X, y = data.blobs()
    return (np.floor(X[:, :2]) @ [1, 100]).astype(int), y


def agreement(module: str) -> Entrant:
    return lambda cells, y: (
        lambda: make(f"{module}.adjusted_mutual_info_score", labels_true=y, labels_pred=cells)
    )


RACES = [
    Race(
        "Gaussian mixture, Fashion-50",
        data.fashion_50,
        mixture("pyml.GaussianMixtureModel"),
        {"scikit-learn": mixture("sklearn.mixture.GaussianMixture")},
        lambda fits, X, y: float(-np.mean([model.score(X) for model in fits()]) / X.shape[1]),
        0.01,
        8,
    ),
    Race(
        "Silhouette, Fashion-50",
        data.fashion_50,
        silhouette("pyml.metrics"),
        {"scikit-learn": silhouette("sklearn.metrics")},
        lambda score, *_: 1 - float(score),
        1e-4,
        20,
    ),
    Race(
        "Silhouette, wide",
        wide_rows,
        silhouette("pyml.metrics"),
        {"scikit-learn": silhouette("sklearn.metrics")},
        lambda score, *_: 1 - float(score),
        1e-4,
        1,
    ),
    Race(
        "Adjusted mutual information",
        two_partitions,
        agreement("pyml.metrics"),
        {"scikit-learn": agreement("sklearn.metrics")},
        lambda score, *_: 1 - float(score),
        1e-6,
        10,
    ),
]
