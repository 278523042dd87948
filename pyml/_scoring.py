"""The arithmetic of scores, which reports, ensembles and early stopping share."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml._core.arrays import Codes, Data, Floats
from pyml._data import check_targets, encode_labels

SMALLEST_PROBABILITY = 1e-15
CALIBRATION_BINS = 10
SIDES: tuple[Any, Any] = "left", "right"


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


def class_probabilities(
    model: Any, X: Data, classes: NDArray[Any], **options: Any
) -> Floats | None:
    """A model's probabilities in the order of `classes`, with zeros for those it has not seen."""
    if not hasattr(model, "predict_proba"):
        return None
    own = model.predict_proba(X, **options)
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


def brier_score(codes: Codes, probabilities: Floats, weights: Floats | None) -> float:
    """The mean squared error of the probabilities: of one of two classes, or summed over more."""
    errors = probabilities - (codes[:, None] == np.arange(probabilities.shape[1]))
    total = np.average(np.einsum("ij,ij->i", errors, errors), weights=weights)
    return float(total / 2 if probabilities.shape[1] == 2 else total)


def judged_events(codes: Codes, probabilities: Floats, positive: int | None) -> tuple[Data, Floats]:
    """Whether each row has the positive label, or else its likeliest one, and the chance given."""
    chosen = probabilities.argmax(axis=1) if positive is None else np.full(len(codes), positive)
    return codes == chosen, probabilities[np.arange(len(codes)), chosen]


def calibration_bins(
    happened: Data, chances: Floats, weights: Floats | None, n_bins: int = CALIBRATION_BINS
) -> tuple[Floats, Floats, Floats]:
    """For bins of about equal weight: the mean chance, how often it came true, and their shares.

    Equal chances share a bin, so the order of the rows plays no part.
    """
    ranked, ranked_weights = _sorted_scores(chances, weights, np.ones(len(chances), bool))
    reached = np.cumsum(ranked_weights) / ranked_weights.sum()
    # A hair short of each share, so that the rounding of equal weights moves no edge.
    edges = ranked[np.searchsorted(reached, np.arange(1, n_bins) / n_bins - 1e-9)]
    bins, weights = np.searchsorted(edges, chances), np.ones(1) if weights is None else weights
    totals = np.bincount(bins, np.broadcast_to(weights, len(bins)))
    kept = totals > 0
    said, seen = (np.bincount(bins, weights * x)[kept] / totals[kept] for x in (chances, happened))
    return said, seen, totals[kept] / totals.sum()


class Ranking(NamedTuple):
    """How well scores put the positive rows above the others."""

    auc: float  # the chance that a positive row outscores a negative one; a tie counts half
    average_precision: float  # over the positive rows, of those that score at least as high

    @classmethod
    def of(cls, is_positive: Data, scores: Floats, weights: Floats | None) -> Self:
        positives, positive_weights = _sorted_scores(scores, weights, is_positive)
        negatives, negative_weights = _sorted_scores(scores, weights, ~is_positive)
        # The weight of each kind from a place in its order upward.
        hits, misses = (
            np.append(np.cumsum(w[::-1])[::-1], 0) for w in (positive_weights, negative_weights)
        )
        as_high, higher = (misses[np.searchsorted(negatives, positives, s)] for s in SIDES)
        found = hits[np.searchsorted(positives, positives)]
        beaten, precision = 1 - (as_high + higher) / (2 * misses[0]), found / (found + as_high)
        return cls(*(float(np.average(x, weights=positive_weights)) for x in (beaten, precision)))


def area_under_curve(is_positive: Data, scores: Floats, weights: Floats | None) -> float:
    return Ranking.of(is_positive, scores, weights).auc


def average_precision(is_positive: Data, scores: Floats, weights: Floats | None) -> float:
    return Ranking.of(is_positive, scores, weights).average_precision


def _sorted_scores(scores: Floats, weights: Floats | None, chosen: Data) -> tuple[Floats, Floats]:
    chosen = chosen if weights is None else chosen & (weights > 0)
    scores = np.compress(chosen, scores)
    if weights is None:  # sorting values is several times faster than finding their order
        return np.sort(scores), np.ones(len(scores))
    order = np.argsort(scores)
    return scores[order], np.compress(chosen, weights)[order]
