"""Density clusters. Quality is minus the adjusted Rand index against the true groups."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from .. import data
from .race import Race, fitting, make

SIZES = {"min_cluster_size": 100, "min_samples": 10}
N_ISLANDS, NOISE_SHARE = 40, 0.05
NEW_ROWS = 20_000


def islands_of(n_rows: int, n_columns: int, half_width: float) -> data.Table:
    """Gaussians of unequal size and spread, amid even noise whose label is -1."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(-half_width, half_width, (N_ISLANDS, n_columns))
    spreads, shares = rng.uniform(0.4, 1.5, N_ISLANDS), rng.lognormal(0, 0.6, N_ISLANDS)
    y = rng.choice(N_ISLANDS, n_rows, p=shares / shares.sum())
    X = centres[y] + spreads[y, None] * rng.standard_normal((n_rows, n_columns))
    is_noise = rng.random(n_rows) < NOISE_SHARE
    X[is_noise] = 1.25 * rng.uniform(-half_width, half_width, (is_noise.sum(), n_columns))
    return X.astype(np.float32), np.where(is_noise, -1, y)


@data.cached
def islands() -> data.Table:
    return islands_of(200_000, 5, 20)


@data.cached
def wide_islands() -> data.Table:
    return islands_of(30_000, 50, 4)


def disagreement(labels: Any, y: Any) -> float:
    from sklearn.metrics import adjusted_rand_score

    return -float(adjusted_rand_score(y[: len(labels)], labels))


def fit_race(name: str, load: Callable[[], data.Table], target: float) -> Race:
    """scikit-learn is left out: it compares all pairs, which takes minutes here."""
    return Race(
        f"HDBSCAN, {name}",
        load,
        fitting("pyml.HDBSCANClustering", **SIZES),
        {
            "hdbscan": fitting("hdbscan.HDBSCAN", **SIZES, core_dist_n_jobs=-1),
            "fast-hdbscan": fitting("fast_hdbscan.HDBSCAN", **SIZES),
        },
        lambda model, _, y: disagreement(model.labels_, y),
        0.02,
        target,
    )


def pyml_predict(X: Any, _: Any) -> Callable[[], Any]:
    model = make("pyml.HDBSCANClustering", **SIZES).fit(X[NEW_ROWS:])
    return lambda: model.predict(X[:NEW_ROWS])


def hdbscan_predict(X: Any, _: Any) -> Callable[[], Any]:
    model = make("hdbscan.HDBSCAN", **SIZES, prediction_data=True).fit(X[NEW_ROWS:])
    return lambda: import_module("hdbscan").approximate_predict(model, X[:NEW_ROWS])[0]


RACES = [
    fit_race("islands", islands, 10),
    fit_race("islands in 50 columns", wide_islands, 4),
    Race(
        "HDBSCAN predict, islands",
        islands,
        pyml_predict,
        {"hdbscan": hdbscan_predict},
        lambda labels, _, y: disagreement(labels, y),
        0.02,
        10,
    ),
]
