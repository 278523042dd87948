"""The neighbour graph, and the outlier factors that stand on it."""

from typing import Any

import numpy as np

from .. import data
from .race import Entrant, Race, fitting, make

SCORED_ROWS = 3000


def nearest_of_scored_rows(X: Any, k: int) -> Any:
    from sklearn.neighbors import NearestNeighbors

    X = np.asarray(X, np.float64)
    return NearestNeighbors().fit(X).kneighbors(X[:SCORED_ROWS], k + 1)[1][:, 1:]


def share_missing(true: Any, found: Any) -> float:
    return float(1 - (true[:, :, None] == found[: len(true), None, :]).any(axis=2).mean())


def descending(path: str, **options: Any) -> Entrant:
    """These peers list each row as its own first neighbour."""
    return lambda X, _: (
        lambda: make(path, data=X, n_neighbors=16, **options).neighbor_graph[0][:, 1:]
    )


@data.cached
def exact_outliers() -> data.Table:
    """The factors of Fashion-50 under an exact search, and which are those of outliers."""
    model = make("sklearn.neighbors.LocalOutlierFactor").fit(data.fashion_50()[0])
    return -model.negative_outlier_factor_, model.negative_outlier_factor_ < model.offset_


def outliers_agreed(model: Any) -> float:
    """Shared outliers over all outliers, so that a missed one counts like an invented one."""
    found, true = model.negative_outlier_factor_ < model.offset_, exact_outliers()[1]
    return float((found & true).sum() / (found | true).sum())


RACES = [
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
    Race(
        "Local outlier factor, Fashion-50",
        data.fashion_50,
        fitting("pyml.LocalOutlierFactor"),
        {"scikit-learn": fitting("sklearn.neighbors.LocalOutlierFactor", n_jobs=-1)},
        lambda model, *_: -outliers_agreed(model),
        0.02,
        20,
    ),
]
