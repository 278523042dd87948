"""Gaussian mixtures and the silhouette. A mixture's quality is the mean over five seeds."""

import numpy as np

from .. import data
from .clustering import seeded
from .race import Entrant, Race, make


def mixture(path: str) -> Entrant:
    return seeded(lambda X, seed: make(path, n_components=10, random_state=seed).fit(X))


def silhouette(module: str) -> Entrant:
    return lambda X, y: lambda: make(f"{module}.silhouette_score", X=X, labels=y)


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
]
