"""The arithmetic of scores, which reports, ensembles and early stopping share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Data, Floats
from pyml._data import check_targets, encode_labels

SMALLEST_PROBABILITY = 1e-15


def check_probabilities(y_proba: Data, n_rows: int, n_labels: int, positive: int | None) -> Floats:
    """One column per label. With two labels, a vector is the probability of the positive one."""
    values = check_targets(y_proba, n_rows, "y_proba")
    if values.ndim == 1 and n_labels == 2:
        values = np.column_stack([values, 1 - values] if positive == 0 else [1 - values, values])
    if values.shape != (n_rows, n_labels):
        raise ValueError(
            f"y_proba has shape {values.shape}, but there are {n_labels} labels. Pass "
            "labels=model.classes_ to name its columns."
        )
    if values.min() < 0 or np.abs(values @ np.ones(n_labels) - 1).max() > 0.02:
        raise ValueError("y_proba must hold probabilities: none negative, each row summing to 1.")
    return values


def class_probabilities(model: Any, X: Data, classes: NDArray[Any]) -> Floats | None:
    """A model's probabilities in the order of `classes`, with zeros for those it has not seen."""
    if not hasattr(model, "predict_proba"):
        return None
    own = model.predict_proba(X)
    probabilities = np.zeros((len(own), len(classes)))
    columns = encode_labels(model.classes_, None).codes_among(classes, "The model", "y")
    probabilities[:, columns] = own
    return probabilities


def r_squared(unexplained: float, total: float) -> float:
    """1 - unexplained / total. A constant target scores 1 if it is met exactly, else 0."""
    return 1 - unexplained / total if total > 0 else float(unexplained == 0)


def log_loss(codes: Codes, probabilities: Floats, weights: Floats | None) -> float:
    """The mean of -log(probability of the true class)."""
    own = np.take_along_axis(probabilities, codes[:, None], axis=1)[:, 0]
    return float(-np.average(np.log(np.maximum(own, SMALLEST_PROBABILITY)), weights=weights))


def area_under_curve(is_positive: Data, scores: Floats, weights: Floats | None) -> float:
    """The chance that a positive row outscores a negative one; a tie counts half."""
    positives, positive_weights = _sorted_scores(scores, weights, is_positive)
    negatives, negative_weights = _sorted_scores(scores, weights, ~is_positive)
    below = np.concatenate([[0], np.cumsum(negative_weights)])
    beaten = sum(below[np.searchsorted(negatives, positives, side)] for side in ("left", "right"))
    return float(np.sum(beaten * positive_weights) / (2 * below[-1] * positive_weights.sum()))


def _sorted_scores(scores: Floats, weights: Floats | None, chosen: Data) -> tuple[Floats, Floats]:
    scores = np.compress(chosen, scores)
    if weights is None:  # sorting values is several times faster than finding their order
        return np.sort(scores), np.ones(len(scores))
    order = np.argsort(scores)
    return scores[order], np.compress(chosen, weights)[order]
