"""Poisson regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from .. import data
from .race import Entrant, Race, fitting, make

RIDGE = 1e-6
LEVELS = 3, 5, 8, 12, 25, 60, 150, 400


@data.cached
def policies() -> data.Table:
    """Eight categories whose levels are used unevenly, and four numbers."""
    rng, n_rows, columns = np.random.default_rng(0), 600_000, {}
    scores = np.full(n_rows, -1.5)
    for n_levels in LEVELS:
        shares = 1 / np.arange(1, n_levels + 1)
        codes = rng.choice(n_levels, n_rows, p=shares / shares.sum())
        columns[f"category {n_levels}"] = pd.Categorical(codes)
        scores += rng.normal(0, 0.2, n_levels)[codes]
    for number in range(4):
        columns[f"number {number}"] = values = rng.standard_normal(n_rows)
        scores += rng.normal(0, 0.2) * values
    return pd.DataFrame(columns), rng.poisson(np.exp(scores)).astype(np.float64)


@data.cached
def tall_counts() -> data.Table:
    rng = np.random.default_rng(0)
    X = data.correlated(rng, 500_000, 100)
    scores = X[:, :30] @ rng.standard_normal(30)
    return X, rng.poisson(np.exp(0.5 * scores / scores.std())).astype(np.float64)


def deviance(model: Any, X: Any, y: Any) -> float:
    mean = model.predict(X)
    return float(2 * np.mean(xlogy(y, y / mean) - y + mean))


def one_hot(solver: str) -> Entrant:
    """scikit-learn needs an encoder, which is part of its time."""

    def prepare(X: Any, y: Any) -> Callable[[], Any]:
        encoder = make("sklearn.preprocessing.OneHotEncoder"), list(X.select_dtypes("category"))
        columns = make(
            "sklearn.compose.ColumnTransformer",
            transformers=[("levels", *encoder)],
            remainder="passthrough",
        )
        poisson = make(POISSON_REGRESSOR, alpha=RIDGE, solver=solver, max_iter=1000)
        pipeline = make("sklearn.pipeline.Pipeline", steps=[("encode", columns), ("fit", poisson)])
        return lambda: pipeline.fit(X, y)

    return prepare


POISSON_REGRESSOR, SOLVERS = "sklearn.linear_model.PoissonRegressor", ("newton-cholesky", "lbfgs")
POISSON = fitting("pyml.RereGLM", family="poisson", lambda2=RIDGE)
GLUM = {
    "glum": fitting("glum.GeneralizedLinearRegressor", family="poisson", alpha=RIDGE, l1_ratio=0)
}
ENCODED = {f"scikit-learn {solver}": one_hot(solver) for solver in SOLVERS}
PLAIN = {
    f"scikit-learn {solver}": fitting(POISSON_REGRESSOR, alpha=RIDGE, solver=solver)
    for solver in SOLVERS
}

RACES = [
    Race("Poisson, policies", policies, POISSON, GLUM | ENCODED, deviance, 1e-4, 5),
    Race("Poisson, tall counts", tall_counts, POISSON, GLUM | PLAIN, deviance, 1e-4, 5),
]
