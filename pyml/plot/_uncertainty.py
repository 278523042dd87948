"""Plots of whether stated probabilities and intervals hold."""

from typing import Any

import numpy as np

from pyml._core.arrays import Data
from pyml._data import check_integer, check_one_target, check_weights, encode_labels
from pyml._scoring import CALIBRATION_BINS, calibration_bins, check_probabilities, judged_events
from pyml.metrics import ClassificationMetrics, RegressionMetrics
from pyml.plot._axes import Axes, dots, prepare, shortened


def calibration_curve(
    y_true: Data,
    y_proba: Data,
    *,
    labels: Data = None,
    pos_label: Any = None,
    sample_weight: Data = None,
    n_bins: int = CALIBRATION_BINS,
    ax: Axes | None = None,
) -> Axes:
    """How often stated probabilities came true, in bins of equal weight, beside the diagonal.

    It shows `pos_label`, the second of two labels, or else each row's likeliest. `labels` names the
    columns of `y_proba`, as in `ClassificationMetrics.compute`. Calls on one `ax` add curves.
    """
    options = {"labels": labels, "pos_label": pos_label, "sample_weight": sample_weight}
    classes = ClassificationMetrics.compute(y_true, y_true, y_proba, **options).labels
    codes = encode_labels(y_true, None).codes_among(classes, "y_true", "labels")
    label = classes[1] if pos_label is None and len(classes) == 2 else pos_label
    positive = None if label is None else classes.tolist().index(label)
    probabilities = check_probabilities(y_proba, len(codes), len(classes), positive)
    said, seen, _ = calibration_bins(
        *judged_events(codes, probabilities, positive),
        check_weights(sample_weight, len(codes)),
        check_integer("n_bins", n_bins, 1, 1000),
    )
    name = "the likeliest label" if label is None else shortened([label])[0]
    ax = prepare(ax, f"stated probability of {name}", "share that came true")
    ax.axline((0, 0), slope=1, color="grey", linewidth=1, zorder=0)
    ax.plot(said, seen, marker="o")
    return ax


def intervals(y_true: Data, y_pred: Data, interval: Data, *, ax: Axes | None = None) -> Axes:
    """Each row's interval and actual value, in the order of the predictions. Misses are marked."""
    covered = RegressionMetrics.compute(y_true, y_pred, interval=interval).interval_coverage
    predicted = check_one_target(y_pred, len(y_pred))
    order = np.argsort(predicted, kind="stable")
    actual, (low, high) = check_one_target(y_true, len(order))[order], np.asarray(interval)[order].T
    name = getattr(y_true, "name", None)
    ax = prepare(ax, "rows, by their prediction", "" if name is None else shortened([name])[0])
    places, style = np.arange(len(order)), dots(2 * len(order))
    band = {"step": "mid", "alpha": 0.3, "linewidth": 0, "rasterized": style["rasterized"]}
    ax.fill_between(places, low, high, label="interval", **band)
    ax.plot(places, predicted[order], label="prediction")
    is_inside = (low <= actual) & (actual <= high)
    for rows, colour, label in (is_inside, "dimgrey", "inside"), (~is_inside, "C3", "outside"):
        ax.scatter(places[rows], actual[rows], color=colour, label=label, **style)
    ax.set_title(f"{covered:.1%} inside")
    ax.legend(loc="upper left")
    return ax
