"""PCA and truncated SVD."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from .race import Race, fitting, predicting


def residual_variance(model: Any, X: Any, *_: Any) -> float:
    centred = X - X.mean(axis=0, dtype=np.float64)
    basis = np.linalg.qr(np.asarray(model.components_, np.float64).T)[0]
    return float(1 - np.square(centred @ basis).sum() / np.square(centred).sum())


def minus_captured_share(model: Any, X: Any, *_: Any) -> float:
    return float(-np.square(X @ model.components_.T).sum() / np.square(X.data).sum())


def pca_race(name: str, load: Callable[[], data.Table], k: int, target: float) -> Race:
    peers = {
        "scikit-learn": fitting("sklearn.decomposition.PCA", n_components=k),
        "intelex": fitting("sklearnex.decomposition.PCA", n_components=k),
        "aoclda": fitting("aoclda.sklearn._pca.PCA", n_components=k),
    }
    ours = fitting("pyml.RerePCA", n_components=k)
    return Race(f"PCA, {name}", load, ours, peers, residual_variance, 1e-3, target)


def few_images() -> data.Table:
    X, y = data.fashion()
    return X[:3000].copy(), y[:3000]


RACES = [
    pca_race("Fashion", data.fashion, 50, 2),
    pca_race("3,000 images", few_images, 50, 2),
    pca_race("tall", data.tall, 10, 2),
    pca_race("wide", data.wide, 10, 2),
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
]
