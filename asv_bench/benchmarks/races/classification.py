"""Logistic regression, the linear SVM, classification metrics and cross-validation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from .. import data
from .race import Entrant, Race, fitting, make, predicting

RIDGE, TEXT_RIDGE, TEXT_LASSO = 1e-4, 1e-6, 1e-5
SCIKIT_LEARN = "sklearn.linear_model.LogisticRegression"


def scores_of(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    coef = np.asarray(model.coef_, np.float64).reshape(-1, X.shape[1])
    return X @ coef.T + np.ravel(model.intercept_), coef


def logistic_objective(
    model: Any, X: Any, y: Any, lambda1: float = 0, lambda2: float = RIDGE
) -> float:
    scores, coef = scores_of(model, X)
    if len(coef) == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    loss = np.mean(logsumexp(scores, axis=1) - scores[np.arange(len(y)), y])
    return float(loss + lambda1 * np.abs(coef).sum() + lambda2 / 2 * np.sum(coef**2))


def hinge_objective(model: Any, X: Any, y: Any, lambda2: float = RIDGE) -> float:
    scores, coef = scores_of(model, X)
    shortfall = np.maximum(0, 1 - (2 * y - 1) * scores[:, 0])
    return float(np.mean(shortfall**2) + lambda2 / 2 * np.sum(coef**2))


def inverse_strength(strength: float) -> Callable[[Any, Any], float]:
    return lambda X, y: 1 / (strength * len(y))


def logistic_peer(path: str = SCIKIT_LEARN, strength: float = RIDGE, **options: Any) -> Entrant:
    return fitting(path, C=inverse_strength(strength), max_iter=2000, **options)


def labelled() -> tuple[np.ndarray, np.ndarray]:
    """A million true and predicted labels of ten classes."""
    rng = np.random.default_rng(0)
    actual = rng.integers(0, 10, 1_000_000)
    return actual, np.where(rng.random(len(actual)) < 0.8, actual, rng.permutation(actual))


def our_report(actual: Any, predicted: Any) -> Callable[[], float]:
    from pyml import ClassificationMetrics

    return lambda: ClassificationMetrics.compute(actual, predicted).macro_f1


def peer_report(actual: Any, predicted: Any) -> Callable[[], float]:
    from sklearn.metrics import f1_score

    return lambda: f1_score(actual, predicted, average="macro")


def our_validation(X: Any, y: Any) -> Callable[[], float]:
    from pyml import ML

    return lambda: (
        ML.clf.k_fold_cross_validation(ML.clf.logistic_regression(0, RIDGE), X, y).mean_score
    )


def peer_validation(X: Any, y: Any) -> Callable[[], float]:
    from sklearn.model_selection import cross_val_score

    model = make(SCIKIT_LEARN, C=1 / (RIDGE * 0.8 * len(y)))
    return lambda: cross_val_score(model, X, y).mean()


LOGISTIC = fitting("pyml.RereLogisticRegression", lambda2=RIDGE)
LBFGS = {"scikit-learn": logistic_peer()}
NEWTON_CG = {
    "scikit-learn newton-cg": logistic_peer(solver="newton-cg"),
    "intelex newton-cg": logistic_peer(
        "sklearnex.linear_model.LogisticRegression", solver="newton-cg"
    ),
}
CHOLESKY = {"scikit-learn newton-cholesky": logistic_peer(solver="newton-cholesky")}
INTELEX = {"intelex": logistic_peer("sklearnex.linear_model.LogisticRegression")}

RACES = [
    Race(
        "Logistic, tall binary",
        data.tall_binary,
        LOGISTIC,
        LBFGS | NEWTON_CG | CHOLESKY | INTELEX,
        logistic_objective,
        1e-3,
        4,
    ),
    Race(
        "Logistic, letter",
        data.letter,
        LOGISTIC,
        NEWTON_CG | INTELEX,
        logistic_objective,
        1e-3,
        4,
    ),
    Race(
        "Logistic, Fashion 20k", data.fashion_20k, LOGISTIC, NEWTON_CG, logistic_objective, 1e-3, 2
    ),
    Race(
        "Logistic, Fashion 4k",
        lambda: tuple(part[:4000] for part in data.fashion_20k()),
        LOGISTIC,
        NEWTON_CG,
        logistic_objective,
        2e-3,
        2,
    ),
    Race(
        "Logistic L2, sparse text",
        data.text_binary,
        fitting("pyml.RereLogisticRegression", lambda2=TEXT_RIDGE),
        {
            solver: logistic_peer(strength=TEXT_RIDGE, solver=solver, tol=tol)
            for solver, tol in (
                ("liblinear", 1e-2),
                ("saga", 1e-2),
                ("lbfgs", 1e-5),
                ("newton-cg", 1e-5),
            )
        },
        partial(logistic_objective, lambda2=TEXT_RIDGE),
        1e-3,
        2,
    ),
    Race(
        "Logistic L1, sparse text",
        data.text_binary,
        fitting("pyml.RereLogisticRegression", lambda1=TEXT_LASSO),
        {
            "liblinear": logistic_peer(
                strength=TEXT_LASSO, solver="liblinear", l1_ratio=1, tol=1e-2
            ),
            "saga": logistic_peer(strength=TEXT_LASSO, solver="saga", l1_ratio=1, tol=1e-1),
            "skglm": fitting("skglm.SparseLogisticRegression", alpha=TEXT_LASSO, tol=1e-6),
        },
        partial(logistic_objective, lambda1=TEXT_LASSO, lambda2=0),
        1e-3,
        2,
    ),
    Race(
        "Linear SVM, tall binary",
        data.tall_binary,
        fitting("pyml.RereLinearSVM", lambda2=RIDGE),
        {"scikit-learn": fitting("sklearn.svm.LinearSVC", C=inverse_strength(RIDGE))},
        hinge_objective,
        1e-4,
        20,
    ),
    Race(
        "Linear SVM, sparse text, 20k rows",
        lambda: tuple(part[:20_000] for part in data.text_binary()),
        fitting("pyml.RereLinearSVM", lambda2=TEXT_RIDGE),
        {"scikit-learn": fitting("sklearn.svm.LinearSVC", C=inverse_strength(TEXT_RIDGE))},
        partial(hinge_objective, lambda2=TEXT_RIDGE),
        1e-4,
        2,
    ),
    Race(
        "Logistic probabilities, letter",
        data.letter,
        predicting(LOGISTIC, "predict_proba"),
        {name: predicting(fit, "predict_proba") for name, fit in NEWTON_CG.items()},
        lambda probabilities, X, y: float(-np.log(probabilities[np.arange(len(y)), y]).mean()),
        1e-3,
        2,
    ),
    Race(
        "Classification metrics, 1M labels",
        labelled,
        our_report,
        {"scikit-learn, F1 alone": peer_report},
        lambda f1, *_: 1 - f1,
        1e-9,
        2,
    ),
    Race(
        "Cross-validation, tall binary",
        data.tall_binary,
        our_validation,
        {"scikit-learn": peer_validation},
        lambda accuracy, *_: 1 - accuracy,
        0.02,
        2,
    ),
]
