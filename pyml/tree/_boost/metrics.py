"""What `eval_metric` measures on the validation rows after each round."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Floats
from pyml._data import check_choice
from pyml._loss import Loss
from pyml._loss.base import as_columns
from pyml._scoring import area_under_curve, average_precision
from pyml.tree._boost.objective import Labelled, Objective

# Takes targets, predictions of shape (n_rows, n_outputs), and weights.
Measure = Callable[[Floats, Floats, Floats | None], float]


@dataclass(frozen=True)
class Metric:
    """A measure of the predictions that raw scores stand for."""

    measure: Measure
    higher_is_better: bool
    loss: Loss

    def __call__(self, rows: Labelled, scores: Floats) -> float:
        value = float(self.measure(rows.targets, self.loss.predict(scores), rows.weights))
        if math.isnan(value):
            raise ValueError("eval_metric is NaN on the validation rows.")
        return value


def check_metric(
    given: Any, objective: Objective, rows: Labelled, classes: NDArray[Any]
) -> Metric | None:
    """The metric that `eval_metric` names or is. `rows` are some that it can be tried on."""
    loss, start = objective.loss, objective.start
    if given is None:
        return None
    if not callable(given):
        named = CLASS_METRICS if loss.n_classes else NUMBER_METRICS
        return Metric(
            *named[
                check_choice("eval_metric (unless a function, or None for the loss)", given, named)
            ],
            loss,
        )
    # Users pass scores as readily as losses, so see on which side the truth itself lies.
    metric = Metric(partial(_call_function, given, classes), False, loss)
    truth = loss.target_matrix(rows.targets)
    if loss.n_classes:  # short of certainty, whose log may not be finite
        truth = 0.999 * truth + 0.001 / loss.n_classes
    with np.errstate(all="ignore"):
        of_truth = metric.measure(rows.targets, truth, rows.weights)
    return replace(metric, higher_is_better=bool(of_truth > metric(rows, rows.scores(start))))


def _call_function(
    function: Callable[..., float],
    classes: NDArray[Any],
    targets: Floats,
    predictions: Floats,
    weights: Floats | None,
) -> float:
    y = classes[targets.astype(np.intp)] if len(classes) else targets.copy()
    predictions = np.array(predictions[:, 0] if predictions.shape[1] == 1 else predictions)
    if weights is None:
        return function(y, predictions)
    if not {"sample_weight", "kwargs"} & set(inspect.signature(function).parameters):
        raise ValueError(
            "The validation rows have weights, so eval_metric must take sample_weight."
        )
    return function(y, predictions, sample_weight=weights.copy())


def _each_against_the_rest(
    measure: Callable[..., float], codes: Floats, shares: Floats, weights: Floats | None
) -> float:
    """Of the second of two classes, or else the mean over the classes that have rows."""
    present = np.unique(codes).astype(np.intp)
    if len(present) < 2:
        raise ValueError("This eval_metric needs validation rows of two classes or more.")
    if shares.shape[1] == 1:
        return measure(codes == 1, shares[:, 0], weights)
    return float(np.mean([measure(codes == k, shares[:, k], weights) for k in present]))


def _error_rate(codes: Floats, shares: Floats, weights: Floats | None) -> float:
    likeliest = shares[:, 0] > 0.5 if shares.shape[1] == 1 else shares.argmax(axis=1)
    return float(np.average(likeliest != codes, weights=weights))


def _error_norm(power: int, targets: Floats, predictions: Floats, weights: Floats | None) -> float:
    """mean(|error|**power) ** (1 / power), averaged over the outputs."""
    means = np.average(np.abs(predictions - as_columns(targets)) ** power, 0, weights)
    return float(np.mean(means ** (1 / power)))


CLASS_METRICS: dict[str, tuple[Measure, bool]] = {
    "auc": (partial(_each_against_the_rest, area_under_curve), True),
    "average_precision": (partial(_each_against_the_rest, average_precision), True),
    "error": (_error_rate, False),
}
NUMBER_METRICS: dict[str, tuple[Measure, bool]] = {
    "mae": (partial(_error_norm, 1), False),
    "rmse": (partial(_error_norm, 2), False),
}
