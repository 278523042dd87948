"""What `scoring=` may be, and how it turns a fold's predictions into one number."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from pyml._core.arrays import Floats
from pyml.metrics import ClassificationMetrics, RegressionMetrics

LOSS_WORDS = ("loss", "error", "deviance", "mse", "mae", "brier", "width", "interval_score")

# scikit-learn's names that differ. Its prefix "neg_" is understood too.
SYNONYMS = {
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "balanced_accuracy": "macro_recall",
    "matthews_corrcoef": "mcc",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "mean_absolute_percentage_error": "mean_percentage_error",
    "mean_poisson_deviance": "poisson_deviance",
    "mean_gamma_deviance": "gamma_deviance",
    **{
        f"{score}_{mean}": f"{mean}_{score}"
        for score in ("precision", "recall", "f1")
        for mean in ("macro", "weighted")
    },
}


class HeldOut(NamedTuple):
    """A model that was fitted without these rows, and what it makes of them."""

    model: Any
    X: Any
    y: Any
    weights: Floats | None
    predicted: Any
    report: Any


@dataclass(frozen=True)
class Scoring:
    name: str
    higher_is_better: bool
    measure: Callable[[HeldOut], float]

    @property
    def needs_interval(self) -> bool:
        return "interval_" in self.name


def check_scoring(scoring: Any, is_classifier: bool) -> Scoring:
    """A figure of the reports by name, a scorer of (model, X, y), or a metric of (y, predicted)."""
    if callable(scoring):
        return _of_function(scoring)
    report = ClassificationMetrics if is_classifier else RegressionMetrics
    figures = [item.name for item in fields(report) if item.type in (float, float | None)]
    name = ("accuracy" if is_classifier else "r2") if scoring is None else str(scoring).lower()
    sign, figure = -1 if name.startswith("neg_") else 1, name.removeprefix("neg_")
    if (figure := SYNONYMS.get(figure, figure)) not in figures:
        raise ValueError(f"scoring must be a function or one of {figures}, not {scoring!r}.")

    def measure(fold: HeldOut) -> float:
        if (value := getattr(fold.report, figure)) is None:
            raise ValueError(
                f"A fold has no {figure}; {report.__name__} says what that figure needs."
            )
        return float(sign * value)

    return Scoring(name, _is_loss(figure) == (sign < 0), measure)


def _of_function(function: Callable[..., float]) -> Scoring:
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind < p.VAR_POSITIONAL and p.default is p.empty]
    is_scorer = len(positional) == 3
    name = getattr(function, "__name__", "score").strip("<>")

    def measure(fold: HeldOut) -> float:
        arguments = (fold.model, fold.X, fold.y) if is_scorer else (fold.y, fold.predicted)
        weights = {} if fold.weights is None else {"sample_weight": fold.weights}
        return float(function(*arguments, **weights))

    return Scoring(name, is_scorer or not _is_loss(name), measure)


def _is_loss(name: str) -> bool:
    return any(word in name for word in LOSS_WORDS)
