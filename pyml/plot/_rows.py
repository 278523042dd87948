"""Plots of what a model makes of each row."""

from typing import Any

import numpy as np

from pyml._core.arrays import Data
from pyml._data import check_features, check_one_target, check_targets, encode_labels
from pyml._data.vectors import as_vector
from pyml.metrics import ClassificationMetrics, RegressionMetrics
from pyml.plot._axes import Axes, dots, fitted_attribute, matplotlib, plain_text, prepare, shortened

MOST_COUNTED_CLASSES, MOST_NAMED_CLASSES, MOST_IN_LEGEND = 15, 40, 20
MOST_NUMBERED_CLASSES = 100


def predicted_against_actual(y_true: Data, y_pred: Data, *, ax: Axes | None = None) -> Axes:
    """A dot for each row, beside the diagonal on which perfect predictions lie."""
    actual = as_vector(check_targets(y_true, None, "y_true"), "y_true")
    predicted = as_vector(check_targets(y_pred, len(actual), "y_pred"), "y_pred")
    name = "" if getattr(y_true, "name", None) is None else shortened([y_true.name])[0]
    ax = prepare(ax, f"actual {name}".strip(), f"predicted {name}".strip())
    ends = min(actual.min(), predicted.min()), max(actual.max(), predicted.max())
    ax.plot(ends, ends, color="grey", linewidth=1)
    ax.scatter(actual, predicted, **dots(len(actual)))
    metrics = RegressionMetrics.compute(actual, predicted)
    ax.set(title=f"R² {metrics.r2:.3f}, RMSE {metrics.rmse:.4g}", aspect="equal")
    return ax


def confusion_matrix(y_true: Data, y_pred: Data = None, *, ax: Axes | None = None) -> Axes:
    """Counts by true and predicted label. It takes both, or one `ClassificationMetrics`.

    The shade is the share of the true label's rows, so that a rare class shows as well as any.
    """
    is_computed = isinstance(y_true, ClassificationMetrics)
    metrics = y_true if is_computed else ClassificationMetrics.compute(y_true, y_pred)
    counts, names = metrics.confusion_matrix, shortened(metrics.labels)
    shares = counts / np.where(metrics.support > 0, metrics.support, 1)[:, None]
    ax = prepare(ax, "predicted", "true")
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ticks = range(0, len(names), (len(names) - 1) // MOST_NAMED_CLASSES + 1)
    shown = names[:: ticks.step]
    style = plain_text() | ({"fontsize": "x-small"} if len(shown) > MOST_COUNTED_CLASSES else {})
    ax.set_xticks(
        ticks, shown, rotation=90 if len(shown) * max(map(len, shown)) > 36 else 0, **style
    )
    ax.set_yticks(ticks, shown, **style)
    if len(names) <= MOST_COUNTED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            text = f"{count:.0f}" if count >= 100 else f"{count:.3g}"
            ax.text(column, row, text, color=colour, ha="center", va="center")
    ax.set_title(f"accuracy {metrics.accuracy:.3f}")
    return ax


def labelled_map(points: Any, labels: Data = None, *, ax: Axes | None = None) -> Axes:
    """The first two columns of `points`, or of a fitted map's `embedding_`, coloured by label.

    Up to 20 labels get a legend, and more are written on their groups. Numbers with fractions,
    or with over 100 values, get a colour bar.
    """
    points = fitted_attribute(points, "embedding_") if hasattr(points, "fit") else points
    matrix = check_features(points)[0]
    if matrix.shape[1] < 2:
        raise ValueError("A map needs two columns, but this has one.")
    x, y, style = matrix[:, 0], matrix[:, 1], dots(len(matrix))
    ax = prepare(ax, "")
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", "datalim")
    if labels is None:
        ax.scatter(x, y, **style)
    elif _is_quantity(labels):
        ax.figure.colorbar(ax.scatter(x, y, c=check_one_target(labels, len(x)), **style), ax=ax)
    else:
        classes, codes = encode_labels(labels, len(x), "labels")
        # The ten strong colours first, and then their pale twins.
        palette = matplotlib("pyplot").get_cmap("tab20")(np.r_[0:20:2, 1:20:2])
        ax.scatter(x, y, c=palette[codes % len(palette)], **style)
        if len(classes) <= MOST_IN_LEGEND:
            _add_legend(ax, shortened(classes), palette)
        else:
            _name_groups(ax, shortened(classes), matrix[:, :2], codes)
    return ax


def _is_quantity(labels: Data) -> bool:
    values = np.asarray(labels)
    if values.dtype.kind not in "iuf":
        return False
    return bool((values != values.round()).any()) or len(np.unique(values)) > MOST_NUMBERED_CLASSES


def _add_legend(ax: Axes, names: list[str], palette: Any) -> None:
    line = matplotlib("lines").Line2D
    handles = [line([], [], color=colour, marker="o", ls="") for colour in palette[: len(names)]]
    legend = ax.legend(
        handles, ["-"] * len(names), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    # Named afterwards, since a legend hides a label that starts with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **plain_text())


def _name_groups(ax: Axes, names: list[str], points: Any, codes: Any) -> None:
    style = plain_text() | {"ha": "center", "va": "center", "fontweight": "bold"}
    for code in np.argsort(-np.bincount(codes), kind="stable")[:MOST_NAMED_CLASSES]:
        ax.text(*np.median(points[codes == code], axis=0), names[code], **style)
