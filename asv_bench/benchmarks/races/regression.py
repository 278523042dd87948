"""Least squares, ridge, lasso and the scalers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from .race import Entrant, Race, fitting, make, predicting

RIDGE = 1e-5


def objective(model: Any, X: Any, y: Any, lambda1: float = 0, lambda2: float = 0) -> float:
    coef = np.ravel(model.coef_).astype(np.float64)
    errors = X @ coef + np.ravel(model.intercept_)[0] - y
    return float(np.mean(errors**2) / 2 + lambda1 * np.abs(coef).sum() + lambda2 / 2 * coef @ coef)


def lasso_strength(X: Any, y: Any) -> float:
    """One percent of the strength that zeroes every weight."""
    return float(0.01 * np.abs(X.T @ (y - y.mean())).max() / len(y))


def lasso_objective(model: Any, X: Any, y: Any) -> float:
    return objective(model, X, y, lambda1=lasso_strength(X, y))


def squared_error(predictions: Any, X: Any, y: Any) -> float:
    return float(np.mean((np.ravel(predictions) - y[: len(predictions)]) ** 2))


def scaling(path: str) -> Entrant:
    def prepare(X: Any, y: Any) -> Callable[[], Any]:
        return lambda: make(path).fit_transform(X)

    return prepare


def lassos(**solvers: dict[str, Any]) -> dict[str, Entrant]:
    """Peers by label. `tol` means something else in each, so each runs at a few values."""
    return {
        f"{label.replace('_', ' ')}, tol {tol:g}": fitting(**options, alpha=lasso_strength, tol=tol)
        for label, options in solvers.items()
        for tol in ((1e-3, 1e-4, 1e-6) if label == "skglm" else (1e-3, 1e-4))
    }


LEAST_SQUARES = fitting("pyml.RereLinearRegression")
LEAST_SQUARES_PEERS = {
    "scikit-learn": fitting("sklearn.linear_model.LinearRegression"),
    "scikit-learn Cholesky": fitting("sklearn.linear_model.Ridge", alpha=0.0),
    "intelex": fitting("sklearnex.linear_model.LinearRegression"),
    "aoclda": fitting("aoclda.sklearn._linear_model.LinearRegression"),
}
PREDICTION_PEERS = {name: LEAST_SQUARES_PEERS[name] for name in ("scikit-learn", "intelex")}
LASSO = fitting("pyml.RereLasso", lambda1=lasso_strength)
LASSO_PEERS = lassos(sklearn={"path": "sklearn.linear_model.Lasso"}, skglm={"path": "skglm.Lasso"})

RACES = [
    Race(
        "Least squares, tall", data.tall, LEAST_SQUARES, LEAST_SQUARES_PEERS, objective, 1e-8, 1.5
    ),
    Race(
        "Least squares, concrete",
        data.concrete,
        LEAST_SQUARES,
        LEAST_SQUARES_PEERS,
        objective,
        1e-8,
        3,
    ),
    Race(
        "Ridge, sparse text",
        data.text,
        fitting("pyml.RereRidge", lambda2=RIDGE),
        {"scikit-learn": fitting("sklearn.linear_model.Ridge", alpha=lambda X, y: RIDGE * len(y))},
        lambda model, X, y: objective(model, X, y, lambda2=RIDGE),
        1e-5,
        2,
    ),
    Race(
        "Lasso, tall",
        data.tall,
        LASSO,
        lassos(
            sklearn_precompute={"path": "sklearn.linear_model.Lasso", "precompute": True},
            intelex={"path": "sklearnex.preview.linear_model.Lasso"},
        ),
        lasso_objective,
        1e-5,
        5,
    ),
    Race("Lasso, wide", data.wide, LASSO, LASSO_PEERS, lasso_objective, 1e-5, 2),
    Race("Lasso, sparse text", data.text, LASSO, LASSO_PEERS, lasso_objective, 1e-5, 2),
    Race(
        "Linear predict, tall",
        data.tall,
        predicting(LEAST_SQUARES),
        {name: predicting(fit) for name, fit in PREDICTION_PEERS.items()},
        squared_error,
        1e-6,
        2,
    ),
    Race(
        "Linear predict, one row",
        data.concrete,
        predicting(LEAST_SQUARES, n_rows=1),
        {name: predicting(fit, n_rows=1) for name, fit in PREDICTION_PEERS.items()},
        squared_error,
        1e-3,
        2,
    ),
    Race(
        "Z-score, tall",
        data.tall,
        scaling("pyml.ZScoreScaler"),
        {"scikit-learn": scaling("sklearn.preprocessing.StandardScaler")},
        lambda scaled, X, y: 1 + float(np.abs(scaled.std(axis=0) - 1).max()),
        1e-9,
        2,
    ),
]
